"""Table 1's four losses, and the length head's.

`gold` (B, 2) is -1 in a window that lacks the answer. Rows that are `partial`, showing only a part
of their passage, have one more choice, "not here", with a fixed score of zero. That anchors the
scores, so that they compare across windows.
"""

import torch
from torch import Tensor
from torch.nn import functional

from qa_lightning.spans.scores import SpanScores

LOSSES = ("cumulative", "last", "weighted", "negative_sampling")


def cross_entropy(scores: SpanScores, gold: Tensor, partial: Tensor) -> Tensor:
    """Start plus end, for each row and guess: (B, H)."""
    both = torch.stack([scores.start, scores.end], 1)  # (B, 2, H, N)
    elsewhere = torch.where(partial, 0.0, -torch.inf).to(both.dtype)
    both = torch.cat([elsewhere[:, None, None, None].expand(*both.shape[:3], 1), both], 3)
    target = (gold + 1)[:, :, None, None].expand(*both.shape[:3], 1)
    return -both.log_softmax(3).gather(3, target).sum((1, 3))


def negative_sampling(scores: SpanScores, gold: Tensor, negatives: int) -> Tensor:
    """Logistic loss on the gold position and on other real ones, drawn without repeats: (B, H)."""
    both = torch.stack([scores.start, scores.end], 1)
    is_gold = torch.arange(both.shape[3], device=both.device) == gold[:, :, None, None]
    eligible = (both != -torch.inf) & ~is_gold
    draws = torch.rand_like(both).masked_fill(~eligible, -1)
    drawn = draws.topk(min(negatives, both.shape[3]), dim=3).indices
    negative = functional.softplus(both.masked_fill(~eligible, -torch.inf).gather(3, drawn))
    positive = functional.softplus(-both.masked_fill(~is_gold, torch.inf))
    return negative.sum((1, 3)) + positive.sum((1, 3))


def span_loss(
    name: str, scores: SpanScores, gold: Tensor, partial: Tensor, negatives: int = 10
) -> tuple[Tensor, Tensor]:
    """The objective, and the last guess's cross-entropy, which compares across losses."""
    entropy = cross_entropy(scores, gold, partial)
    last = entropy[:, -1].mean()
    if name == "last":
        return last, last
    terms = negative_sampling(scores, gold, negatives) if name == "negative_sampling" else entropy
    if name == "weighted":  # a rising ramp with the same total as the cumulative loss's weights
        ramp = torch.arange(1, terms.shape[1] + 1, device=terms.device, dtype=terms.dtype)
        terms = terms * ramp / ramp.mean()
    if scores.active is not None:
        terms = terms * scores.active
    return terms.sum(1).mean(), last


def length_loss(log_length: Tensor, gold: Tensor) -> Tensor:
    """Squared error of the predicted log-length, in the rows that hold an answer."""
    target = (gold[:, 1] - gold[:, 0] + 1).to(log_length.dtype).log()
    return ((log_length - target).square() * (gold[:, 0] >= 0)).mean()
