"""SQuAD v1.1's exact match and F1 for one answer, and their means over a set of examples."""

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
from qa_lightning.errors import UserError

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


@functools.lru_cache(maxsize=1 << 16)
def normalize(text: str) -> tuple[str, ...]:
    return tuple(_ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split())


def _f1(prediction: tuple[str, ...], reference: tuple[str, ...]) -> float:
    if prediction == reference:
        return float(bool(prediction))  # v1.1 gives no F1 where both sides are empty
    if set(prediction).isdisjoint(reference):
        return 0.0
    common = (Counter(prediction) & Counter(reference)).total()
    return 2 * common / (len(prediction) + len(reference))


def score_answer(prediction: str | None, references: Sequence[str]) -> tuple[float, float]:
    """EM and F1 in percent, against the best reference. A missing prediction scores zero."""
    if not references:
        return np.nan, np.nan
    if prediction is None:
        return 0.0, 0.0
    words, targets = normalize(prediction), set(map(normalize, references))
    return 100.0 * (words in targets), 100 * max(_f1(words, target) for target in targets)


def score_answers(
    predictions: Sequence[str | None], examples: Sequence[Example], references: int | None = None
) -> np.ndarray:
    """(questions, 2), against the first `references` of each; NaN where there is none."""
    pairs = zip(predictions, examples, strict=True)
    scores = [score_answer(text, example.references[:references]) for text, example in pairs]
    return np.array(scores).reshape(-1, 2)


def summarize(predictions: Sequence[str | None], examples: Sequence[Example]) -> dict[str, Any]:
    """Official scores of the answerable questions; the same by first reference and by type."""

    def means(scores: np.ndarray) -> dict[str, Any]:
        em, f1 = scores.mean(0).tolist()
        return {"em": em, "f1": f1}

    scores = score_answers(predictions, examples)
    scored = ~np.isnan(scores[:, 0])
    types = np.array([question_type(example.question) for example in examples])
    groups = {name: scores[scored & (types == name)] for name in QUESTION_TYPES}
    return {
        **means(scores[scored]),
        "questions": int(scored.sum()),
        "unanswerable": int((~scored).sum()),
        "missing": int((scored & np.array([text is None for text in predictions])).sum()),
        "first_reference": means(score_answers(predictions, examples, references=1)[scored]),
        "by_type": {k: {**means(v), "questions": len(v)} for k, v in groups.items() if len(v)},
    }


def describe(scores: dict[str, Any]) -> Iterator[str]:
    rule = f", decoded by {scores['decode']}" if "decode" in scores else ""
    yield f"EM {scores['em']:.2f}  F1 {scores['f1']:.2f}  ({scores['questions']:,} questions{rule})"
    if scores.get("chosen_on_dev"):
        yield "These weights were chosen on dev, so their scores on that set are optimistic."
    if scores["missing"]:
        yield f"{scores['missing']:,} questions have no prediction, and score zero."
    if scores["unanswerable"]:
        yield f"{scores['unanswerable']:,} more questions are unanswerable, and are not scored."
    for name, group in scores["by_type"].items():
        yield f"  {name:<6} EM {group['em']:6.2f}  F1 {group['f1']:6.2f}  ({group['questions']:,})"


def require_answers(examples: list[Example], path: Path) -> list[Example]:
    if not any(example.references for example in examples):
        raise UserError(f"{path} has no answers to score against.")
    return examples


def best_reachable(encoded: Encoded) -> str:
    """The scores of a reader that always points at the tokens that it would be trained on."""
    if not any(example.references for example in encoded.examples):
        return "best reachable score: none, as there are no answers"
    scores = summarize(encoded.texts(encoded.gold), encoded.examples)
    return f"best reachable score: EM {scores['em']:.2f}, F1 {scores['f1']:.2f}"
