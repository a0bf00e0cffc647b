"""The one DataModule, for every model and data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from lightning import LightningDataModule

from qa_lightning.data.batches import Crop, Source, TrainingBatches, scoring_groups
from qa_lightning.data.datasets import Dataset
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.lexicon import describe_words
from qa_lightning.data.tokenizer import tokenize_cached
from qa_lightning.data.vectors import WordVectors
from qa_lightning.errors import UserError

_ANSWER_TOKENS_AT_LEAST = 30


@dataclass
class ScoringBatches:
    """Groups of dev questions, by index. Each process of a run gets different groups."""

    source: Source
    groups: Sequence[np.ndarray]

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.groups[index]


class SquadDataModule(LightningDataModule):
    """`tuned_words` is how many of the commonest training words get trainable vectors (-1: all)."""

    def __init__(
        self,
        dataset: Dataset,
        vectors: WordVectors,
        batch_size: int = 100,
        seed: int = 0,
        tuned_words: int = 0,
        crop: Crop | None = None,
    ) -> None:
        super().__init__()
        self.vectors, self.batch_size, self.seed, self.crop = vectors, batch_size, seed, crop
        self.train_corpus, self.dev_corpus = dataset.load()
        self.train = Encoded(self.train_corpus.examples, tokenize_cached)
        self.dev = Encoded(self.dev_corpus.examples, tokenize_cached)
        if not (self.train.gold >= 0).any():
            raise UserError("No training question has an answer that occurs in its passage.")
        if not any(e.references for e in self.dev.examples) or not self.dev.readable.any():
            raise UserError("No dev question has an answer to score against.")
        self.tuned_words = self._commonest(tuned_words) if tuned_words else []
        self.steps: int | None = None
        """Set to serve a whole run as one of Lightning's epochs, which resumes exactly anywhere."""

    def _commonest(self, count: int) -> list[str]:
        tokens = self.train.tokens
        order = np.argsort(-np.bincount(tokens.ids), kind="stable")
        words = list(dict.fromkeys(tokens.words[index].lower() for index in order))
        return words if count < 0 else words[:count]

    @property
    def max_answer_tokens(self) -> int:
        """Long enough for 99% of the training answers."""
        start, end = self.train.gold[self.train.gold[:, 0] >= 0].T
        longest = np.percentile(end - start + 1, 99, method="higher")
        return max(_ANSWER_TOKENS_AT_LEAST, int(longest))

    def _source(self, encoded: Encoded) -> Source:
        words = describe_words(encoded.tokens.words, self.vectors, self.tuned_words)
        return Source(encoded, words)

    @cached_property
    def train_source(self) -> Source:
        return self._source(self.train)

    @cached_property
    def dev_source(self) -> Source:
        return self._source(self.dev)

    def _share(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _step(self) -> int:
        return self.trainer.global_step if self.trainer else 0

    def train_dataloader(self) -> TrainingBatches:
        return TrainingBatches(
            self.train_source, self.batch_size, self.seed, self._step, *self._share(),
            self.steps, self.crop,
        )  # fmt: skip

    def val_dataloader(self) -> ScoringBatches:
        rank, processes = self._share()
        # Lightning skips validation in a process with no batches, and the others would wait for it.
        groups = scoring_groups(self.dev)[rank::processes] or [np.zeros(0, int)]
        return ScoringBatches(self.dev_source, groups)
