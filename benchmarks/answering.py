"""Answering through each interface that users call."""

import itertools
import sys
from functools import partial

import numpy as np
import torch

from benchmarks.documents import load_reader
from benchmarks.harness import CLI, Bench, Rows, call
from benchmarks.skimming import DISTILBERT
from benchmarks.training import measure
from qa_lightning.answering.reader import Reader
from qa_lightning.data.examples import Example, to_squad
from qa_lightning.spans.official import summarize
from qa_lightning.storage import write_json
from qa_lightning.threads import each_in_parallel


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


def against_distilbert(bench: Bench) -> Rows:
    """Ours on all of dev; both on every tenth question, which DistilBERT reads by length.

    On a CPU it also gets our batches side by side, and the ratio is to its faster way.
    """
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    from qa_lightning.spans.decoding import best_span
    from qa_lightning.spans.scores import Distributions

    reader, dev = load_reader(bench), list(bench.data.dev.examples)
    began = bench.now()
    whole_f1 = _f1(reader, dev)
    ours = len(dev) / (bench.now() - began)

    dtype = torch.bfloat16 if bench.precision == "bf16-mixed" else torch.float32
    tokenizer = AutoTokenizer.from_pretrained(DISTILBERT)
    model = (
        AutoModelForQuestionAnswering.from_pretrained(DISTILBERT, dtype=dtype, use_kernels=False)
        .to(bench.device)
        .eval()
    )
    sample = sorted(dev[::10], key=lambda e: len(e.passage) + len(e.question))
    batches = [sample[first : first + 16] for first in range(0, len(sample), 16)]
    texts: dict[str, str] = {}

    def answer(batch: list[Example]) -> None:
        inputs = tokenizer(
            [e.question for e in batch], [e.passage for e in batch], padding=True,
            truncation="only_second", max_length=512, return_offsets_mapping=True,
            return_tensors="pt",
        )  # fmt: skip
        with torch.inference_mode():
            out = model(*(inputs[key].to(bench.device) for key in ("input_ids", "attention_mask")))
        outside = torch.tensor(
            [[s != 1 for s in inputs.sequence_ids(i)] for i in range(len(batch))]
        )
        sides = (s.float().cpu().masked_fill(outside, -torch.inf).numpy() for s in out[:2])
        spans = best_span(Distributions(*sides), 30).tolist()
        for example, offsets, (start, end) in zip(
            batch, inputs["offset_mapping"], spans, strict=True
        ):
            texts[example.id] = example.passage[offsets[start, 0] : offsets[end, 1]]

    seconds = {"in turn": bench.seconds(lambda: list(map(answer, batches)))}
    if bench.device == "cpu":
        costs = [sum(len(e.passage) for e in batch) for batch in batches]
        seconds["side by side"] = bench.seconds(lambda: each_in_parallel(answer, batches, costs))
    theirs = len(sample) / min(seconds.values())
    yield "Ours, all of dev", f"{ours:,.0f} questions/s ({ours / theirs:.0f}x), F1 {whole_f1:.1f}"
    for way, took in seconds.items():
        yield f"DistilBERT, batches {way}", f"{len(sample) / took:,.1f} questions/s"
    their_f1 = summarize([texts[e.id] for e in sample], sample)["f1"]
    yield (
        f"F1 on those {len(sample):,} dev questions",
        f"DistilBERT {their_f1:.1f}, ours {_f1(reader, sample):.1f}",
    )
