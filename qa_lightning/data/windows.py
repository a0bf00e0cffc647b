"""Which stretch of its passage each row of a batch shows.

A window is a row of three integers: the question's index, the first token and the token count.
"""

import numpy as np

from qa_lightning.data.encoded import Encoded

READ_WHOLE = 1000  # tokens; every SQuAD passage is shorter
WINDOW = 256
MARGIN = 32  # context that a scored token has on each side, where the passage has as much
EMPTY_WINDOWS = 3  # per training question on a long passage


def whole(encoded: Encoded, questions: np.ndarray) -> np.ndarray:
    return np.stack([questions, np.zeros_like(questions), encoded.passage_length[questions]], 1)


def _rows(question: int, firsts: np.ndarray, size: int) -> np.ndarray:
    return np.stack([np.full_like(firsts, question), firsts, np.full_like(firsts, size)], 1)


def sliding(encoded: Encoded, question: int) -> np.ndarray:
    """Overlapping windows of equal size that cover a long passage, in order."""
    last = encoded.passage_length[question] - WINDOW
    return _rows(question, np.append(np.arange(0, last, WINDOW - 2 * MARGIN), last), WINDOW)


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


def for_training(encoded: Encoded, random: np.random.Generator) -> np.ndarray:
    """Short passages whole; of a long one, a window around the answer and a few without it.

    Which windows are drawn depends on `random`, but how many does not.
    """
    questions = np.flatnonzero(encoded.gold[:, 0] >= 0)
    is_long = encoded.passage_length[questions] > READ_WHOLE
    rows = [whole(encoded, questions[~is_long])]
    for question in questions[is_long]:
        start, end = encoded.gold[question]
        size = min(max(WINDOW, end - start + 1), READ_WHOLE)
        latest = min(start, encoded.passage_length[question] - size)
        earliest = min(max(0, end + 1 - size), latest)
        rows.append(_rows(question, random.integers(earliest, latest + 1, 1), size))
        others = sliding(encoded, question)
        others = others[(others[:, 1] > end) | (others[:, 1] + WINDOW <= start)]
        rows.append(random.permutation(others)[:EMPTY_WINDOWS])
    return np.concatenate(rows)
