"""An answer, in Python and as a line of `predict`'s output."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class Answer:
    text: str
    """Always `passage[start:end]`."""
    start: int
    end: int
    score: float
    """From a calibrated reader, the probability that the answer is right. From one that always
    answers, the start's probability times the end's."""


def prediction_line(name: str, answers: list[Answer], with_others: bool, note: str | None) -> str:
    """No answer is an empty slice with a score of zero."""
    best, *others = (
        {"answer": a.text, "start": a.start, "end": a.end, "score": a.score}
        for a in answers or [Answer("", 0, 0, 0.0)]
    )
    more = ({"others": others} if with_others else {}) | ({"note": note} if note else {})
    return json.dumps({"id": name, **best, **more}) + "\n"
