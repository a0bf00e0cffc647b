"""A file of questions put to documents: a long job, which resumes.

Each batch's lines are appended to a journal in the private cache. The journal's name covers all
that the answers depend on, so the same command finds it again, and any other starts afresh.
"""

import json
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from qa_lightning.data.examples import Example
from qa_lightning.documents import collection, index
from qa_lightning.documents.answer import NOT_FOUND, DocumentAnswer
from qa_lightning.documents.cache import private_folder
from qa_lightning.documents.collection import Documents
from qa_lightning.errors import UserError
from qa_lightning.storage import digest

if TYPE_CHECKING:
    from qa_lightning.answering.reader import Reader

MAX_LINES = 1_000_000  # Excel's own limit is just above
_BATCH_SECONDS = 5  # about the most work that an interruption loses
_FIRST_BATCH, _LARGEST_BATCH = 8, 2_000

Line = dict[str, Any]


class Job:
    """Its `lines` are one for each question or, with `each`, for each document and question."""

    def __init__(
        self,
        reader: "Reader",
        documents: Documents,
        questions: Sequence[Example],
        each: bool,
        options: dict[str, Any],
    ) -> None:
        self._reader, self._documents, self._options = reader, documents, options
        self._notes = documents.problems | documents.unreadable_by(reader)
        # A document that can't be read keeps its lines, so that no table lacks it unnoticed.
        names = sorted({*documents.names, *documents.problems}) if each else [None]
        self.total = len(names) * len(questions)
        if self.total * options["top_k"] > MAX_LINES:
            raise UserError(
                f"That is up to {self.total * options['top_k']:,} answers, and the limit is "
                f"{MAX_LINES:,}: split the questions or the documents."
            )
        self._asked = [(question, name) for name in names for question in questions]
        self._key = digest(
            [index.FORMAT, collection.PASSAGES, collection.BM25_WEIGHT],
            [model.fingerprint() for model in reader.models],
            documents.fingerprint(),
            [(question.id, question.question) for question in questions],
            names,
            options,
        )
        self.lines: list[Line] = []

    @contextmanager
    def resumed(self) -> Iterator[None]:
        """Loads the lines of an earlier attempt. The journal goes if the block ends well."""
        folder = private_folder(f"job-{self._key[:24]}")
        self._journal = folder / "journal.jsonl"
        try:
            with FileLock(folder / "lock", timeout=0):
                self.lines = _recover(self._journal)
                yield
        except Timeout:
            raise UserError("The same job is already running in another process.") from None
        shutil.rmtree(folder, ignore_errors=True)

    def run(self, progress: index.Progress) -> None:
        size = _FIRST_BATCH
        while (done := len(self.lines)) < self.total:
            began = time.monotonic()
            lines = self._answer(self._asked[done : done + size])
            with self._journal.open("a", encoding="ascii") as journal:
                journal.write(json.dumps(lines) + "\n")
            self.lines += lines
            progress(len(self.lines), self.total)
            if time.monotonic() - began < _BATCH_SECONDS / 2:
                size = min(2 * size, _LARGEST_BATCH)

    def _answer(self, batch: Sequence[tuple[Example, str | None]]) -> list[Line]:
        readable = {None, *self._documents.names}
        asked = [(question.question, name) for question, name in batch if name in readable]
        answers = iter(self._documents.answer_from(self._reader, asked, **self._options))
        return [
            self._line(question, name, next(answers) if name in readable else None)
            for question, name in batch
        ]

    def _line(
        self, question: Example, name: str | None, answers: list[DocumentAnswer] | None
    ) -> Line:
        """`answers` is None for a document that could not be read."""
        best, *others = answers or [DocumentAnswer("", 0, 0, 0.0, name, None, "", "", 0)]
        line = {"id": question.id, "question": question.question, **best.as_json()}
        if self._options["top_k"] > 1:
            line["others"] = [answer.as_json() for answer in others]
        verdict = "not read" if answers is None else None if answers else NOT_FOUND
        if note := ": ".join(filter(None, [verdict, name and self._notes.get(name)])):
            line["note"] = note
        return line


def _recover(journal: Path) -> list[Line]:
    """The whole batches, after cutting off any that was being written when the job stopped."""
    lines, length = [], 0
    with journal.open("a+b") as file:
        file.seek(0)
        for batch in file:
            try:
                lines += json.loads(batch[: batch.index(b"\n")])
            except ValueError:
                break
            length += len(batch)
        file.truncate(length)
    return lines
