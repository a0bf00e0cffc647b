"""What a model says about a batch.

"No answer here" always has a score of zero. A model that is trained with that choice pushes its
tokens' scores below zero where the answer is missing, so its scores compare across passages.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class SpanScores(NamedTuple):
    """Unnormalised scores for each of H guesses; the last is the model's answer."""

    start: Tensor  # (B, H, N), -inf at padding
    end: Tensor  # (B, H, N)
    active: Tensor | None = None  # (B, H) which guesses were really made; None means all
    log_length: Tensor | None = None  # (B,) the length head's prediction
    penalty: Tensor | None = None  # a scalar of the model's own, which is added to the loss


class Distributions(NamedTuple):
    """Log-probabilities over each whole passage, supposing that it holds the answer."""

    start: Tensor  # (B, N)
    end: Tensor  # (B, N)
    log_length: Tensor | None = None  # (B,)
    presence: Tensor | None = None  # (B, 2) log-odds, by the start and by the end, that it does

    @classmethod
    def of(cls, scores: SpanScores) -> "Distributions":
        start, end = scores.start[:, -1], scores.end[:, -1]
        presence = torch.stack([start.logsumexp(1), end.logsumexp(1)], 1)
        return cls(start.log_softmax(1), end.log_softmax(1), scores.log_length, presence)

    def cut(self, length: int) -> "Distributions":
        """Without padding beyond `length`, of which models differ in the amount."""
        return self._replace(start=self.start[:, :length], end=self.end[:, :length])


def average(members: Sequence[Distributions]) -> Distributions:
    """The mean of the members' probabilities. Each member judges presence for itself."""
    if len(members) == 1:
        return members[0]

    def mix(sides: list[Tensor]) -> Tensor:
        return torch.stack(sides).logsumexp(0) - math.log(len(sides))

    lengths = [member.log_length for member in members if member.log_length is not None]
    return Distributions(
        mix([member.start for member in members]),
        mix([member.end for member in members]),
        torch.stack(lengths).mean(0) if len(lengths) == len(members) else None,
    )
