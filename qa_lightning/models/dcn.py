"""Dynamic coattention networks: the filter-context variant, and Xiong et al.'s original."""

from typing import Any, Literal

import torch
from torch import nn

from qa_lightning.data.batches import Batch
from qa_lightning.errors import UserError
from qa_lightning.layers.coattention import coattend
from qa_lightning.layers.dropout import Dropout
from qa_lightning.layers.encoders import ContextEncoder, Sentinel
from qa_lightning.layers.pointing import PointingDecoder
from qa_lightning.layers.recurrent import LSTM, BiLSTM
from qa_lightning.models.base import Rate, Size, SpanModel
from qa_lightning.spans.scores import SpanScores


class DCN(SpanModel):
    """An encoder of both texts, coattention between them, and a pointing decoder.

    `encoder` is one of:

    - `filter_context`: the report's component A, a relevance filter and a BiLSTM for each text.
    - `plain`: one left-to-right LSTM for both texts.
    - `projected`: `plain`, with the question's states then passed through a tanh layer, as in
      Xiong et al. The layer starts at random, so at first no word matches itself across the texts.

    `filter=None` follows the encoder: on for `filter_context`, off for the others.

    `original` adds the sentinels, the question's projection and the decoder of Xiong et al.
    `distance_bias`, in neither paper, lets later guesses draw the two ends of a span together.
    """

    def __init__(
        self,
        hidden: Size = 100,
        iterations: Size = 4,
        pool: Size = 16,
        dropout: Rate = 0.1,
        encoder: Literal["filter_context", "plain", "projected"] = "filter_context",
        filter: bool | None = None,
        original: bool = False,
        distance_bias: bool = False,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        one_way = encoder != "filter_context"
        if hidden % 2 and not one_way:
            raise UserError(f"model.hidden must be even, as two directions share it, not {hidden}.")
        reader = (
            LSTM(self.word_dim, hidden, dropout)
            if one_way
            else BiLSTM(self.word_dim, hidden // 2, dropout)
        )
        self.encoder = ContextEncoder(reader, one_way, not one_way if filter is None else filter)
        self.original = original
        if original:
            self.passage_sentinel, self.question_sentinel = Sentinel(hidden), Sentinel(hidden)
        self.question_projection = None
        if original or encoder == "projected":
            self.question_projection = nn.Linear(hidden, hidden)
            if encoder != "projected":  # so that a word matches itself from the first step
                nn.init.eye_(self.question_projection.weight)
                nn.init.zeros_(self.question_projection.bias)
        self.fusion = BiLSTM(3 * hidden, hidden, dropout)
        self.dropout = Dropout(dropout)
        self.decoder = PointingDecoder(hidden, pool, iterations, original, distance_bias)
        self.length = self.length_head(2 * hidden)

    def forward(self, batch: Batch) -> SpanScores:
        passage_mask, question_mask = batch.passage_mask, batch.question_mask
        passage, question = self.encoder(*self.embed(batch), passage_mask, question_mask)  # D, Q
        attended = passage
        if self.original:
            attended, passage_mask = self.passage_sentinel(passage, passage_mask)
            question, question_mask = self.question_sentinel(question, question_mask)
        if self.question_projection is not None:
            question = self.question_projection(question).tanh()
        context = coattend(attended, question, passage_mask, question_mask)[:, : passage.shape[1]]
        encoding = self.fusion(torch.cat([passage, context], 2), batch.passage_mask)  # U
        scores = SpanScores(*self.decoder(self.dropout(encoding), batch.passage_mask))
        return self.with_length(scores, self.length, encoding, batch)
