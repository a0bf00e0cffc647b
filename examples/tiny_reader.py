"""A reader from outside the package: one BiLSTM over each word and its best match."""

from typing import Any

import torch
from torch import nn

from qa_lightning.data.batches import Batch
from qa_lightning.layers.ops import attend
from qa_lightning.layers.recurrent import BiLSTM
from qa_lightning.models.base import Size, SpanModel
from qa_lightning.spans.scores import SpanScores


class TinyReader(SpanModel):
    def __init__(self, hidden: Size = 32, **common: Any) -> None:
        super().__init__(**common)
        self.lstm = BiLSTM(2 * self.word_dim, hidden)
        self.ends = nn.Linear(2 * hidden, 2)

    def forward(self, batch: Batch) -> SpanScores:
        passage, question = self.embed(batch)
        matched = attend(passage @ question.transpose(1, 2), question, batch.question_mask)
        states = self.lstm(torch.cat([passage, passage * matched], 2), batch.passage_mask)
        start, end = self.ends(states).unbind(2)
        return self.single_guess(start, end, batch)
