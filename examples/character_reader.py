"""A reader with its own tokenizer and inputs: it reads characters, and has no word vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from qa_lightning.data.batches import Batch
from qa_lightning.data.windows import Windowing
from qa_lightning.layers.ops import attend
from qa_lightning.layers.recurrent import BiLSTM
from qa_lightning.layers.units import token_scores
from qa_lightning.models.base import Size, SpanModel
from qa_lightning.spans.scores import SpanScores


class CharacterReader(SpanModel):
    windowing = Windowing(whole=200, size=128, margin=16)  # in words

    def __init__(self, hidden: Size = 32, **common: Any) -> None:
        super().__init__(**common)
        self.characters = nn.Embedding(256, hidden, padding_idx=0)
        self.spelling = nn.Conv1d(hidden, hidden, 3, padding=1)
        self.lstm = BiLSTM(2 * hidden, hidden)
        self.ends = nn.Linear(2 * hidden, 2)

    def encode(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        codes = [torch.tensor([ord(character) % 255 + 1 for character in text]) for text in texts]
        ids = pad_sequence(codes, batch_first=True).to(self.device)
        return self.spelling(self.characters(ids).mT).mT.tanh(), ids > 0

    def forward(self, batch: Batch) -> SpanScores:
        passage, passage_mask = self.encode([text.passage for text in batch.texts])
        question, question_mask = self.encode([text.question for text in batch.texts])
        matched = attend(passage @ question.mT, question, question_mask)
        scores = self.ends(self.lstm(torch.cat([passage, passage * matched], 2), passage_mask))
        # Character i covers passage[i : i + 1]. Answers are spans of words, whatever a model reads.
        places = [np.arange(len(text.passage))[:, None] + [0, 1] for text in batch.texts]
        return self.single_guess(*token_scores(scores, places, batch), batch)
