"""Attention within one text."""

import torch
from torch import Tensor, nn

from qa_lightning.layers.ops import attend


class AttentionPool(nn.Module):
    """A learned weighted mean: (B, T, width) -> (B, width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return attend(self.score(states).transpose(1, 2), states, mask)[:, 0]


class SelfAttention(nn.Module):
    """Adds to each state what it finds elsewhere in its text, with one head."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width, width // 2, bias=False)
        self.key = nn.Linear(width, width // 2, bias=False)
        self.mix = nn.Linear(2 * width, width)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        found = attend(self.query(states) @ self.key(states).transpose(1, 2), states, mask)
        return states + self.mix(torch.cat([found, states * found], 2)).relu()
