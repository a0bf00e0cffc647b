"""The page for error analysis: scores by kind of question, kinds of mistake, and every answer."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qa_lightning.data.examples import question_type
from qa_lightning.report.breakdowns import Grouping, groupings
from qa_lightning.report.comparison.arguments import Dataset
from qa_lightning.report.comparison.mistakes import Outcome, judge
from qa_lightning.report.comparison.result import Result
from qa_lightning.report.publish import TEMPLATES, render
from qa_lightning.report.table import Section

_OUTCOMES = {outcome: number for number, outcome in enumerate(Outcome)}
_QUARTERS = ("first quarter", "second quarter", "third quarter", "last quarter")


def _groupings(dataset: Dataset) -> list[Grouping]:
    """An answer's length and place are those of the first reference."""
    examples = dataset.examples
    words = {passage: len(passage.split()) for passage in {e.passage for e in examples}}
    quarters = np.array([4 * e.spans[0][0] // len(e.passage) if e.spans else -1 for e in examples])
    by_place = {name: quarters == number for number, name in enumerate(_QUARTERS)}
    common = groupings(
        [question_type(example.question) for example in examples],
        np.array([len(e.references[0].split()) if e.references else 0 for e in examples]),
        np.array([words[example.passage] for example in examples]),
        np.array([example.unanswerable for example in examples]),
        "words",
    )
    return [*common, Grouping.of("Answer's place in the passage", by_place)]


def _answers(result: Result) -> list[list[Any]]:
    """For each question: the outcome's number, F1, the span, and the text unless it is that."""
    rows = []
    columns = result.predictions, result.em[0].tolist(), result.f1[0].tolist()
    for example, prediction, em, f1 in zip(result.dataset.examples, *columns, strict=True):
        outcome, span = judge(example, prediction, em > 0)
        text = prediction.text if prediction else ""
        is_slice = span and example.passage[span[0] : span[1]] == text
        rows.append([_OUTCOMES[outcome], round(f1), span, *([] if is_slice else [text])])
    return rows


def _test_set(dataset: Dataset, results: Sequence[Result]) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the page's tables show of it, and what the page's script needs."""
    parts = _groupings(dataset)
    passages: dict[str, int] = {}
    answers = {result.contender.label: _answers(result) for result in results}
    counts = np.array(
        [np.bincount([row[0] for row in rows], minlength=len(Outcome)) for rows in answers.values()]
    )
    occurs = counts.sum(0) > 0
    shares = 100 * counts[:, occurs] / len(dataset.examples)
    shown = {
        "name": dataset.name,
        "groupings": parts,
        "f1": {result.contender.label: result.f1 for result in results},
        "outcomes": [outcome.value for outcome in Outcome if occurs[_OUTCOMES[outcome]]],
        "shares": dict(zip(answers, shares.tolist(), strict=True)),
    }
    questions = [
        [e.id, e.question, passages.setdefault(e.passage, len(passages))]
        + [list(dict.fromkeys(column)) for column in (e.references, e.spans)]
        for e in dataset.examples
    ]
    data = {
        "questions": questions,
        "passages": list(passages),
        "groupings": [[part.title, part.names, part.members.tolist()] for part in parts],
        "systems": list(answers),
        "answers": list(answers.values()),
    }
    return shown, data


def page(
    name: str, results: Sequence[Result], sections: Sequence[Section], charts: Mapping[str, str]
) -> str:
    """`charts` maps each figure's description to its data URL."""
    datasets = dict.fromkeys(result.dataset for result in results)
    parts = [_test_set(d, [result for result in results if result.dataset is d]) for d in datasets]
    script = (TEMPLATES / "explorer.js").read_text("utf-8")
    return render(
        "comparison.html.jinja",
        name=name,
        sections=sections,
        charts=charts,
        test_sets=[shown for shown, _ in parts],
        data={"outcomes": [o.value for o in Outcome], "testSets": [data for _, data in parts]},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
