"""How sure a difference in F1 is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from qa_lightning.report.system import System

CONFIDENCE = 0.95
RESAMPLES = 5000
MIN_DOCUMENTS = 5


class Difference(NamedTuple):
    mean: float
    low: float
    """NaN, as is `high`, where there are too few documents to resample."""
    high: float

    def __str__(self) -> str:
        interval = "" if np.isnan(self.low) else f" [{self.low:+.1f}, {self.high:+.1f}]"
        return f"{self.mean:+.1f}{interval}"


def paired_bootstrap(differences: np.ndarray, documents: np.ndarray) -> Difference:
    """The mean of per-question differences, resampling whole documents.

    Questions about one article rise and fall together, so resampling them singly would give an
    interval that is too narrow.
    """
    _, groups = np.unique(documents, return_inverse=True)
    sums, counts = np.bincount(groups, differences), np.bincount(groups)
    mean = float(differences.mean())
    if len(sums) < MIN_DOCUMENTS:
        return Difference(mean, np.nan, np.nan)
    if np.ptp(sums / counts) == 0:
        return Difference(mean, mean, mean)
    low, high = stats.bootstrap(
        (sums, counts),
        lambda sums, counts, axis: sums.sum(axis) / counts.sum(axis),
        paired=True,
        n_resamples=RESAMPLES,
        batch=500,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Difference(mean, float(low), float(high))


def compare(system: System, other: System, rule: str = "", other_rule: str = "") -> Difference:
    """`system` minus `other`, each under its own rule unless one is named."""
    differences = system.question_f1(rule) - other.question_f1(other_rule)
    return paired_bootstrap(differences, system.column("document"))


def seed_margin(scores: Sequence[np.ndarray], seeds: tuple[int, int]) -> float | None:
    """The difference that seeds alone could make between means of `seeds` runs; None if unknown.

    `scores` holds each configuration's F1 by seed. Their variances are pooled, and Student's t
    widens the margin when that rests on few runs.
    """
    freedom = sum(len(f1) - 1 for f1 in scores if len(f1))
    if not freedom:
        return None
    variance = sum(f1.var() * len(f1) for f1 in scores if len(f1)) / freedom
    error = np.sqrt(variance * sum(1 / count for count in seeds))
    return float(stats.t.ppf((1 + CONFIDENCE) / 2, freedom) * error)
