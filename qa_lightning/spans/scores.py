"""What a model says about a batch: tensors for the losses, and NumPy arrays for the answers.

"No answer here" always has a score of zero. A model that is trained with that choice pushes its
tokens' scores below zero where the answer is missing, so its scores compare across passages.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


class SpanScores(NamedTuple):
    """Unnormalised scores for each of H guesses; the last is the model's answer."""

    start: "Tensor"  # (B, H, N), -inf at padding
    end: "Tensor"  # (B, H, N)
    active: "Tensor | None" = None  # (B, H) which guesses were really made; None means all
    log_length: "Tensor | None" = None  # (B,) the length head's prediction
    penalty: "Tensor | None" = None  # a scalar of the model's own, which is added to the loss


class Logits(NamedTuple):
    """`SpanScores` as arrays."""

    sides: np.ndarray  # (B, 2, H, N), for the start and the end
    log_length: np.ndarray | None = None  # (B,)


def log_sum_exp(values: np.ndarray, axis: int) -> np.ndarray:
    peak = np.nan_to_num(values.max(axis, keepdims=True), neginf=0)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(values - peak).sum(axis)) + peak.squeeze(axis)


class Distributions(NamedTuple):
    """Log-probabilities over each whole passage, supposing that it holds the answer."""

    start: np.ndarray  # (B, N)
    end: np.ndarray  # (B, N)
    log_length: np.ndarray | None = None  # (B,)
    presence: np.ndarray | None = None  # (B, 2) log-odds, by the start and the end, that it does

    @classmethod
    def of(cls, logits: Logits) -> "Distributions":
        final = logits.sides[:, :, -1]
        presence = log_sum_exp(final, 2)
        both = final - presence[..., None]
        return cls(both[:, 0], both[:, 1], logits.log_length, presence)

    def cut(self, length: int) -> "Distributions":
        """Without padding beyond `length`, of which models differ in the amount."""
        return self._replace(start=self.start[:, :length], end=self.end[:, :length])


def average(members: Sequence[Distributions]) -> Distributions:
    """The mean of the members' probabilities. Each member judges presence for itself."""
    if len(members) == 1:
        return members[0]

    def mix(sides: list[np.ndarray]) -> np.ndarray:
        return log_sum_exp(np.stack(sides), 0) - math.log(len(sides))

    lengths = [member.log_length for member in members if member.log_length is not None]
    return Distributions(
        mix([member.start for member in members]),
        mix([member.end for member in members]),
        np.mean(lengths, 0) if len(lengths) == len(members) else None,
    )
