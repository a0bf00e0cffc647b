"""Answering from a folder: what its index costs, and how good the answers are."""

import itertools
import os
import resource
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.harness import Bench, Rows
from qa_lightning import Documents, Reader, process
from qa_lightning.data.examples import Example
from qa_lightning.documents import collection
from qa_lightning.errors import UserError
from qa_lightning.spans.official import summarize
from tests.documents.making import pdf

_PAGES_PER_FILE, _PAGE_LINES = 20, 42  # a page has about 3,000 characters
_WEIGHTS = (0, 0.1, 0.25, 0.5, 1, 2, 100)
_INDEX = "import sys, qa_lightning; qa_lightning.Documents.open(sys.argv[1])"


def load_reader(bench: Bench) -> Reader:
    process.tune_process()
    return Reader.load(bench.run, device=bench.device, precision=bench.precision)


@contextmanager
def own_cache(bench: Bench) -> Iterator[None]:
    """Keeps the benchmark's indexes out of the user's cache."""
    with patch.dict(os.environ, QA_DATA_DIR=str(bench.folder())):
        yield


def articles_as_folder(bench: Bench, examples: Sequence[Example]) -> Path:
    """A text file for each article. They are numbered, so that no title helps retrieval."""
    (folder := bench.folder()).mkdir()
    for number, (_, own) in enumerate(itertools.groupby(examples, lambda e: e.document)):
        paragraphs = dict.fromkeys(example.passage for example in own)
        (folder / f"{number}.txt").write_text("\n\n".join(paragraphs), encoding="utf-8")
    return folder


def _cost(work: Callable[[], object]) -> np.ndarray:
    """Seconds by the clock, and of CPU time with that of child processes."""

    def now() -> np.ndarray:
        usage = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return np.array([time.perf_counter(), sum(u.ru_utime + u.ru_stime for u in usage)])

    began = now()
    work()
    return now() - began


def _peak_bytes(*command: object) -> int:
    """Of the process and its children together, sampled."""
    process, peak = psutil.Popen(list(map(str, command))), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
        time.sleep(0.2)
    if process.returncode:
        raise UserError("The indexing process failed.")
    return peak


def index(bench: Bench, pages: int = 10_000) -> Rows:
    """PDFs of SQuAD's training paragraphs, which are repeated until they fill the pages."""
    reader, examples = load_reader(bench), bench.data.train.examples
    lines = itertools.cycle(
        line for text in {e.passage: 0 for e in examples} for line in textwrap.wrap(text, 80)
    )
    page_count = pages // 100 if bench.rehearse else pages

    def write(name: int) -> None:
        texts = ("\n".join(itertools.islice(lines, _PAGE_LINES)) for _ in range(_PAGES_PER_FILE))
        (folder / f"{name}.pdf").write_bytes(pdf(*texts))

    (folder := bench.folder()).mkdir()
    for number in range(page_count // _PAGES_PER_FILE):
        write(number)
    with own_cache(bench):
        peak: list[int] = []
        wall, cpu = _cost(lambda: peak.append(_peak_bytes(sys.executable, "-c", _INDEX, folder)))
        yield (
            f"Indexing {page_count:,} PDF pages of {_PAGE_LINES} lines",
            f"{wall:.1f} s, {cpu:.1f} s of CPU, {peak[0] / 1e6:,.0f} MB",
        )
        wall, cpu = _cost(partial(Documents.open, folder))
        yield "Opening them again", f"{wall:.2f} s, {cpu:.2f} s of CPU"
        write(0)
        wall, cpu = _cost(partial(Documents.open, folder))
        yield "The same, after one file changed", f"{wall:.2f} s, {cpu:.2f} s of CPU"
        documents = Documents.open(folder)
        questions = [example.question for example in examples[:: len(examples) // 100]]
        costs = [_cost(partial(documents.answer, reader, question)) for question in questions]
        wall, cpu = 1000 * np.median(costs, 0)
        yield "One question, with retrieval (median)", f"{wall:.0f} ms, {cpu:.0f} ms of CPU"


def retrieval(bench: Bench) -> Rows:
    """Dev's articles as a folder. Every other article is for choosing BM25's weight."""
    reader, examples = load_reader(bench), bench.data.dev.examples
    titles = list(dict.fromkeys(example.document for example in examples))
    answer_many, answered = reader.answer_many, dict[tuple[str, str], list]()

    def read_once(pairs: list[tuple[str, str]], top_k: int, **options: Any) -> list:
        new = [pair for pair in pairs if pair not in answered]
        answered.update(zip(new, answer_many(new, top_k, **options) if new else [], strict=True))
        return [answered[pair] for pair in pairs]

    def f1(asked: list[Example], answers: list) -> str:
        return f"{summarize([own[0].text if own else '' for own in answers], asked)['f1']:.1f}"

    with own_cache(bench), patch.object(reader, "answer_many", read_once):
        documents = Documents.open(articles_as_folder(bench, examples))
        for part, own_titles in (("tuning", titles[::2]), ("other", titles[1::2])):
            asked = [example for example in examples if example.document in own_titles][::3]
            given = answer_many([(e.question, e.passage) for e in asked], always_answer=True)
            yield (
                f"F1 on {len(asked):,} questions of the {part} articles, given the paragraph",
                f1(asked, given),
            )
            for weight in _WEIGHTS:
                with patch.object(collection, "BM25_WEIGHT", weight):
                    questions = [example.question for example in asked]
                    answers = documents.answer_many(
                        reader, questions, always_answer=True, skim=False
                    )
                yield f"From the folder, with BM25's weight at {weight}", f1(asked, answers)
