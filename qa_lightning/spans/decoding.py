"""Rules that turn start and end distributions into one span per row.

A span is (first token, last token). One that ends before it starts is an empty answer.
"""

import heapq
from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.nn import functional

from qa_lightning.spans.scores import Distributions

Rule = Callable[[Distributions, int], Tensor]
"""Takes the distributions and the most tokens that an answer may have, and gives (B, 2)."""

REESTIMATE_WINDOW = 15
REESTIMATE_ALPHA = 0.7
LENGTH_SIGMA = 0.75  # about the spread of log-lengths among SQuAD's training answers
_BAND_ELEMENTS = 1 << 21


def argmax(found: Distributions, max_tokens: int) -> Tensor:
    return torch.stack([found.start.argmax(1), found.end.argmax(1)], 1)


def expected(found: Distributions, max_tokens: int) -> Tensor:
    probabilities = torch.stack([found.start, found.end], 1).double().softmax(2)
    positions = torch.arange(probabilities.shape[2], device=probabilities.device)
    return (probabilities * positions).sum(2).round().long()


def clamp(found: Distributions, max_tokens: int) -> Tensor:
    return argmax(found, max_tokens).cummax(1).values


def reestimate(found: Distributions, max_tokens: int) -> Tensor:
    """Keeps the end and moves the start, or the reverse, or keeps both at a discount."""
    start, end = argmax(found, max_tokens).split(1, 1)
    p_start, p_end = found.start.exp(), found.end.exp()
    positions = torch.arange(p_start.shape[1], device=p_start.device)

    def best_within(probabilities: Tensor, distance: Tensor) -> tuple[Tensor, Tensor]:
        near = (distance >= 0) & (distance <= REESTIMATE_WINDOW)
        value, position = torch.where(near, probabilities, -1).max(1, keepdim=True)
        return value, position

    p_new_start, new_start = best_within(p_start, end - positions)
    p_new_end, new_end = best_within(p_end, positions - start)
    top_start, top_end = p_start.gather(1, start), p_end.gather(1, end)
    alpha = REESTIMATE_ALPHA * (end >= start)
    terms = [p_new_start + top_end, p_new_end + top_start, alpha * (top_start + top_end)]
    choice = torch.cat(terms, 1).argmax(1, keepdim=True)
    return torch.cat(
        [torch.where(choice == 0, new_start, start), torch.where(choice == 1, new_end, end)], 1
    )


def _search(found: Distributions, prior: Tensor) -> Tensor:
    """The best span under a log-prior (B or 1, lengths) on the lengths 1, 2, ..."""
    rows, lengths = len(found.start), prior.shape[1]
    ends = functional.pad(found.end, (0, lengths - 1), value=-torch.inf).unfold(1, lengths, 1)
    # In pieces, so that a long passage never needs a table of all its spans.
    pieces = ends.split(max(1, _BAND_ELEMENTS // (rows * lengths)), 1)
    best_end = torch.cat([(piece + prior[:, None]).amax(2) for piece in pieces], 1)
    start = (found.start + best_end).argmax(1)
    extra = (ends[torch.arange(rows, device=start.device), start] + prior).argmax(1)
    return torch.stack([start, start + extra], 1)


def best_span(found: Distributions, max_tokens: int) -> Tensor:
    return _search(found, found.start.new_zeros(1, min(max_tokens, found.start.shape[1])))


def length_prior(found: Distributions, max_tokens: int) -> Tensor:
    assert found.log_length is not None
    lengths = torch.arange(1, min(max_tokens, found.start.shape[1]) + 1).to(found.start)
    return _search(found, -0.5 * ((lengths.log() - found.log_length[:, None]) / LENGTH_SIGMA) ** 2)


RULES: dict[str, Rule] = {
    rule.__name__: rule for rule in (best_span, argmax, expected, clamp, reestimate, length_prior)
}


def other_spans(
    found: Distributions, taken: tuple[int, int], max_tokens: int
) -> Iterator[tuple[int, int]]:
    """For one unpadded row: the spans that overlap neither `taken` nor each other, best first."""
    gaps: list[tuple[float, int, int, int, int]] = []

    def add_gap(low: int, high: int) -> None:
        if low < high:
            part = Distributions(found.start[:, low:high], found.end[:, low:high])
            start, end = (best_span(part, max_tokens)[0] + low).tolist()
            score = float(found.start[0, start] + found.end[0, end])
            heapq.heappush(gaps, (-score, start, end, low, high))

    (start, end), low, high = taken, 0, found.start.shape[1]
    while True:
        add_gap(low, start)
        add_gap(end + 1, high)
        if not gaps:
            return
        _, start, end, low, high = heapq.heappop(gaps)
        yield start, end
