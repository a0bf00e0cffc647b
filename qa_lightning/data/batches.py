"""Padded tensors from windows, and the order in which they are read."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qa_lightning.data import windows
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.lexicon import Words

SCORING_TOKENS = 8192  # passage tokens per batch when answering
_BUCKET_BATCHES = 1000  # batches sorted together; more means less padding and less randomness


@dataclass(frozen=True)
class Batch:
    """Masks are true at real tokens, which come first in each row."""

    words: Words
    passage: Tensor  # (B, N) rows of `words`
    passage_mask: Tensor  # (B, N)
    question: Tensor  # (B, M)
    question_mask: Tensor  # (B, M)
    gold: Tensor  # (B, 2) first and last token; -1 where the window lacks the answer
    partial: Tensor  # (B,) the row shows only a part of its passage
    ids: tuple[str, ...]

    def to(self, device: torch.device, non_blocking: bool = True) -> "Batch":
        def move(tensor: Tensor) -> Tensor:
            return tensor.to(device, non_blocking=non_blocking)

        tensors: dict = {k: move(v) for k, v in vars(self).items() if isinstance(v, Tensor)}
        return replace(self, words=Words(*map(move, self.words)), **tensors)

    def parts(self, max_tokens: int) -> list["Batch"]:
        """The same rows in groups of at most `max_tokens` passage positions, each cut to length."""
        rows, length = self.passage.shape
        if rows * length <= max_tokens:
            return [self]
        parts, size = [], max(1, max_tokens // length)
        for first in range(0, rows, size):
            own = slice(first, first + size)
            cut = int(padded(self.passage_mask[own].sum(1).max().cpu().numpy()))
            fields = {key: value[own] for key, value in vars(self).items() if key != "words"}
            fields |= {key: fields[key][:, :cut] for key in ("passage", "passage_mask")}
            parts.append(replace(self, **fields))
        return parts


def padded(length: np.ndarray) -> np.ndarray:
    """Rounds lengths up to a few sizes, so that kernels and memory blocks are used again."""
    step = np.select([length <= 32, length <= 192, length <= 320], [4, 8, 16], 64)
    return -(-length // step) * step


@dataclass(frozen=True)
class Source:
    """Examples with their words described: all that a batch is made from."""

    encoded: Encoded
    words: Words

    def _pad(self, first: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, Tensor]:
        positions = np.arange(int(padded(length.max())))
        mask = positions < length[:, None]
        return self.encoded.tokens.ids[first[:, None] + positions * mask], torch.from_numpy(mask)

    def batch(self, rows: np.ndarray) -> Batch:
        encoded = self.encoded
        questions, first, size = rows.T
        passage, passage_mask = self._pad(encoded.passage_first[questions] + first, size)
        question, question_mask = self._pad(
            encoded.question_first[questions], encoded.question_length[questions]
        )
        distinct, local = np.unique(np.append(passage, question), return_inverse=True)
        chosen = torch.from_numpy(distinct)
        start, end = (encoded.gold[questions] - first[:, None]).T
        present = (start >= 0) & (start < size)
        gold = np.where(present[:, None], np.stack([start, np.minimum(end, size - 1)], 1), -1)
        return Batch(
            Words(*(column.index_select(0, chosen) for column in self.words)),
            torch.from_numpy(local[: passage.size].reshape(passage.shape)),
            passage_mask,
            torch.from_numpy(local[passage.size :].reshape(question.shape)),
            question_mask,
            torch.from_numpy(gold),
            torch.from_numpy(size < encoded.passage_length[questions]),
            tuple(encoded.examples[index].id for index in questions),
        )


def _by_length(encoded: Encoded, rows: np.ndarray) -> np.ndarray:
    return rows[np.lexsort((encoded.question_length[rows[:, 0]], padded(rows[:, 2])))]


class Crop(NamedTuple):
    """For the first share `until` of a run, rows show only `tokens` around their answers."""

    tokens: int
    until: float


@dataclass
class TrainingBatches:
    """Length-bucketed batches: one epoch of them, or `steps` of them across epochs.

    Each batch depends on the seed and the optimizer step alone, so a resumed run needs no saved
    loader state. Processes that train together each take a share of every batch.
    """

    source: Source
    batch_size: int
    seed: int
    current_step: Callable[[], int] = lambda: 0
    rank: int = 0
    processes: int = 1
    steps: int | None = None
    crop: Crop | None = None

    def __post_init__(self) -> None:
        self.steps_per_epoch = len(self.epoch(0))

    def __len__(self) -> int:
        return self.steps or self.steps_per_epoch

    @property
    def tokens_per_step(self) -> float:
        return self.source.encoded.passage_tokens / self.steps_per_epoch / self.processes

    def epoch(self, number: int) -> list[np.ndarray]:
        random = np.random.default_rng([self.seed, number])
        encoded = self.source.encoded
        rows = windows.for_training(encoded, random)
        rows = rows[random.permutation(len(rows))]
        buckets = in_slices(rows, self.batch_size * _BUCKET_BATCHES)
        batches = [
            batch
            for bucket in buckets
            for batch in in_slices(_by_length(encoded, bucket), self.batch_size)
        ]
        return [batches[index] for index in random.permutation(len(batches))]

    def __iter__(self) -> Iterator[Batch]:
        step = self.current_step()
        first, done = divmod(step, self.steps_per_epoch)
        stream = itertools.chain.from_iterable(map(self.epoch, itertools.count(first)))
        left = itertools.islice(stream, done, done + len(self) - step % len(self))
        for number, rows in enumerate(left, step):
            if self.crop and number < self.crop.until * len(self):
                random = np.random.default_rng([self.seed, number, self.crop.tokens])
                rows = windows.cropped(self.source.encoded, rows, self.crop.tokens, random)
            yield self.source.batch(rows[self.rank % len(rows) :: self.processes])


def in_slices(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[first : first + size] for first in range(0, len(rows), size)]


def scoring_groups(
    encoded: Encoded, batch_size: int | None = None, chosen: np.ndarray | bool = True
) -> list[np.ndarray]:
    """Every readable question once, in groups of like length; one with a long passage is alone."""
    rows = _by_length(encoded, windows.whole(encoded, np.flatnonzero(encoded.readable & chosen)))
    short = rows[rows[:, 2] <= windows.READ_WHOLE]
    sizes = padded(short[:, 2])
    groups = in_slices(rows[rows[:, 2] > windows.READ_WHOLE, 0], 1)
    for size in np.unique(sizes):
        groups += in_slices(short[sizes == size, 0], batch_size or SCORING_TOKENS // max(size, 32))
    return groups
