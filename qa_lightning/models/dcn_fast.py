"""A coattention reader built for F1 per minute of training."""

from typing import Any

import torch
from torch import Tensor, nn

from qa_lightning.data.batches import Batch
from qa_lightning.layers.attention import AttentionPool, SelfAttention
from qa_lightning.layers.coattention import coattend
from qa_lightning.layers.dropout import Dropout
from qa_lightning.layers.embedding import look_up
from qa_lightning.layers.features import WORD_FEATURES, word_features
from qa_lightning.layers.ops import attend
from qa_lightning.layers.recurrent import BiLSTM
from qa_lightning.models.base import Rate, Size, SpanModel
from qa_lightning.spans.scores import SpanScores


class FastDCN(SpanModel):
    """`hidden` is per direction, and `layers` counts the BiLSTMs after coattention.

    Word vectors are projected once per distinct word, so their width costs almost nothing.
    """

    def __init__(
        self,
        hidden: Size = 64,
        layers: Size = 2,
        self_attention: bool = False,
        dropout: Rate = 0.1,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        width = 2 * hidden
        self.dropout = Dropout(dropout)
        self.project = nn.Linear(self.word_dim, 2 * width)  # an input, and a key for alignment
        self.features = nn.Linear(WORD_FEATURES, width, bias=False)
        self.context = BiLSTM(2 * width, hidden, dropout)
        self.question_context = BiLSTM(width, hidden, dropout)
        self.fuse = nn.Linear(5 * width, width)
        self.self_attention = SelfAttention(width) if self_attention else None
        self.layers = nn.ModuleList(BiLSTM(width, hidden, dropout) for _ in range(layers))
        self.pool = AttentionPool(width)
        self.pointers = nn.Linear(width, 2 * width)
        self.length = self.length_head(width)

    def _words(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each word with its features, beside what resembles it in the other text."""
        inputs, keys = self.project(self.dropout(self.word_table(batch))).chunk(2, 1)
        inputs, keys = inputs.contiguous(), keys.relu()
        passage, question = (
            look_up(inputs, tokens) + self.features(features.to(inputs.dtype))
            for tokens, features in zip(
                (batch.passage, batch.question), word_features(batch), strict=True
            )
        )
        affinity = look_up(keys, batch.passage) @ look_up(keys, batch.question).transpose(1, 2)
        return (
            torch.cat([passage, attend(affinity, question, batch.question_mask)], 2),
            torch.cat([question, attend(affinity.transpose(1, 2), passage, batch.passage_mask)], 2),
        )

    def forward(self, batch: Batch) -> SpanScores:
        passage_mask, question_mask = batch.passage_mask, batch.question_mask
        passage, question = self._words(batch)
        passage = self.context(passage, passage_mask)
        question = self.context(question, question_mask)
        context = coattend(passage, question, passage_mask, question_mask)
        products = (context.unflatten(2, (2, -1)) * passage[:, :, None]).flatten(2)
        states = self.fuse(torch.cat([passage, context, products], 2)).relu()
        outputs: list[Tensor] = []
        for layer in self.layers:
            if self.self_attention and len(outputs) == len(self.layers) - 1:
                states = self.self_attention(states, passage_mask)
            outputs.append(layer(states, passage_mask))
            states = states + outputs[-1]
        summary = self.pool(self.question_context(question, question_mask), question_mask)
        pointers = self.pointers(summary).unflatten(1, (2, -1))  # (B, 2, width)
        logits = pointers @ self.dropout(outputs[-1]).transpose(1, 2)
        scores = self.single_guess(logits[:, 0], logits[:, 1], batch)
        return self.with_length(scores, self.length, states, batch)
