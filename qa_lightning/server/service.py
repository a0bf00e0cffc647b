"""The queue of questions, and the one thread that answers them.

Readers are much faster in batches, so the questions that arrive while one batch is being read make
up the next. Only that thread touches the readers and the documents.
"""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from qa_lightning.answering.skim import Shortcut
from qa_lightning.data.examples import surroundings
from qa_lightning.documents.answer import DocumentAnswer
from qa_lightning.documents.collection import Documents
from qa_lightning.errors import UserError
from qa_lightning.server.schema import Question

if TYPE_CHECKING:
    from qa_lightning.answering.reader import Reader

MAX_WAITING = 128  # questions, with those being answered
_BATCH_CHARACTERS = 200_000  # of pasted passages; a batch ends once it has as many
_GATHER_SECONDS = 0.03
_REFRESH_SECONDS = 1.0  # between looks at the folder, or more if a look is slow

Json = dict[str, Any]


class Busy(Exception):
    """The queue is full."""


class Service:
    def __init__(
        self,
        readers: Mapping[str, "Reader"],
        documents: Documents | None,
        skim: bool | None = None,
        fast_above: float | None = None,
    ) -> None:
        Shortcut.of(fast_above, skim, 1, None)  # refused now, not at each request
        self._readers, self._documents = readers, documents
        self._skimming: dict[str, Any] = {"skim": skim, "fast_above": fast_above}
        self._queue: deque[tuple[Question, asyncio.Future]] = deque()
        self._waiting, self._refresh_at = 0, 0.0
        self._draining: asyncio.Task | None = None
        self._thread = ThreadPoolExecutor(1)

    def info(self) -> Json:
        readers = [{"name": name, "declines": r.declines} for name, r in self._readers.items()]
        if self._documents is None:
            return {"readers": readers, "documents": None, "problems": {}}
        count, problems = len(self._documents.names), self._documents.problems
        return {"readers": readers, "documents": count, "problems": problems}

    async def ask(self, question: Question) -> list[Json]:
        """One result for each reader that the question names."""
        self._check(question)
        if self._waiting >= MAX_WAITING:
            raise Busy(f"The server is busy with {MAX_WAITING} questions: try again in a moment.")
        answered = asyncio.get_running_loop().create_future()
        self._queue.append((question, answered))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        self._waiting += 1
        try:
            return await answered
        finally:
            self._waiting -= 1

    def _check(self, question: Question) -> None:
        if not question.question.strip():
            raise UserError("The question is blank.")
        if question.passage is None and self._documents is None:
            raise UserError("Give a passage: this server was started without --documents.")
        if question.passage is not None and not question.passage.strip():
            raise UserError("The passage is blank.")
        if not set(question.readers or ()) <= set(self._readers):
            raise UserError(f"The readers are {', '.join(self._readers)}.")

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._queue:
            batch, characters = [], 0
            while self._queue and characters < _BATCH_CHARACTERS:
                batch.append(self._queue.popleft())
                characters += len(batch[-1][0].passage or "")
            questions, began = [question for question, _ in batch], time.monotonic()
            outcomes = await loop.run_in_executor(self._thread, self._outcomes, questions)
            for (_, answered), outcome in zip(batch, outcomes, strict=True):
                if answered.cancelled():
                    continue
                if isinstance(outcome, Exception):
                    answered.set_exception(outcome)
                else:
                    answered.set_result(outcome)
            await self._gather(len(batch) + len(self._queue), time.monotonic() - began)

    async def _gather(self, clients: int, batch_seconds: float) -> None:
        """Waits briefly for the clients just answered to ask again.

        Otherwise busy clients split into two halves that take turns, in batches of half the size.
        """
        deadline = time.monotonic() + min(batch_seconds / 4, _GATHER_SECONDS)
        while len(self._queue) < clients and time.monotonic() < deadline:
            await asyncio.sleep(0.001)

    def _outcomes(self, questions: list[Question]) -> list[list[Json] | Exception]:
        """If a batch fails, its questions are tried alone, so that one can't fail the others."""
        try:
            return [*self._answer(questions)]
        except Exception as error:
            if len(questions) == 1:
                return [error]
        return [self._outcomes([question])[0] for question in questions]

    def _answer(self, questions: list[Question]) -> list[list[Json]]:
        if any(question.passage is None for question in questions):
            self._refresh()
        results: list[dict[str, Json]] = []
        alike: dict[tuple[str, bool, int, bool], list[int]] = defaultdict(list)
        for number, asked in enumerate(questions):
            results.append({name: {} for name in asked.readers or self._readers})
            for name in results[-1]:
                alike[name, asked.passage is None, asked.top_k, asked.always_answer].append(number)
        for (name, *_), numbers in alike.items():
            group = self._answer_alike(self._readers[name], [questions[n] for n in numbers])
            for number, (answers, note) in zip(numbers, group, strict=True):
                shown = list(map(_with_surroundings, answers))
                results[number][name] = {"reader": name, "answers": shown, "note": note}
        return [list(by_reader.values()) for by_reader in results]

    def _answer_alike(
        self, reader: "Reader", group: list[Question]
    ) -> list[tuple[list[DocumentAnswer], str | None]]:
        """Each question's answers and note. The questions share their kind and their options."""
        top_k, always = group[0].top_k, group[0].always_answer
        if self._documents is not None and group[0].passage is None:
            texts = [asked.question for asked in group]
            found = self._documents.answer_many(
                reader, texts, top_k, always_answer=always, **self._skimming
            )
            unreadable = len(self._documents.unreadable_by(reader))
            note = f"{unreadable:,} document(s) are in a script that this reader can't read."
            return [(answers, note if unreadable else None) for answers in found]
        pairs = [(asked.question, asked.passage or "") for asked in group]
        spans = reader.answer_many(pairs, top_k, always_answer=always, **self._skimming)
        return [
            (
                [DocumentAnswer.in_text(span, passage, None) for span in own],
                None if own else reader.cannot_read(passage),
            )
            for (_, passage), own in zip(pairs, spans, strict=True)
        ]

    def _refresh(self) -> None:
        if self._documents is not None and (began := time.monotonic()) >= self._refresh_at:
            self._documents.refresh()
            ended = time.monotonic()
            self._refresh_at = ended + _REFRESH_SECONDS * min(max(1, 20 * (ended - began)), 30)


def _with_surroundings(answer: DocumentAnswer) -> Json:
    before, after = surroundings(answer.passage, *answer.in_passage, reach=400)
    return answer.as_json() | {"before": before, "after": after}
