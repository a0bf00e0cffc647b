"""The one DataModule, for every model and data set."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from lightning import LightningDataModule

from qa_lightning.data.batches import Source
from qa_lightning.data.casual import typed_casually
from qa_lightning.data.datasets import Dataset
from qa_lightning.data.distractors import distractors as make_distractors
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import Example, split_by_document
from qa_lightning.data.lexicon import describe_words
from qa_lightning.data.order import Crop, Position, Questions, TrainingBatches, scoring_groups
from qa_lightning.data.seen import Seen
from qa_lightning.data.tokenizer import tokenize_cached
from qa_lightning.data.vectors import WordVectors, open_vectors
from qa_lightning.data.windows import Windowing
from qa_lightning.errors import UserError

_ANSWER_TOKENS_AT_LEAST = 30
_CALIBRATE_FROM = 500  # training questions; fewer can't spare enough to fit a calibration on

Teacher = Callable[[Encoded], tuple[list[np.ndarray], np.ndarray]]
"""Gives each example's start and end probabilities (2, tokens), and its best span of tokens."""


class SquadDataModule(LightningDataModule):
    """Reads a `Dataset`, and serves its batches.

    tuned_words: the words that get trainable vectors, or how many of the commonest do (-1: all).
    windowing: the model's own.
    declines: whether to teach "no answer"; by default, if any training question is unanswerable.
    distractors: the share of training questions that are also asked of a passage that lacks the
        answer.
    casual: the share of training questions put in lower case, and that lose their question mark.
    seen: what the starting weights were trained on, none of which is held out.
    """

    def __init__(
        self,
        dataset: Dataset,
        vectors: WordVectors | None = None,
        batch_size: int = 100,
        seed: int = 0,
        tuned_words: int | Sequence[str] = 0,
        crop: Crop | None = None,
        *,
        windowing: Windowing | None = None,
        declines: bool | None = None,
        distractors: float = 0.0,
        casual: float = 0.0,
        seen: Seen | None = None,
        teacher: Teacher | None = None,
    ) -> None:
        super().__init__()
        self.vectors, self.windowing = vectors or open_vectors("none"), windowing or Windowing()
        self.batch_size, self.seed, self.crop = batch_size, seed, crop
        self.train_corpus, self.dev_corpus = dataset.load(seen)
        train = typed_casually(self.train_corpus.examples, casual)
        if declines is None:
            declines = distractors > 0 or any(example.unanswerable for example in train)
        self.declines = declines
        train, held_out = _for_calibration(train, seen) if declines else (train, [])
        self.train, self.calibration = (
            Encoded([*examples, *make_distractors(examples, distractors)], tokenize_cached)
            for examples in (train, held_out)
        )
        self.dev = Encoded(self.dev_corpus.examples, tokenize_cached)
        self.seen = Seen.of(example.passage for example in train) | (seen or Seen())
        self._teacher = self._learn_from(teacher) if teacher else None
        if not (self.train.gold >= 0).any():
            raise UserError("No training question has an answer that occurs in its passage.")
        if (
            not any(example.labelled for example in self.dev.examples)
            or not self.dev.readable.any()
        ):
            raise UserError("No dev question has an answer to score against.")
        self.tuned_words = (
            self._commonest(tuned_words) if isinstance(tuned_words, int) else list(tuned_words)
        )

    def _learn_from(self, teacher: Teacher) -> list[np.ndarray]:
        """A question with no label takes the teacher's answer as its own."""
        probabilities, spans = teacher(self.train)
        unlabelled = np.array([not example.labelled for example in self.train.examples])
        self.train.gold[unlabelled] = spans[unlabelled]
        return probabilities

    def _commonest(self, count: int) -> list[str]:
        if not count:
            return []
        tokens = self.train.tokens
        order = np.argsort(-np.bincount(tokens.ids), kind="stable")
        words = list(dict.fromkeys(tokens.words[index].lower() for index in order))
        return words if count < 0 else words[:count]

    @property
    def model_arguments(self) -> dict[str, Any]:
        """What a model must know about this data, as in `MPCM(**data.model_arguments)`."""
        start, end = self.train.gold[self.train.gold[:, 0] >= 0].T
        longest = int(np.percentile(end - start + 1, 99, method="higher"))
        return {
            "vectors": self.vectors.recipe,
            "tuned_words": self.tuned_words,
            "max_answer_tokens": max(_ANSWER_TOKENS_AT_LEAST, longest),
            "declines": self.declines,
        }

    @cached_property
    def dev_questions_seen(self) -> int:
        """How many are on passages that training, or the starting weights, have read."""
        return sum(self.seen.each(example.passage for example in self.dev.examples))

    def source(self, encoded: Encoded, teacher: list[np.ndarray] | None = None) -> Source:
        words = describe_words(encoded.tokens.words, self.vectors, self.tuned_words)
        return Source(encoded, words, self.windowing, self.declines, teacher)

    @cached_property
    def train_source(self) -> Source:
        return self.source(self.train, self._teacher)

    @cached_property
    def dev_source(self) -> Source:
        return self.source(self.dev)

    def _rank_and_processes(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _position(self) -> Position:
        if not (trainer := self.trainer):
            return Position()
        return Position(
            0 if getattr(trainer, "overfit_batches", 0) else trainer.current_epoch,
            trainer.fit_loop.epoch_loop.batch_progress.current.completed,
            trainer.global_step,
            trainer.estimated_stepping_batches,
        )

    def train_dataloader(self) -> TrainingBatches:
        accumulate = self.trainer.accumulate_grad_batches if self.trainer else 1
        return TrainingBatches(
            self.train_source, self.batch_size, self.seed, self._position,
            *self._rank_and_processes(), accumulate, self.crop,
        )  # fmt: skip

    def val_dataloader(self) -> Any:
        """Each process gets different questions, and all of them together get each one once."""
        rank, processes = self._rank_and_processes()
        groups = scoring_groups(self.dev, windowing=self.windowing)
        if not self.dev.readable.all():
            groups.append(np.flatnonzero(~self.dev.readable))
        limit = self.trainer.limit_val_batches if self.trainer else 1.0
        if isinstance(limit, int) or limit < 1:  # unshuffled, the sample would be the shortest
            groups = [groups[index] for index in np.random.default_rng(0).permutation(len(groups))]
        # Lightning skips validation in a process with no batches, and the others would wait for it.
        own = groups[rank::processes] or [np.zeros(0, int)]
        v2 = any(example.unanswerable for example in self.dev.examples)
        batches: Any = [Questions(self.dev_source, group, v2) for group in own]
        return torch.utils.data.DataLoader(batches, None, collate_fn=lambda questions: questions)

    def state_dict(self) -> dict[str, Any]:
        """Lightning puts this in every checkpoint, so that its reader knows what it has seen."""
        return self.seen.state()


def _for_calibration(
    examples: list[Example], seen: Seen | None
) -> tuple[list[Example], list[Example]]:
    """Holds out 2% of the documents, or up to 15% of a small set's, if any can be spared."""
    labelled = sum(example.labelled for example in examples)
    if labelled >= _CALIBRATE_FROM:
        share = min(max(0.02, 400 / labelled), 0.15)
        with suppress(UserError):  # there is one passage, or the starting weights have seen all
            return split_by_document(examples, share, exclude=seen.__contains__ if seen else None)
    return examples, []
