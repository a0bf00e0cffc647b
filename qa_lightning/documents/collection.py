"""Asks a collection of documents.

BM25 chooses a few passages, and the reader answers from each. A reader's score alone ranks those
answers badly, as most readers are sure of something in any passage. So each score is multiplied by
a weight, which is 1 for the passage that best matches the question, and falls with BM25's score.
"""

import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qa_lightning.answering.skim import Shortcut, mark
from qa_lightning.data.examples import check_limits
from qa_lightning.documents.answer import DocumentAnswer
from qa_lightning.documents.cache import private_root
from qa_lightning.documents.index import Hit, Index, Progress
from qa_lightning.documents.listing import KINDS, Listing, list_documents
from qa_lightning.documents.rivals import Contest, best_answers, pairs_and_rivals
from qa_lightning.errors import UserError
from qa_lightning.storage import BUILTIN, digest

if TYPE_CHECKING:
    from qa_lightning.answering.reader import Reader

PASSAGES = 5  # read for each question
BM25_WEIGHT = 0.5  # how much the log of a score falls for each point of BM25; see docs/documents.md
_AT_ONCE = 1_000  # questions, whose passages are in memory together


class DocumentWarning(UserWarning):
    """Some documents could not be read."""


class Documents:
    """Files and folders, indexed as they were at `open` or at the last `refresh`."""

    def __init__(self, roots: list[Path], encoding: str | None, exclude: list[Path]) -> None:
        self._roots, self._exclude = roots, [*exclude, private_root()]
        self._index = Index(roots, encoding)
        self._listing: Listing | None = None
        self.names: list[str] = []
        """The documents that were read."""
        self.problems: dict[str, str] = {}
        """Why each of the others, or some of a document's pages, could not be read."""
        self.ignored: list[str] = []
        """Files of other kinds, such as pictures."""

    @classmethod
    def open(
        cls,
        *paths: str | PathLike,
        encoding: str | None = None,
        exclude: Sequence[str | PathLike] = (),
        progress: Progress | None = None,
    ) -> "Documents":
        """Reads whatever the cached index lacks. `encoding` is that of text and Markdown files.

        Files that can't be read give one `DocumentWarning`; it is an error if none can.
        """
        if not paths:
            raise UserError("Name at least one file or folder of documents.")
        roots = [Path(path).expanduser() for path in paths]
        for root in roots:
            root.stat()  # a mistyped path is an error, though one that vanishes later is not
        documents = cls(roots, encoding, list(map(Path, exclude)))
        documents.refresh(progress)
        causes = "".join(f"\n  {name}: {why}." for name, why in documents.problems.items())
        if not documents.names:
            raise UserError(
                f"There is no readable document in {', '.join(map(str, paths))}"
                + (f":{causes}" if causes else f": the kinds that are read are {', '.join(KINDS)}.")
            )
        if causes:
            warnings.warn(f"Not read:{causes}", DocumentWarning, stacklevel=2)
        return documents

    def refresh(self, progress: Progress | None = None) -> None:
        """Follows added, changed and deleted files."""
        if (listing := list_documents(self._roots, self._exclude)) == self._listing:
            return
        self._index.update(listing.files, progress)
        records = self._index.records.items()
        self._files = {file.name: file for file, record in records if record.passages}
        problems = {file.name: record.problem for file, record in records if record.problem}
        self.problems = dict(sorted((listing.problems | problems).items()))
        self.names, self.ignored, self._listing = list(self._files), listing.ignored, listing

    def fingerprint(self) -> str:
        """Changes whenever a document does."""
        return digest(list(self._index.records.items()))

    def unreadable_by(self, reader: "Reader") -> dict[str, str]:
        """The documents in a script that this reader can't read, each with the reason."""
        return {
            file.name: reason
            for file, record in self._index.records.items()
            if record.sample and (reason := reader.cannot_read(record.sample))
        }

    def answer(
        self, reader: "Reader", question: str, top_k: int = 1, **options: Any
    ) -> list[DocumentAnswer]:
        """Up to `top_k` answers, best first. An empty list means "not found"."""
        return self.answer_many(reader, [question], top_k, **options)[0]

    def answer_many(
        self, reader: "Reader", questions: Sequence[str], top_k: int = 1, **options: Any
    ) -> list[list[DocumentAnswer]]:
        """`answer` for each question, and much faster. `options` go to `Reader.answer_many`."""
        return self.answer_from(reader, [(q, None) for q in _listed(questions)], top_k, **options)

    def answer_each(
        self, reader: "Reader", questions: Sequence[str], top_k: int = 1, **options: Any
    ) -> dict[str, list[list[DocumentAnswer]]]:
        """For each document's name, its own answers to each question."""
        asked = [(question, name) for name in self.names for question in _listed(questions)]
        answers = iter(self.answer_from(reader, asked, top_k, **options))
        return {name: list(itertools.islice(answers, len(questions))) for name in self.names}

    def answer_from(
        self,
        reader: "Reader",
        asked: Sequence[tuple[str, str | None]],
        top_k: int = 1,
        *,
        skim: bool | None = None,
        fast_above: float | None = None,
        **options: Any,
    ) -> list[list[DocumentAnswer]]:
        """Each question comes with the name of the document to ask, or None to ask them all.

        Unless `skim` is false, `builtin:fast` chooses which sentences another reader reads.
        """
        for number, (question, name) in enumerate(asked, 1):
            if not isinstance(question, str):
                raise UserError(f"Question {number} must be a string.")
            if name is not None and name not in self._files:
                raise UserError(f"Question {number}: {name} is not among the documents read.")
            check_limits(question, "", f"Question {number}")
        read_unmatched = reader.declines or options.get("always_answer", False)
        shortcut = Shortcut.of(fast_above, skim, top_k, options.get("max_answer_tokens"))
        if skim is None:
            skim = [model.folder for model in reader.models] != [BUILTIN / "fast"]
        answer: Callable = partial(reader.answer_many, top_k=top_k, **options)
        answers = []
        for first in range(0, len(asked), _AT_ONCE):
            contests = []
            for question, name in asked[first : first + _AT_ONCE]:
                hits = self._retrieve(question, name, max(PASSAGES, top_k), read_unmatched)
                weights = self._weights(question, name, hits, reader.declines)
                contests.append(Contest(question, hits, weights))
            marked = mark(*pairs_and_rivals(contests), shortcut) if skim or shortcut else None
            answers += best_answers(answer, contests, top_k, marked)
        return answers

    def _weights(
        self, question: str, name: str | None, hits: list[Hit], declines: bool
    ) -> list[float]:
        """Only BM25 can make the scores of a reader that always answers compare across documents,
        so for such a reader the best match is that of the whole collection."""
        elsewhere = self._index.search(question, 1) if name and not declines else []
        best = max((hit.bm25 for hit in hits + elsewhere), default=0)
        return [math.exp(BM25_WEIGHT * (hit.bm25 - best)) for hit in hits]

    def _retrieve(
        self, question: str, name: str | None, count: int, read_unmatched: bool
    ) -> list[Hit]:
        """Where one document is asked, its opening may make up for too few matching passages."""
        if name is None and len(self.names) == 1:
            name = self.names[0]
        file = None if name is None else self._files[name]
        hits = self._index.search(question, count, file)
        if file and read_unmatched and len(hits) < count:
            starts = {hit.passage.start for hit in hits}
            hits += [hit for hit in self._index.opening(file) if hit.passage.start not in starts]
        return hits[:count]


def _listed(questions: Sequence[str]) -> Sequence[str]:
    if isinstance(questions, str):
        raise UserError("Give a list of questions, not one string.")
    return questions
