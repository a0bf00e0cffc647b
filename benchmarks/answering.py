"""Answering through each interface that users call."""

import itertools
import sys
from functools import partial

import numpy as np

from benchmarks.documents import load_reader
from benchmarks.harness import CLI, Bench, Rows, call
from benchmarks.training import measure
from qa_lightning.answering.reader import Reader
from qa_lightning.data.examples import Example, to_squad
from qa_lightning.spans.official import summarize
from qa_lightning.storage import write_json


def interfaces(bench: Bench) -> Rows:
    """With row 1's model, barely trained: its weights make no difference to the time."""
    trained, _, validation = measure(bench, "table1=row01", 200, 1, score=True)
    checkpoint, examples = bench.scratch / "row1.ckpt", bench.data.dev.examples
    trained.module.trainer.save_checkpoint(checkpoint, weights_only=False)
    write_json(file := bench.scratch / "questions.json", to_squad(examples))
    output = ["--output", str(bench.scratch / "answers.jsonl"), "--device", bench.device]
    imports = bench.seconds(lambda: call(sys.executable, "-c", "import torch"), 5)
    predict = bench.seconds(lambda: call(*CLI, "predict", checkpoint, file, *output))
    rate = len(examples) / (predict - imports)
    yield (
        "`predict` on dev, row 1",
        (f"{rate:,.0f} questions/s after imports, {rate / validation:.0%} of validation's rate"),
    )

    (passage := bench.scratch / "passage.txt").write_text(examples[0].passage)
    ask = [*CLI, "ask", checkpoint, examples[0].question, "--passage", passage]
    asked = bench.seconds(lambda: call(*ask), 5)
    yield (
        "`ask`",
        f"{asked:.1f} s; importing torch takes {imports:.1f} s",
    )
    yield "`--help`", f"{bench.seconds(lambda: call(*CLI, '--help'), 5):.2f} s"

    reader = Reader.load(checkpoint, device=bench.device)
    times = [bench.seconds(partial(reader.answer, e.question, e.passage)) for e in examples[::40]]
    median, slow = 1000 * np.percentile(times, [50, 95])
    yield "`Reader.answer`, one dev question", f"{median:.0f} ms; 95% within {slow:.0f} ms"

    words = " ".join(dict.fromkeys(e.passage for e in bench.data.train.examples)).split()
    results = []
    for count, repeats in ((10_000, 5), (100_000, 3), (1_000_000, 1)):
        text = " ".join(itertools.islice(itertools.cycle(words), count))
        results.append(f"{bench.seconds(partial(reader.answer, 'Who won?', text), repeats):.2f} s")
    yield "`Reader.answer`, 10,000, 100,000 and 1,000,000 words", ", ".join(results)


def _f1(reader: Reader, examples: list[Example]) -> float:
    answers = reader.answer_many([(e.question, e.passage) for e in examples], always_answer=True)
    return summarize([found[0].text if found else "" for found in answers], examples)["f1"]


def long_documents(bench: Bench) -> Rows:
    """Every tenth dev question, with its passage set among 19 others from its article."""
    reader, dev = load_reader(bench), bench.data.dev.examples
    articles: dict[str, dict[str, None]] = {}
    for example in dev:
        articles.setdefault(example.document, {})[example.passage] = None
    examples = list(dev[::10])
    yield (
        f"{len(examples):,} dev questions, each with its passage alone",
        f"F1 {_f1(reader, examples):.1f}",
    )
    for name, place in (("first", 0), ("in the middle", 10), ("last", 19)):
        placed = []
        for example in examples:
            others = [p for p in articles[example.document] if p != example.passage][:19]
            others.insert(place, example.passage)
            placed.append(example._replace(passage="\n\n".join(others)))
        words = np.mean([len(example.passage.split()) for example in placed])
        yield (
            f"The passage {name} in a document of {words:,.0f} words",
            f"F1 {_f1(reader, placed):.1f}",
        )
