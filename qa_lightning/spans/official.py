"""SQuAD's exact match (EM) and F1 for one answer, and their means over a set of examples.

A set with any unanswerable question is scored by the rules of SQuAD v2.0, and any other by those of
v1.1. v2.0 differs in three ways: an unanswerable question's reference is the empty text, references
that normalise to nothing are dropped, and two empty texts have an F1 of 100.
"""

import functools
import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import QUESTION_TYPES, Example, question_type
from qa_lightning.data.layout import option
from qa_lightning.errors import UserError

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")
_NOT_FOUND = "whose answer is not in its passage"


@functools.lru_cache(maxsize=1 << 16)
def normalize(text: str) -> tuple[str, ...]:
    return tuple(_ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split())


def _f1(prediction: tuple[str, ...], reference: tuple[str, ...]) -> float:
    if set(prediction).isdisjoint(reference):
        return 0.0
    if prediction == reference:
        return 1.0
    common = (Counter(prediction) & Counter(reference)).total()
    return 2 * common / (len(prediction) + len(reference))


def score_answer(
    prediction: str | None, references: Sequence[str], v2: bool = False
) -> tuple[float, float]:
    """EM and F1 in percent, against the best reference. A missing prediction (None) scores zero.

    No references means unanswerable, which v1.1 can't score. An empty prediction is "no answer".
    """
    if not (references or v2):
        return np.nan, np.nan
    if prediction is None:
        return 0.0, 0.0
    words, targets = normalize(prediction), set(map(normalize, references))
    if v2 and not (targets := targets - {()}):
        return (0.0, 0.0) if words else (100.0, 100.0)
    return 100.0 * (words in targets), 100 * max(_f1(words, target) for target in targets)


def needs_v2(examples: Sequence[Example]) -> bool:
    return any(example.unanswerable for example in examples)


def score_answers(
    predictions: Sequence[str | None],
    examples: Sequence[Example],
    references: int | None = None,
    *,
    v2: bool | None = None,
) -> np.ndarray:
    """EM and F1 as (questions, 2), against the first `references` of each; NaN if not labelled.

    Give `v2` to score a part of a set by the rules of the whole.
    """
    v2 = needs_v2(examples) if v2 is None else v2
    scores = [
        score_answer(text, example.references[:references], v2 and example.labelled)
        for text, example in zip(predictions, examples, strict=True)
    ]
    return np.array(scores).reshape(-1, 2)


def summarize(predictions: Sequence[str | None], examples: Sequence[Example]) -> dict[str, Any]:
    """The official scores of the labelled questions, as a whole and in parts.

    `questions` counts those scored. Among them are the `unanswerable` ones, those whose answer is
    `not_found` in its passage, and those whose prediction is `missing`. `has_answer` and
    `no_answer` are v2.0's two parts; a part with no questions is None.
    """
    scores = score_answers(predictions, examples)
    scored = ~np.isnan(scores[:, 0])
    unanswerable = np.array([example.unanswerable for example in examples], bool)
    types = np.array([question_type(example.question) for example in examples])

    def means(chosen: np.ndarray) -> dict[str, Any]:
        em, f1 = chosen.mean(0).tolist()
        return {"em": em, "f1": f1}

    def part(members: np.ndarray) -> dict[str, Any] | None:
        chosen = scores[scored & members]
        return {**means(chosen), "questions": len(chosen)} if len(chosen) else None

    return {
        **means(scores[scored]),
        "version": "2.0" if needs_v2(examples) else "1.1",
        "questions": int(scored.sum()),
        "unanswerable": int(unanswerable.sum()),
        "not_labelled": int((~scored).sum()),
        "not_found": sum(example.not_found for example in examples),
        "missing": int((scored & np.array([text is None for text in predictions], bool)).sum()),
        "has_answer": part(~unanswerable),
        "no_answer": part(unanswerable),
        "first_reference": means(score_answers(predictions, examples, references=1)[scored]),
        "by_type": {name: group for name in QUESTION_TYPES if (group := part(types == name))},
    }


def describe(scores: dict[str, Any]) -> Iterator[str]:
    """`summarize`'s result in words. Scores stored in run format 1 lack some of its keys."""
    v2 = scores.get("version") == "2.0"
    details = [f"{scores['questions']:,} questions"]
    if not_found := scores.get("not_found"):
        details.append(f"{not_found:,} {_NOT_FOUND}")
    if v2:
        details.append("by SQuAD v2.0's rules")
    if "decode" in scores:
        details.append(f"decoded by {scores['decode']}")
    yield f"EM {scores['em']:.2f}  F1 {scores['f1']:.2f}  ({', '.join(details)})"
    if scores.get("chosen_on_dev"):
        yield "These weights were chosen on dev, so their scores on that set are optimistic."
    if scores["missing"]:
        yield f"{scores['missing']:,} questions have no prediction, and score zero."
    if not_labelled := scores.get("not_labelled", scores["unanswerable"]):
        yield f"{not_labelled:,} more questions are not labelled, and are not scored."
    parts = {"answerable": scores["has_answer"], "unanswerable": scores["no_answer"]} if v2 else {}
    groups = {name: group for name, group in {**parts, **scores["by_type"]}.items() if group}
    width = max([6, *map(len, groups)])
    for name, group in groups.items():
        figures = f"EM {group['em']:6.2f}  F1 {group['f1']:6.2f}"
        yield f"  {name:<{width}} {figures}  ({group['questions']:,})"


def require_answers(examples: list[Example], path: Path) -> list[Example]:
    if not any(example.labelled for example in examples):
        raise UserError(
            f"{path} has no answers to score against; if they are under another name, give it with "
            f"{option('columns.answer', 'NAME')}."
        )
    return examples


def best_reachable(encoded: Encoded) -> str:
    """The scores of a reader that always points at the tokens that it would be trained on."""
    if not any(example.labelled for example in encoded.examples):
        return "best reachable score: none, as there are no answers"
    scores = summarize(encoded.texts(encoded.gold), encoded.examples)
    lost = f" ({scores['not_found']:,} {_NOT_FOUND})" if scores["not_found"] else ""
    return f"best reachable score: EM {scores['em']:.2f}, F1 {scores['f1']:.2f}{lost}"
