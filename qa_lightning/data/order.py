"""The order in which questions are read, in training and in scoring."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qa_lightning.data import windows
from qa_lightning.data.batches import Batch, Source, padded
from qa_lightning.data.encoded import Encoded

SCORING_TOKENS = 8192  # passage tokens per batch when answering
_BUCKET_BATCHES = 1000  # batches sorted together; more means less padding and less randomness


def in_slices(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def _by_length(encoded: Encoded, rows: np.ndarray) -> np.ndarray:
    questions, _, sizes = rows.T
    return rows[np.lexsort((encoded.question_length[questions], padded(sizes)))]


class Crop(NamedTuple):
    """For the first share `until` of a run, rows show only `tokens` around their answers."""

    tokens: int
    until: float


class Position(NamedTuple):
    """How far training has come."""

    epoch: int = 0
    batch: int = 0
    """Batches done in this epoch."""
    step: int = 0
    steps: float = np.inf
    """The optimizer's steps in the whole run."""


@dataclass
class TrainingBatches:
    """Length-bucketed batches, one epoch at a time.

    Each batch depends on the seed and the position alone, so a resumed run needs no saved loader
    state. The questions of one optimizer step are dealt out like cards: among the processes that
    train together, and among the batches whose gradients each of them accumulates.
    """

    source: Source
    batch_size: int
    seed: int
    position: Callable[[], Position] = Position
    rank: int = 0
    processes: int = 1
    accumulate: int = 1
    crop: Crop | None = None

    def __post_init__(self) -> None:
        encoded = self.source.encoded
        unanswerable = np.array([example.unanswerable for example in encoded.examples])
        without_answer = unanswerable & encoded.readable & self.source.declines
        self._questions = np.flatnonzero((encoded.gold[:, 0] >= 0) | without_answer)
        self.steps_per_epoch = len(self.epoch(0))

    def __len__(self) -> int:
        return self.steps_per_epoch * self.accumulate

    def epoch(self, number: int) -> list[np.ndarray]:
        """The windows of each of its steps."""
        random = np.random.default_rng([self.seed, number])
        encoded, size = self.source.encoded, self.batch_size * self.accumulate
        rows = windows.for_training(encoded, self._questions, self.source.windowing, random)
        buckets = in_slices(rows[random.permutation(len(rows))], size * _BUCKET_BATCHES)
        steps = [
            step for bucket in buckets for step in in_slices(_by_length(encoded, bucket), size)
        ]
        return [steps[index] for index in random.permutation(len(steps))]

    def __iter__(self) -> Iterator[Batch]:
        start = self.position()
        steps, hands = self.epoch(start.epoch), self.processes * self.accumulate
        for number in range(start.batch, len(self)):
            step, turn = divmod(number, self.accumulate)
            rows, now = steps[step], self.position()
            if self.crop and now.step < self.crop.until * now.steps:
                random = np.random.default_rng([self.seed, now.step, self.crop.tokens])
                rows = windows.cropped(self.source.encoded, rows, self.crop.tokens, random)
            hand = turn * self.processes + self.rank
            yield self.source.batch(rows[hand % len(rows) :: hands])


def scoring_groups(
    encoded: Encoded,
    batch_size: int | None = None,
    chosen: np.ndarray | bool = True,
    windowing: windows.Windowing | None = None,
) -> list[np.ndarray]:
    """Every readable question once, in groups of like length; one with a long passage is alone."""
    windowing = windowing or windows.Windowing()
    rows = _by_length(encoded, windows.whole(encoded, np.flatnonzero(encoded.readable & chosen)))
    questions, _, lengths = rows.T
    short = lengths <= windowing.whole
    groups = in_slices(questions[~short], 1)
    questions, sizes = questions[short], _merged(padded(lengths[short]), windowing.spare_padding)
    for size in np.unique(sizes):
        at_once = batch_size or max(1, SCORING_TOKENS // max(size, 32))
        groups += in_slices(questions[sizes == size], at_once)
    return groups


def _merged(sizes: np.ndarray, spare_padding: int) -> np.ndarray:
    """Raises a rare size to the next one up, so that a few questions make only a few batches."""
    merged, target, padding = sizes.copy(), 0, 0
    for size, count in reversed(list(zip(*np.unique(sizes, return_counts=True), strict=True))):
        padding += (target - size) * count
        if not target or padding > spare_padding:
            target, padding = size, 0
        merged[sizes == size] = target
    return merged


@dataclass(frozen=True)
class Questions:
    """One of `scoring_groups` with its source: a batch of validation."""

    source: Source
    indices: np.ndarray
    v2: bool
    """The set has unanswerable questions, so a model may decline, and SQuAD 2.0's rules apply."""

    def to(self, *_: object, **__: object) -> "Questions":
        """Lightning would copy the whole source to the device. Windows move as they are read."""
        return self
