"""Rules that turn start and end distributions into one span per row.

A span is (first token, last token). One that ends before it starts is an empty answer.
"""

import heapq
from collections.abc import Callable, Iterator

import numpy as np

from qa_lightning.spans.scores import Distributions

Rule = Callable[[Distributions, int], np.ndarray]
"""Takes the distributions and the most tokens that an answer may have, and gives (B, 2)."""

REESTIMATE_WINDOW = 15
REESTIMATE_ALPHA = 0.7
LENGTH_SIGMA = 0.75  # about the spread of log-lengths among SQuAD's training answers


def argmax(found: Distributions, max_tokens: int) -> np.ndarray:
    return np.stack([found.start.argmax(1), found.end.argmax(1)], 1)


def expected(found: Distributions, max_tokens: int) -> np.ndarray:
    weights = np.exp(np.stack([found.start, found.end], 1), dtype=float)
    means = (weights * np.arange(weights.shape[2])).sum(2) / weights.sum(2)
    return np.nan_to_num(means).round().astype(int)


def clamp(found: Distributions, max_tokens: int) -> np.ndarray:
    return np.maximum.accumulate(argmax(found, max_tokens), 1)


def reestimate(found: Distributions, max_tokens: int) -> np.ndarray:
    """Keeps the end and moves the start, or the reverse, or keeps both at a discount."""
    start, end = argmax(found, max_tokens).T
    p_start, p_end = np.exp(found.start), np.exp(found.end)
    positions = np.arange(p_start.shape[1])

    def best_within(probabilities: np.ndarray, distance: np.ndarray) -> tuple[np.ndarray, ...]:
        near = np.where((distance >= 0) & (distance <= REESTIMATE_WINDOW), probabilities, -1)
        return near.max(1), near.argmax(1)

    p_new_start, new_start = best_within(p_start, end[:, None] - positions)
    p_new_end, new_end = best_within(p_end, positions - start[:, None])
    top_start, top_end = p_start.max(1), p_end.max(1)
    alpha = REESTIMATE_ALPHA * (end >= start)
    terms = [p_new_start + top_end, p_new_end + top_start, alpha * (top_start + top_end)]
    choice = np.argmax(terms, 0)
    return np.stack(
        [np.where(choice == 0, new_start, start), np.where(choice == 1, new_end, end)], 1
    )


def _search(found: Distributions, prior: np.ndarray) -> np.ndarray:
    """The best span under a log-prior (B or 1, lengths) on the lengths 1, 2, ..."""
    (rows, tokens), lengths = found.start.shape, prior.shape[1]
    ends = np.full((rows, tokens + lengths - 1), -np.inf, found.end.dtype)
    ends[:, :tokens] = found.end
    # A length at a time, so that a long passage never needs a table of all its spans.
    best_end = found.end + prior[:, :1]
    for extra in range(1, lengths):
        np.maximum(best_end, ends[:, extra : extra + tokens] + prior[:, extra, None], out=best_end)
    start = (found.start + best_end).argmax(1)
    choices = np.take_along_axis(ends, start[:, None] + np.arange(lengths), 1) + prior
    return np.stack([start, start + choices.argmax(1)], 1)


def best_span(found: Distributions, max_tokens: int) -> np.ndarray:
    return _search(found, np.zeros((1, min(max_tokens, found.start.shape[1])), found.end.dtype))


def length_prior(found: Distributions, max_tokens: int) -> np.ndarray:
    assert found.log_length is not None
    lengths = np.arange(1, min(max_tokens, found.start.shape[1]) + 1, dtype=found.end.dtype)
    return _search(
        found, -0.5 * ((np.log(lengths) - found.log_length[:, None]) / LENGTH_SIGMA) ** 2
    )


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
