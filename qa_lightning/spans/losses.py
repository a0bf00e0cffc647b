"""Table 1's four losses, the length head's, and distillation.

A loss is any callable that takes a model's `SpanScores` and their `Batch`, and returns the mean
over the rows. `batch.gold` is -1 in a row that lacks the answer.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from qa_lightning.data.batches import Batch
from qa_lightning.spans.scores import SpanScores

Loss = Callable[[SpanScores, Batch], Tensor]


def _log_probabilities(scores: SpanScores, batch: Batch) -> Tensor:
    """(B, 2, H, 1 + N), for the start and the end. The first choice is "no answer here"."""
    both = torch.stack([scores.start, scores.end], 1)
    no_answer = torch.where(batch.may_lack_answer, 0.0, -torch.inf).to(both.dtype)
    no_answer = no_answer[:, None, None, None].expand(*both.shape[:3], 1)
    return torch.cat([no_answer, both], 3).log_softmax(3)


def cross_entropy(scores: SpanScores, batch: Batch) -> Tensor:
    """The start's plus the end's, for each row and guess: (B, H)."""
    choices = _log_probabilities(scores, batch)
    target = (batch.gold + 1)[:, :, None, None].expand(*choices.shape[:3], 1)
    return -choices.gather(3, target).sum((1, 3))


def _over_guesses(terms: Tensor, scores: SpanScores) -> Tensor:
    return (terms if scores.active is None else terms * scores.active).sum(1).mean()


class Cumulative:
    """The sum of every guess's cross-entropy."""

    def __call__(self, scores: SpanScores, batch: Batch) -> Tensor:
        return _over_guesses(cross_entropy(scores, batch), scores)


class Last:
    """The final guess's cross-entropy."""

    def __call__(self, scores: SpanScores, batch: Batch) -> Tensor:
        final = SpanScores(scores.start[:, -1:], scores.end[:, -1:])
        return cross_entropy(final, batch).mean()


class Weighted:
    """Later guesses weigh more: a rising ramp whose mean is one."""

    def __call__(self, scores: SpanScores, batch: Batch) -> Tensor:
        terms = cross_entropy(scores, batch)
        ramp = torch.arange(1, terms.shape[1] + 1, device=terms.device, dtype=terms.dtype)
        return _over_guesses(terms * ramp / ramp.mean(), scores)


@dataclass
class NegativeSampling:
    """Logistic loss on the gold position and on other real ones, drawn without repeats."""

    negatives: int = 10

    def __call__(self, scores: SpanScores, batch: Batch) -> Tensor:
        both = torch.stack([scores.start, scores.end], 1)
        is_gold = torch.arange(both.shape[3], device=both.device) == batch.gold[:, :, None, None]
        eligible = (both != -torch.inf) & ~is_gold
        draws = torch.rand_like(both).masked_fill(~eligible, -1)
        drawn = draws.topk(min(self.negatives, both.shape[3]), dim=3).indices
        negative = functional.softplus(both.masked_fill(~eligible, -torch.inf).gather(3, drawn))
        positive = functional.softplus(-both.masked_fill(~is_gold, torch.inf))
        return _over_guesses(negative.sum((1, 3)) + positive.sum((1, 3)), scores)


LOSSES: dict[str, Callable[..., Loss]] = {
    "cumulative": Cumulative,
    "last": Last,
    "weighted": Weighted,
    "negative_sampling": NegativeSampling,
}


def length_loss(log_length: Tensor, gold: Tensor) -> Tensor:
    """Squared error of the predicted log-length, in the rows that hold an answer."""
    first, last = gold.T
    target = (last - first + 1).to(log_length.dtype).log()
    return ((log_length - target).square() * (first >= 0)).mean()


def distillation_loss(scores: SpanScores, batch: Batch) -> Tensor:
    """Cross-entropy against the teacher's probabilities.

    What the teacher gave to no answer, or to tokens outside the row, counts as "no answer here".
    In a row without that choice, the rest is scaled up to one.
    """
    assert batch.teacher is not None
    elsewhere = (1 - batch.teacher.sum(2, keepdim=True)).clamp_min(0) * batch.may_lack_answer[
        :, None, None
    ]
    target = functional.normalize(torch.cat([elsewhere, batch.teacher], 2), p=1, dim=2)[:, :, None]
    choices = _log_probabilities(scores, batch).masked_fill(target == 0, 0)
    return _over_guesses(-(target * choices).sum((1, 3)), scores)
