"""Padded batches from windows of passages.

A batch is made of NumPy arrays, so that a reader on ONNX Runtime needs no torch. `to` gives the
tensors that a `SpanModel` takes.
"""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qa_lightning.data.encoded import Encoded
from qa_lightning.data.lexicon import Words
from qa_lightning.data.windows import Windowing

if TYPE_CHECKING:
    import torch


class RowText(NamedTuple):
    """A row as raw text, for a model that tokenizes in its own way."""

    question: str
    passage: str
    """The part of the passage that the row shows."""
    offsets: np.ndarray
    """(tokens, 2): where in `passage` each token begins and ends. Models score these tokens."""


@dataclass(frozen=True)
class BatchOf[Array: "np.ndarray | torch.Tensor"]:
    """Masks are true at real tokens, which come first in each row. `layers` explains the shapes."""

    words: Words[Array]
    passage: Array  # (B, N) rows of `words`
    passage_mask: Array  # (B, N)
    question: Array  # (B, M)
    question_mask: Array  # (B, M)
    gold: Array  # (B, 2) the answer's first and last token; -1 where the row lacks the answer
    may_lack_answer: Array  # (B,) "no answer here" is one of this row's choices
    ids: tuple[str, ...]
    texts: tuple[RowText, ...]
    teacher: Array | None = None  # (B, 2, N) a teacher's start and end probabilities

    def to(self, device: "torch.device | str", non_blocking: bool = True) -> "Batch":
        import torch

        def move(array: Any) -> torch.Tensor:
            return torch.as_tensor(array).to(device, non_blocking=non_blocking)

        moved = {k: move(v) for k, v in vars(self).items() if hasattr(v, "shape")}
        fields: dict[str, Any] = vars(self) | moved | {"words": Words(*map(move, self.words))}
        return BatchOf(**fields)

    def parts(self, max_tokens: int) -> list["BatchOf[Array]"]:
        """The same rows in groups of at most `max_tokens` passage positions, each cut to length."""
        rows, length = self.passage.shape
        if rows * length <= max_tokens:
            return [self]
        by_row = {k: v for k, v in vars(self).items() if k != "words" and v is not None}
        parts, size = [], max(1, max_tokens // length)
        for first in range(0, rows, size):
            part: dict[str, Any] = {k: v[first : first + size] for k, v in by_row.items()}
            longest = int(padded(np.array(max(len(text.offsets) for text in part["texts"]))))
            for key in {"passage", "passage_mask", "teacher"} & set(part):
                part[key] = part[key][..., :longest]
            parts.append(replace(self, **part))
        return parts


Batch = BatchOf["torch.Tensor"]
Arrays = BatchOf[np.ndarray]


def padded(length: np.ndarray) -> np.ndarray:
    """Rounds lengths up to a few sizes, so that kernels and memory blocks are used again."""
    step = np.select([length <= 32, length <= 192, length <= 320], [4, 8, 16], 64)
    return -(-length // step) * step


@dataclass(frozen=True)
class Source:
    """Examples with their words described: all that a batch is made from."""

    encoded: Encoded
    words: Words[np.ndarray]
    windowing: Windowing = field(default_factory=Windowing)
    declines: bool = False
    """Unanswerable questions are trained on, and every row may be answered with "no answer"."""
    teacher: list[np.ndarray] | None = None
    """For each example, a teacher's start and end probabilities: (2, passage tokens)."""

    def _pad(self, first: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        positions = np.arange(int(padded(length.max())))
        mask = positions < length[:, None]
        return self.encoded.tokens.ids[first[:, None] + positions * mask], mask

    def _text(self, question: int, first: int, size: int) -> RowText:
        example, first = (
            self.encoded.examples[question],
            self.encoded.passage_first[question] + first,
        )
        offsets = self.encoded.tokens.offsets[first : first + size]
        begin, end = offsets[0, 0], offsets[-1, 1]
        return RowText(example.question, example.passage[begin:end], offsets - begin)

    def _teacher(self, rows: np.ndarray, length: int) -> np.ndarray | None:
        if self.teacher is None:
            return None
        probabilities = np.zeros((len(rows), 2, length), np.float32)
        for row, (question, first, size) in enumerate(rows.tolist()):
            probabilities[row, :, :size] = self.teacher[question][:, first : first + size]
        return probabilities

    def batch(self, rows: np.ndarray) -> Batch:
        return self.arrays(rows).to("cpu")

    def arrays(self, rows: np.ndarray) -> Arrays:
        """`rows` are windows; see `data.windows`."""
        encoded = self.encoded
        questions, first, size = rows.T
        passage, passage_mask = self._pad(encoded.passage_first[questions] + first, size)
        question, question_mask = self._pad(
            encoded.question_first[questions], encoded.question_length[questions]
        )
        distinct, local = np.unique(np.append(passage, question), return_inverse=True)
        start, end = (encoded.gold[questions] - first[:, None]).T
        present = (start >= 0) & (start < size)
        gold = np.where(present[:, None], np.stack([start, np.minimum(end, size - 1)], 1), -1)
        return BatchOf(
            self.words.at(distinct),
            local[: passage.size].reshape(passage.shape),
            passage_mask,
            local[passage.size :].reshape(question.shape),
            question_mask,
            gold,
            (size < encoded.passage_length[questions]) | self.declines,
            tuple(encoded.examples[index].id for index in questions),
            tuple(self._text(*row) for row in rows.tolist()),
            self._teacher(rows, passage.shape[1]),
        )
