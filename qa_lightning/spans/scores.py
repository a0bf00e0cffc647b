"""What a model says about a batch."""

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


class Distributions(NamedTuple):
    """Log-probabilities over each whole passage."""

    start: Tensor  # (B, N)
    end: Tensor  # (B, N)
    log_length: Tensor | None = None  # (B,)

    @classmethod
    def of(cls, scores: SpanScores) -> "Distributions":
        start, end = (side[:, -1].log_softmax(1) for side in (scores.start, scores.end))
        return cls(start, end, scores.log_length)


def average(members: Sequence[Distributions]) -> Distributions:
    """The mean of the members' probabilities."""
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
