"""Where a run's train and dev examples come from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from qa_lightning.data.downloads import SQUAD_VERSIONS, squad_file
from qa_lightning.data.examples import Corpus, Example, question_type, split_by_document
from qa_lightning.data.files import read_corpus
from qa_lightning.data.layout import Layout
from qa_lightning.data.seen import Seen
from qa_lightning.data.toy import toy_corpus
from qa_lightning.errors import UserError
from qa_lightning.storage import digest, fingerprint

NAMES = (*SQUAD_VERSIONS, "toy", "files")


@dataclass(frozen=True)
class Dataset:
    name: str = "squad"
    """`squad`, `squad2`, `toy` or `files`."""
    train: str | None = None
    dev: str | None = None
    holdout: float | None = None
    """The share of train's documents to score on, in place of any dev set."""
    question_type: str | None = None
    """Train on questions of this type alone."""
    passages: int = 1500
    """The size of the toy training set."""
    hard: bool = False
    """The harder of the two toy corpora."""
    columns: Mapping[str, str] = field(default_factory=dict)
    no_answer: str | None = None
    encoding: str | None = None
    """This and the two above are the files' `Layout`."""

    def __post_init__(self) -> None:
        if self.name not in NAMES:
            raise UserError(f"There is no data named {self.name}: choose from {', '.join(NAMES)}.")
        if self.name == "files" and not self.train:
            raise UserError("data=files needs data.train=FILE.")
        if self.name != "files" and (self.train or self.dev):
            raise UserError("data.train and data.dev need data=files.")

    @property
    def holds_out(self) -> bool:
        """Whether its dev questions are split off train."""
        return bool(self.holdout) or (self.name == "files" and not self.dev)

    @property
    def _splits(self) -> tuple[str, ...]:
        return ("train",) if self.holds_out else ("train", "dev")

    def _file(self, split: str) -> Path:
        if self.name in SQUAD_VERSIONS:
            return squad_file(split, self.name)
        return Path(getattr(self, split)).expanduser()

    def _toy(self) -> list[list[Example]]:
        train_and_dev = toy_corpus(self.passages, 240 if self.hard else 60, self.hard)
        return list(train_and_dev)[: len(self._splits)]

    def fingerprints(self) -> dict[str, str]:
        """Downloads what is missing."""
        if self.name != "toy":
            return {split: fingerprint(self._file(split)) for split in self._splits}
        # Stored runs hold the fingerprint of an example's first six fields.
        keys = (digest([example[:6] for example in split]) for split in self._toy())
        return dict(zip(self._splits, keys, strict=True))

    def load(self, seen: Seen | None = None) -> tuple[Corpus, Corpus]:
        """Train and dev. No document with a passage in `seen` is held out."""
        if self.name == "toy":
            train, *dev = (Corpus(examples, {}) for examples in self._toy())
        else:
            layout = Layout(self.columns, self.no_answer, self.encoding)
            train, *dev = (read_corpus(self._file(split), layout) for split in self._splits)
        if not dev:
            train.examples, held_out = split_by_document(
                train.examples, self.holdout or 0.1, exclude=seen.__contains__ if seen else None
            )
            dev = [Corpus(held_out, {})]
        if wanted := self.question_type:
            train.examples = [e for e in train.examples if question_type(e.question) == wanted]
        return train, dev[0]
