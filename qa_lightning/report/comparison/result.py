"""One contender's answers on one test set, and their scores question by question."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from qa_lightning.data.files import Prediction
from qa_lightning.report.comparison.arguments import Contender, Dataset
from qa_lightning.spans.official import score_answers

Predictions = Sequence[Prediction | None]
"""One for each question of a test set; None where a file has none."""


class Speed(NamedTuple):
    questions_per_second: float
    timed_questions: int
    hardware: str


@dataclass(eq=False)
class Result:
    contender: Contender
    dataset: Dataset
    predictions: Predictions
    """The first seed's."""
    em: np.ndarray
    f1: np.ndarray
    """(seeds, questions), as is `em`."""
    missing: int
    """Questions with no prediction, for the seed that lacks the most."""
    seen: int | None = None
    """Questions on passages that it was trained on; None if that is unknown."""
    speed: Speed | None = None
    perturbed: dict[str, np.ndarray] = field(default_factory=dict)
    """Like `f1`, for each way of changing the questions."""
    caveats: list[str] = field(default_factory=list)
    """Each ends a sentence that begins with the contender's label."""

    @classmethod
    def of(cls, contender: Contender, dataset: Dataset, seeds: Sequence[Predictions]) -> "Result":
        em, f1 = np.stack([em_and_f1(own, dataset).T for own in seeds], 1)
        return cls(contender, dataset, seeds[0], em, f1, max(own.count(None) for own in seeds))


def em_and_f1(predictions: Predictions, dataset: Dataset) -> np.ndarray:
    """(questions, 2)."""
    texts = [None if prediction is None else prediction.text for prediction in predictions]
    return score_answers(texts, dataset.examples, v2=dataset.v2)
