"""Skimming beside the usual way, and what `builtin:fast` does alone.

The peer is a hub model in int8 on ONNX Runtime, unpadded, with one question to a core: that is,
its ONNX export without `--skim`. Skimming's settings were chosen on dev's even-numbered articles,
so it is measured on the others.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks.documents import articles_as_folder, load_reader, own_cache
from benchmarks.harness import CLI, Bench, Rows, call
from qa_lightning import Documents, Reader
from qa_lightning.data.casual import without_question_mark
from qa_lightning.data.examples import Example
from qa_lightning.models.export import export_reader
from qa_lightning.spans.confidence import RIGHT_FROM_F1
from qa_lightning.spans.official import score_answers

ROBERTA, TINY = "deepset/roberta-base-squad2", "deepset/tinyroberta-squad2"
DISTILBERT = "distilbert/distilbert-base-cased-distilled-squad"
_EVERY, _EVERY_FROM_FOLDER = 5, 10
_FAST_ABOVE = 0.8


@cache
def _int8(name: str, scratch: Path) -> Reader:
    export_reader(f"hf:{name}", folder := scratch / name.replace("/", "-"), onnx=True)
    return Reader.load(folder)


def _halves(bench: Bench) -> tuple[list[Example], list[Example]]:
    """The questions of dev's even-numbered articles, and those of the others."""
    articles = [list(own) for _, own in itertools.groupby(bench.data.dev.examples, _title)]
    return sum(articles[::2], []), sum(articles[1::2], [])  # noqa: RUF017


def _title(example: Example) -> str:
    return example.document


def _pairs(examples: Sequence[Example]) -> list[tuple[str, str]]:
    return [(example.question, example.passage) for example in examples]


def _f1(answers: list, examples: Sequence[Example]) -> np.ndarray:
    return score_answers([own[0].text if own else "" for own in answers], examples)[:, 1]


def _race(
    bench: Bench, examples: list[Example], asked: list, ways: dict[str, Callable[..., list]]
) -> Rows:
    """Each way's rate and F1, with every question answered. The first way is the peer."""
    rates = []
    for name, answer in ways.items():
        answer(asked[:4])
        began = bench.now()
        answers = answer(asked, always_answer=True)
        rates.append(len(asked) / (bench.now() - began))
        yield (
            f"{len(asked):,} questions, {name}",
            f"{rates[-1]:,.1f} questions/s ({rates[-1] / rates[0]:.1f}x), "
            f"F1 {_f1(answers, examples).mean():.1f}",
        )


def given_the_passage(bench: Bench) -> Rows:
    examples = _halves(bench)[1][::_EVERY]
    for peer, ours in ((ROBERTA, ROBERTA), (DISTILBERT, TINY)):
        answer = _int8(ours, bench.scratch).answer_many
        ways: dict[str, Callable[..., list]] = {
            peer: _int8(peer, bench.scratch).answer_many,
            f"{ours}, skimming": partial(answer, skim=True),
            f"the same, --fast-above {_FAST_ABOVE}": partial(answer, fast_above=_FAST_ABOVE),
            "builtin:fast": Reader.load("builtin:fast").answer_many,
        }
        yield from _race(bench, examples, _pairs(examples), ways)


def int8_against_source(bench: Bench) -> Rows:
    examples = _halves(bench)[1][::_EVERY]
    ways: dict[str, Callable[..., list]] = {
        f"{ROBERTA} in float32": Reader.load(f"hf:{ROBERTA}", precision="32-true").answer_many,
        "its int8 export": _int8(ROBERTA, bench.scratch).answer_many,
    }
    yield from _race(bench, examples, _pairs(examples), ways)


def from_a_folder(bench: Bench) -> Rows:
    (even, odd), strong = _halves(bench), _int8(ROBERTA, bench.scratch)
    examples, fast = odd[::_EVERY_FROM_FOLDER], Reader.load("builtin:fast")
    questions = [example.question for example in examples]
    with own_cache(bench):
        whole = Documents.open(folder := articles_as_folder(bench, even + odd))
        ways: dict[str, Callable[..., list]] = {
            # Asking for two answers makes it read all five passages, as the usual way does.
            f"from the folder, {ROBERTA}": partial(whole.answer_many, strong, top_k=2, skim=False),
            "the same, skimming": partial(whole.answer_many, strong),
            "builtin:fast": partial(whole.answer_many, fast),
        }
        yield from _race(bench, examples, questions, ways)
        lacking = Documents.open(articles_as_folder(bench, even))
        for name, reader in ((f"{ROBERTA}, skimming", strong), ("builtin:fast", fast)):
            there, missing = (
                np.mean(list(map(bool, documents.answer_many(reader, questions))))
                for documents in (whole, lacking)
            )
            yield name, f"answers {there:.0%}; without their articles, {1 - missing:.0%} not found"
        ask = partial(call, *CLI, "ask", "builtin:fast", questions[0], "--passage", folder)
        yield "`ask builtin:fast`, the whole command", f"{bench.seconds(ask, 7):.2f} s"


def robustness(bench: Bench) -> Rows:
    """On all of dev."""
    reader, dev = load_reader(bench), list(bench.data.dev.examples)
    answers = reader.answer_many(_pairs(dev), always_answer=True)
    f1, scores = _f1(answers, dev), np.array([own[0].score if own else 0 for own in answers])
    casual = [(without_question_mark(e.question).lower(), e.passage) for e in dev]
    casual_f1 = _f1(reader.answer_many(casual, always_answer=True), dev).mean()
    yield "F1; in lower case, with no question mark", f"{f1.mean():.1f}; {casual_f1:.1f}"
    first_only = _f1(answers, [e._replace(references=e.references[:1]) for e in dev])
    for name, own in (("any reference", f1), ("the first reference", first_only)):
        gaps = np.bincount((10 * scores).astype(int).clip(max=9), scores - (own >= RIGHT_FROM_F1))
        yield f"Calibration error in ten bins, by {name}", f"{np.abs(gaps).sum() / len(dev):.3f}"
    articles = {t: list({e.passage: 0 for e in own}) for t, own in itertools.groupby(dev, _title)}
    random = np.random.default_rng(0)
    elsewhere = [
        (e.question, str(random.choice([p for p in articles[e.document] if p != e.passage])))
        for e in dev
    ]
    right, wrong = (
        np.mean(list(map(bool, reader.answer_many(p)))) for p in (_pairs(dev), elsewhere)
    )
    yield "Answered; declined on another paragraph of the article", f"{right:.0%}; {1 - wrong:.0%}"
