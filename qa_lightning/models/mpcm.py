"""Multi-perspective context matching: the report's, and Wang et al.'s original."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field, NonNegativeInt
from torch import nn

from qa_lightning.data.batches import Batch
from qa_lightning.layers.dropout import Dropout
from qa_lightning.layers.embedding import CharacterEmbedding, look_up
from qa_lightning.layers.encoders import ContextEncoder
from qa_lightning.layers.matching import PerspectiveMatching
from qa_lightning.layers.recurrent import BiLSTM
from qa_lightning.models.base import Rate, Size, SpanModel
from qa_lightning.spans.scores import SpanScores

Strategies = Annotated[Sequence[Literal["full", "max", "mean"]], Field(min_length=1)]


class MPCM(SpanModel):
    """`hidden` is per direction. `characters` is the character LSTM's size, or 0 for none."""

    def __init__(
        self,
        hidden: Size = 100,
        perspectives: Size = 50,
        strategies: Strategies = ("full", "max", "mean"),
        dropout: Rate = 0.2,
        filter: bool = False,
        shared_context: bool = False,
        characters: NonNegativeInt = 0,
        separate_aggregators: bool = False,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        self.characters = CharacterEmbedding(characters) if characters else None
        reader = BiLSTM(self.word_dim + characters, hidden, dropout)
        self.encoder = ContextEncoder(reader, shared_context, filter)
        self.matching = PerspectiveMatching(hidden, perspectives, strategies)
        self.aggregators = nn.ModuleList(
            BiLSTM(self.matching.width, hidden, dropout) for _ in range(1 + separate_aggregators)
        )
        self.dropout = Dropout(dropout)
        self.classifiers = nn.Linear(2 * hidden, 2)  # one row for the start, one for the end
        self.length = self.length_head(2 * hidden)

    def forward(self, batch: Batch) -> SpanScores:
        table = self.word_table(batch)
        if self.characters:
            table = torch.cat([table, self.characters(batch.words)], 1)
        passage, question = self.encoder(
            look_up(table, batch.passage),
            look_up(table, batch.question),
            batch.passage_mask,
            batch.question_mask,
        )
        matches = self.matching(passage, question, batch.question_mask)  # (B, N, 6K)
        states = [aggregator(matches, batch.passage_mask) for aggregator in self.aggregators]
        logits = [self.classifiers(self.dropout(state)) for state in states]
        scores = self.single_guess(logits[0][..., 0], logits[-1][..., 1], batch)
        return self.with_length(scores, self.length, states[0], batch)
