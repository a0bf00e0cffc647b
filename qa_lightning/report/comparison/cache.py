"""A reader whose answers and speed are remembered, so that no question is answered twice.

Answers are saved a chunk at a time, each under a digest of its questions and passages, so a stopped
command resumes. The files hold offsets and scores, but no text, and only their owner can read them.
"""

import importlib.metadata
import inspect
import os
import random
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter, ValidationError

from qa_lightning import hardware, process
from qa_lightning.answering.reader import Reader, UnreadableWarning
from qa_lightning.data.examples import Example
from qa_lightning.data.files import Prediction
from qa_lightning.errors import printable
from qa_lightning.imports import import_named
from qa_lightning.models.stored import StoredModel
from qa_lightning.report.comparison.arguments import ReaderOptions
from qa_lightning.report.comparison.result import Speed
from qa_lightning.status import StatusLine
from qa_lightning.storage import cache_dir, digest, fingerprint, write_bytes

CACHE_FORMAT = 1  # raise it when a change to answering gives stored readers other answers
_CHUNK = 256
_WARM_UP, _TIMED_SAMPLES, _LONG_ENOUGH = 16, (256, 2048), 2.0  # questions, questions, seconds
Span = tuple[int, int, float] | None  # start, end and score; None where the reader declined


def _private_folder() -> Path:
    """Several users may share one data folder."""
    folder = cache_dir() / f"predictions-{os.getuid() if hasattr(os, 'getuid') else 'mine'}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def _questions_key(examples: Sequence[Example]) -> str:
    numbers: dict[str, int] = {}  # so that a long passage is read once
    asked = [(e.question, numbers.setdefault(e.passage, len(numbers))) for e in examples]
    return digest(asked, list(numbers))


def _users_code(stored: StoredModel) -> list[str]:
    """Checksums of the files that define a user's own model and rule, which they may yet edit."""
    own = (import_named(name) for name in stored.imports if not name.startswith("qa_lightning."))
    files = (getattr(inspect.getmodule(part), "__file__", None) for part in own)
    return [fingerprint(Path(file)) for file in files if file]


class CachedReader:
    """Checks that `spec` loads, but keeps no weights until something has to be computed."""

    def __init__(self, spec: str, options: ReaderOptions) -> None:
        self.spec, self.options = spec, options
        stored = StoredModel.load(spec, trust=options.trust)
        self.about, self.fingerprint = stored.about, stored.fingerprint()
        self._device = hardware.best_device(options.device, strict=False)
        how = self._device, options.precision, hardware.best_precision(self._device)
        release = importlib.metadata.version("qa-lightning")
        key = digest(CACHE_FORMAT, release, self.fingerprint, _users_code(stored), how)
        self._knows_its_passages = stored.seen is not None
        self._folder = _private_folder() / key[:32]

    @cached_property
    def _reader(self) -> Reader:
        process.tune_process()
        device, precision, trust = self.options.device, self.options.precision, self.options.trust
        return Reader.load(self.spec, device=device, precision=precision, trust=trust)

    def unload(self) -> None:
        vars(self).pop("_reader", None)

    def predict(self, examples: Sequence[Example], always: bool, task: str) -> list[Prediction]:
        """`always` forbids declining, and `task` names the work in the progress line."""
        chunks = [examples[first : first + _CHUNK] for first in range(0, len(examples), _CHUNK)]
        paths = [self._path("answers", always, _questions_key(chunk)) for chunk in chunks]
        waiting = sum(len(c) for c, path in zip(chunks, paths, strict=True) if not path.exists())
        spans: list[Span] = []
        status, began, answered = StatusLine(), time.monotonic(), 0
        try:
            for chunk, path in zip(chunks, paths, strict=True):
                if not path.exists():
                    pace = (time.monotonic() - began) / answered if answered else None
                    left = max(waiting - answered, 0)
                    status.show(printable(task), 1 - left / len(examples), pace and pace * left)
                    answered += len(chunk)
                spans += _remembered(path, list[Span], partial(self._spans, chunk, always))
        finally:
            status.close()
        return [
            Prediction(example.passage[span[0] : span[1]], *span) if span else Prediction("")
            for example, span in zip(examples, spans, strict=True)
        ]

    def seen(self, examples: Sequence[Example]) -> int | None:
        """How many of the questions are about passages that it was trained on; None if unknown."""
        if not self._knows_its_passages:
            return None
        return self._count("seen", examples, lambda texts: self._reader.trained_on(texts) or [])

    def unreadable(self, examples: Sequence[Example]) -> int:
        """How many of the questions are about passages in a script that it can't read."""
        return self._count(
            "unreadable", examples, lambda texts: map(self._reader.cannot_read, texts)
        )

    def _count(
        self, kind: str, examples: Sequence[Example], flags: Callable[[list[str]], Iterable[object]]
    ) -> int:
        """The questions about those passages for which `flags` gives something true."""
        questions = Counter(example.passage for example in examples)
        path = self._path(kind, _questions_key(examples))
        return _remembered(
            path, int, lambda: sum(compress(questions.values(), flags([*questions])))
        )

    def speed(self, examples: Sequence[Example], always: bool, task: str) -> Speed:
        """Timed on whole passages' questions, drawn at random but the same for every reader."""
        machine = hardware.device_name(self._device)
        if self._device == "cpu":
            machine = f"{torch.get_num_threads()} core(s) of {machine}"

        def measure() -> Speed:
            print(printable(f"Timing {task}"), flush=True)
            by_passage: dict[str, list[Example]] = {}
            for example in examples:
                by_passage.setdefault(example.passage, []).append(example)
            shuffled = random.Random(0).sample(list(by_passage.values()), len(by_passage))
            sample = [example for group in shuffled for example in group]
            self._spans(sample[-_WARM_UP:], always)
            for size in _TIMED_SAMPLES:
                began = time.perf_counter()
                count = len(self._spans(sample[:size], always))
                seconds = time.perf_counter() - began
                if seconds >= _LONG_ENOUGH or count == len(sample):
                    break
            return Speed(count / seconds, count, machine)

        path = self._path("speed", machine, _questions_key(examples))
        return _remembered(path, Speed, measure, again=self.options.retime)

    def _path(self, kind: str, *key: object) -> Path:
        return self._folder / f"{kind}-{digest(*key)[:32]}.json"

    def _spans(self, examples: Sequence[Example], always: bool) -> list[Span]:
        pairs = [(example.question, example.passage) for example in examples]
        with warnings.catch_warnings(action="ignore", category=UnreadableWarning):  # counted apart
            found = self._reader.answer_many(pairs, always_answer=always)
        return [(own[0].start, own[0].end, own[0].score) if own else None for own in found]


def _remembered[T](path: Path, shape: Any, compute: Callable[[], T], again: bool = False) -> T:
    """What the file holds; or, if it is missing or damaged, what `compute` gives, now saved."""
    adapter = TypeAdapter(shape)
    with suppress(FileNotFoundError, ValidationError):
        if not again:
            return adapter.validate_json(path.read_bytes())
    value = compute()
    write_bytes(path, adapter.dump_json(value))
    return value
