"""Where a run's train and dev examples come from."""

from dataclasses import dataclass
from pathlib import Path

from qa_lightning.data.downloads import squad_file
from qa_lightning.data.examples import Corpus, Example, question_type, split_by_document
from qa_lightning.data.files import read_corpus
from qa_lightning.data.toy import toy_corpus
from qa_lightning.errors import UserError
from qa_lightning.storage import digest, fingerprint


@dataclass(frozen=True)
class Dataset:
    name: str = "squad"
    """`squad`, `toy` or `files`."""
    train: str | None = None
    dev: str | None = None
    holdout: float | None = None
    """The share of train's documents to score on, in place of a dev file."""
    question_type: str | None = None
    """Train on questions of this type alone."""
    passages: int = 1500
    """The size of the toy training set."""

    def __post_init__(self) -> None:
        if self.name == "files" and not self.train:
            raise UserError("data=files needs data.train=FILE.")
        if self.name != "files" and (self.train or self.dev):
            raise UserError("data.train and data.dev need data=files.")
        if self.holdout and (self.dev or self.name == "toy"):
            raise UserError("data.holdout takes the place of a dev set, and this data has one.")

    def _files(self) -> dict[str, Path]:
        if self.name == "squad":
            return {s: squad_file(s) for s in (("train",) if self.holdout else ("train", "dev"))}
        named = {"train": self.train, "dev": self.dev}
        return {split: Path(path).expanduser() for split, path in named.items() if path}

    def fingerprints(self) -> dict[str, str]:
        """Downloads what is missing."""
        if self.name == "toy":
            # Stored runs hold the fingerprint of an example's first six fields.
            train, dev = (digest([example[:6] for example in split]) for split in self._toy())
            return {"train": train, "dev": dev}
        return {split: fingerprint(path) for split, path in self._files().items()}

    def _toy(self) -> tuple[list[Example], list[Example]]:
        return toy_corpus(self.passages, dev_passages=60)

    def load(self) -> tuple[Corpus, Corpus]:
        if self.name == "toy":
            train, dev = (Corpus(examples, {}) for examples in self._toy())
        else:
            files = self._files()
            train = read_corpus(files["train"])
            if "dev" in files:
                dev = read_corpus(files["dev"])
            else:
                train.examples, held_out = split_by_document(train.examples, self.holdout or 0.1)
                dev = Corpus(held_out, {})
        if wanted := self.question_type:
            train.examples = [e for e in train.examples if question_type(e.question) == wanted]
        return train, dev
