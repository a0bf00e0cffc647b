"""From word vectors to contextual states of the passage and the question."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional

from qa_lightning.layers.ops import masked
from qa_lightning.layers.recurrent import LSTM, BiLSTM


def relevance_filter(passage: Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
    """Scales each passage word by its highest cosine with a question word."""
    products = passage @ functional.normalize(question, dim=2).transpose(1, 2)  # (B, N, M)
    best = masked(products, question_mask[:, None]).max(2, keepdim=True).values
    return passage * (best / passage.norm(dim=2, keepdim=True).clamp_min(1e-6)).to(passage.dtype)


class ContextEncoder(nn.Module):
    """Reads both texts with `reader` if it is `shared`, and otherwise each with its own copy.

    The copies start from the same weights. LSTMs that start from different ones give the same word
    unrelated states, and attention or matching between them then learns far more slowly.
    """

    def __init__(self, reader: LSTM | BiLSTM, shared: bool, filter: bool) -> None:
        super().__init__()
        self.filter = filter
        self.passage_reader = reader
        self.question_reader = None if shared else copy.deepcopy(reader)

    def forward(
        self, passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        if self.filter:
            passage = relevance_filter(passage, question, question_mask)
        question_reader = self.question_reader or self.passage_reader
        return self.passage_reader(passage, passage_mask), question_reader(question, question_mask)


class Sentinel(nn.Module):
    """Adds a learned state that attention can rest on when no word fits."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.state = nn.Parameter(torch.randn(width) * 0.1)

    def forward(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        sentinel = self.state.to(states.dtype).expand(len(states), 1, -1)
        return torch.cat([states, sentinel], 1), functional.pad(mask, (0, 1), value=True)
