"""How sure a difference between two systems is.

Both systems answer the same questions, so the difference is taken question by question. Its mean
is uncertain for two reasons, whose variances add:

- Other documents would have given another mean. Questions about one document rise and fall
  together, so the unit is the document. The variance is the cluster-robust one, with the
  small-sample correction and degrees of freedom of Bell and McCaffrey (2002). A bootstrap over
  documents is simpler, but with five documents its "95%" interval covers little over 80%.
- Other seeds would have trained other weights. This is the variance between the seeds' means, less
  the part that comes from their luck on single documents, which the first variance already holds.

Student's t turns the sum into an interval, with Satterthwaite's degrees of freedom.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

CONFIDENCE = 0.95


class Sample(NamedTuple):
    """One system's scores on a test set."""

    scores: np.ndarray
    """(seeds, questions), in percent."""
    relatives: Sequence[np.ndarray] = ()
    """The same for other settings of its model. With one seed, it borrows their seeds' variance."""


class Difference(NamedTuple):
    mean: float
    low: float
    """NaN, as are `high` and `p`, where all the questions are about one document."""
    high: float
    p: float = np.nan
    """The two-sided p-value for "no difference"."""
    covers_seeds: bool = False

    def __str__(self) -> str:
        interval = "" if np.isnan(self.low) else f" [{self.low:+.1f}, {self.high:+.1f}]"
        return f"{self.mean:+.1f}{interval}"


class _Variance(NamedTuple):
    value: float
    freedom: float


def paired_difference(first: Sample, second: Sample, documents: np.ndarray) -> Difference:
    """The mean of `first` minus that of `second`. `documents` names each question's document."""
    differences = first.scores.mean(0) - second.scores.mean(0)
    mean = float(differences.mean())
    groups = np.unique(documents, return_inverse=True)[1]
    if groups.max() == 0:
        return Difference(mean, np.nan, np.nan)
    # Systems that happen to agree on a small set may still differ on the next question.
    one_question = (100 / len(differences)) ** 2
    of_documents = _Variance(
        max(_document_variance(differences, groups), one_question), _document_freedom(groups)
    )
    of_seeds = _seed_variances((first, second), groups)
    error = np.sqrt(of_documents.value + sum(part.value for part in of_seeds))
    # A few seeds often agree by chance, which would earn degrees of freedom that they don't have.
    # So these are also worked out at the upper quartile of what each variance may really be.
    at_most = [_Variance(v * n / special.chdtri(n, 0.75), n) for v, n in of_seeds]
    freedom = min(_satterthwaite([of_documents, *parts]) for parts in (of_seeds, at_most))
    margin = float(special.stdtrit(freedom, (1 + CONFIDENCE) / 2) * error)
    p = float(2 * special.stdtr(freedom, -abs(mean) / error))
    low, high = max(mean - margin, -100.0), min(mean + margin, 100.0)
    return Difference(mean, low, high, p, covers_seeds=bool(of_seeds))


def same_weights_difference(
    first: np.ndarray, second: np.ndarray, documents: np.ndarray
) -> Difference:
    """The same where each seed's weights give both sides, as under two decoding rules."""
    return paired_difference(Sample(first - second), Sample(np.zeros_like(first[:1])), documents)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """P-values adjusted so that the chance of any false finding among them all is that stated."""
    p = np.array(p_values, float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def _document_variance(values: np.ndarray, groups: np.ndarray) -> float:
    """The variance of the mean of `values`, over the choice of documents."""
    shares = np.bincount(groups) / len(values)
    residuals = np.bincount(groups, values - values.mean()) / len(values)
    return float((residuals**2 / (1 - shares)).sum())


def _document_freedom(groups: np.ndarray) -> float:
    """One less than the number of documents if they are equal in size, and fewer if not."""
    shares = np.bincount(groups) / len(groups)
    weights = shares**2 / (1 - shares)
    return float(1 / ((shares**2).sum() + weights.sum() ** 2 - (weights**2).sum()))


def _seed_variances(samples: Sequence[Sample], groups: np.ndarray) -> list[_Variance]:
    """One term for each set of seeds that is used, even if both sides use it."""
    terms: dict[int, _Variance] = {}
    for sample in samples:
        seeds = len(sample.scores)
        sources = [sample.scores] if seeds > 1 else [s for s in sample.relatives if len(s) > 1]
        pooled_freedom = sum(len(source) - 1 for source in sources)
        for source in sources:
            freedom = len(source) - 1
            luck = sum(_document_variance(row, groups) for row in source - source.mean(0)) / freedom
            between = max(0.0, source.mean(1).var(ddof=1) - luck)
            so_far = terms[id(source)].value if id(source) in terms else 0.0
            share = freedom / pooled_freedom / seeds
            terms[id(source)] = _Variance(so_far + between * share, freedom)
    return list(terms.values())


def _satterthwaite(parts: Sequence[_Variance]) -> float:
    return sum(part.value for part in parts) ** 2 / sum(v**2 / freedom for v, freedom in parts)
