"""Which stretch of its passage each row of a batch shows.

A window is a row of three integers: the question's index, the first token and the token count.
"""

from typing import NamedTuple

import numpy as np

from qa_lightning.data.encoded import Encoded

EMPTY_WINDOWS = 3  # windows without the answer, per training question on a long passage


class Windowing(NamedTuple):
    """How much a model reads at once, in tokens."""

    whole: int = 1000
    """A passage up to this length is one window. Every SQuAD passage is shorter."""
    size: int = 256
    """A longer passage is read in windows of this length."""
    margin: int = 32
    """The context that a scored token has on each side, where the passage has as much."""
    spare_padding: int = 500
    """When answering, it is worth reading this many tokens of padding to save one batch."""


def whole(encoded: Encoded, questions: np.ndarray) -> np.ndarray:
    return np.stack([questions, np.zeros_like(questions), encoded.passage_length[questions]], 1)


def _rows(question: int, firsts: np.ndarray, size: int) -> np.ndarray:
    return np.stack([np.full_like(firsts, question), firsts, np.full_like(firsts, size)], 1)


def sliding(encoded: Encoded, question: int, windowing: Windowing) -> np.ndarray:
    """Overlapping windows of equal size that cover a long passage, in order."""
    last = encoded.passage_length[question] - windowing.size
    firsts = np.arange(0, last, windowing.size - 2 * windowing.margin)
    return _rows(question, np.append(firsts, last), windowing.size)


def cropped(
    encoded: Encoded, rows: np.ndarray, tokens: int, random: np.random.Generator
) -> np.ndarray:
    """A random stretch of each window that keeps its answer, and is longer only to hold that."""
    questions, first, size = rows.T
    start, end = (encoded.gold[questions] - first[:, None]).T
    present, end = (start >= 0) & (start < size), np.minimum(end, size - 1)
    kept = np.minimum(size, np.maximum(tokens, present * (end - start + 1)))
    # A stretch that overhangs is pushed back, so a passage's edges are seen as often as its middle.
    around = random.integers(
        np.where(present, end + 1 - kept, 0), np.where(present, start, size) + 1
    )
    return np.stack([questions, first + around.clip(0, size - kept), kept], 1)


def for_training(
    encoded: Encoded, questions: np.ndarray, windowing: Windowing, random: np.random.Generator
) -> np.ndarray:
    """Short passages whole; of a long one, a window around the answer and a few without it.

    Which windows are drawn depends on `random`, but how many does not.
    """
    is_long = encoded.passage_length[questions] > windowing.whole
    rows = [whole(encoded, questions[~is_long])]
    for question in questions[is_long]:
        start, end = encoded.gold[question]
        if start >= 0:
            size = min(max(windowing.size, end - start + 1), windowing.whole)
            latest = min(start, encoded.passage_length[question] - size)
            earliest = min(max(0, end + 1 - size), latest)
            rows.append(_rows(question, random.integers(earliest, latest + 1, 1), size))
        others = sliding(encoded, question, windowing)
        _, firsts, sizes = others.T
        others = others[(firsts > end) | (firsts + sizes <= start)]
        rows.append(random.permutation(others)[:EMPTY_WINDOWS])
    return np.concatenate(rows)
