"""The records of scores.json: one for each system on each test set that it answers."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, RootModel

from qa_lightning.report.comparison.result import Result
from qa_lightning.report.statistics import (
    CONFIDENCE,
    Difference,
    Sample,
    holm,
    paired_difference,
    same_weights_difference,
)


class Change(BaseModel):
    """An F1, and its difference from another, with a 95% interval. None is "not known"."""

    f1: float
    delta: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def difference(self) -> Difference | None:
        low, high = (math.nan if end is None else end for end in (self.low, self.high))
        return None if self.delta is None else Difference(self.delta, low, high)

    def set_difference(self, difference: Difference) -> None:
        self.delta, self.low, self.high = (_known(value) for value in difference[:3])


class _Cell(BaseModel):
    system: str
    test_set: str
    em: float


class Score(Change, _Cell):
    """docs/reports.md explains each field."""

    baseline: str
    p: float | None = None
    p_holm: float | None = None
    significant: bool = False
    covers_seeds: bool = False
    seeds: int
    em_sd: float | None
    f1_sd: float | None
    version: str
    questions: int
    documents: int
    unit: str
    missing: int
    not_found: int
    not_labelled: int
    seen: int | None
    questions_per_second: float | None = None
    timed_questions: int | None = None
    hardware: str | None = None
    perturbed: dict[str, Change] = {}
    caveats: list[str] = []

    @property
    def marks(self) -> str:
        return "†" * bool(self.seen) + "‡" * bool(self.missing)


ScoresFile = RootModel[list[Score]]


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def _spread(scores: np.ndarray) -> float | None:
    return float(scores.mean(1).std(ddof=1)) if len(scores) > 1 else None


def _sample(result: Result, results: Sequence[Result]) -> Sample:
    """A run with one seed borrows the variance of its sweep's other settings, as in `report`."""
    relatives = result.contender.system.relatives if result.contender.system else []
    on_same_set = (other for other in results if other.dataset is result.dataset)
    return Sample(result.f1, [r.f1 for r in on_same_set if r.contender.system in relatives])


def _alone(result: Result, baseline: str) -> Score:
    dataset = result.dataset
    score = Score(
        system=result.contender.label,
        test_set=dataset.name,
        em=result.em.mean(),
        f1=result.f1.mean(),
        baseline=baseline,
        seeds=len(result.f1),
        em_sd=_spread(result.em),
        f1_sd=_spread(result.f1),
        version="2.0" if dataset.v2 else "1.1",
        questions=len(dataset.examples),
        documents=int(dataset.documents.max()) + 1,
        unit=dataset.unit,
        missing=result.missing,
        not_found=sum(example.not_found for example in dataset.examples),
        not_labelled=dataset.not_labelled,
        seen=result.seen,
        caveats=result.caveats,
        **(result.speed._asdict() if result.speed else {}),
    )
    for name, f1 in result.perturbed.items():
        change = score.perturbed[name] = Change(f1=f1.mean())
        change.set_difference(same_weights_difference(f1, result.f1, dataset.documents))
    return score


def scores_of(results: Sequence[Result], baseline: str) -> list[Score]:
    """In the order of `results`."""
    scores = [_alone(result, baseline) for result in results]
    bases = {result.dataset: result for result in results if result.contender.label == baseline}
    for score, result in zip(scores, results, strict=True):
        if (base := bases.get(result.dataset)) is result:
            score.set_difference(Difference(0.0, 0.0, 0.0))
        elif base:
            samples = _sample(result, results), _sample(base, results)
            difference = paired_difference(*samples, result.dataset.documents)
            score.set_difference(difference)
            score.p, score.covers_seeds = _known(difference.p), difference.covers_seeds
    tested = [(score, score.p) for score in scores if score.p is not None]
    for (score, _), adjusted in zip(tested, holm([p for _, p in tested]).tolist(), strict=True):
        score.p_holm, score.significant = adjusted, adjusted < 1 - CONFIDENCE
    return scores
