"""How sure a reader that can decline is of an answer, and whether it gives it.

Two numbers go in: the span's log-probability among its passage's spans, and the log-odds that the
passage holds an answer at all. A calibration is a logistic regression on the two, fitted on
questions that the reader was not trained on.
"""

from dataclasses import dataclass

import numpy as np

RIGHT_FROM_F1 = 50  # an answer counts as right from this F1 against a reference


def _sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))


def _features(span: np.ndarray, presence: np.ndarray) -> np.ndarray:
    return np.stack([span.clip(-15), -np.logaddexp(0, -presence).clip(max=30), span**0], -1)


@dataclass(frozen=True)
class Calibration:
    weights: list[float]
    """For the span's log-probability, that of an answer being present, and a constant."""
    threshold: float
    """The reader declines below this probability."""
    lead: float | None = None
    """It also declines where the span's log-odds against "no answer" are below this."""

    @classmethod
    def fit(
        cls,
        span: np.ndarray,
        presence: np.ndarray,
        f1: np.ndarray,
        unanswerable: np.ndarray,
        expected_share: float | None = None,
    ) -> "Calibration":
        """`f1` is each question's, if it is answered. It declines by score or by lead, whichever
        gives the better mean F1. A score counts a doubt about the span as it does a doubt that
        there is an answer, though declining gains only from the second.

        Questions are weighted so that the unanswerable ones have `expected_share` of the whole.
        """
        from scipy.optimize import minimize

        features, right = _features(span, presence), f1 >= RIGHT_FROM_F1
        counts, share = np.ones(len(f1)), unanswerable.mean()
        if expected_share is not None and 0 < share < 1:
            counts = np.where(
                unanswerable, expected_share / share, (1 - expected_share) / (1 - share)
            )

        def loss(weights: np.ndarray) -> float:
            log_odds = features @ weights
            prior = 0.1 * weights @ weights  # keeps the weights finite if no answer is wrong
            return counts @ (np.logaddexp(0, log_odds) - right * log_odds) + prior

        # A higher span or presence probability never lowers the score, so answers keep their order.
        bounds = [(1e-3, None), (0, None), (None, None)]
        weights = minimize(loss, np.ones(3), bounds=bounds).x
        gains = counts * (100 * unanswerable - f1)
        threshold, by_score = _best_cut(_sigmoid(features @ weights), gains)
        lead, by_lead = _best_cut(span + presence, gains)
        if by_lead > by_score:
            return cls(weights.tolist(), 0.0, lead)
        return cls(weights.tolist(), threshold if by_score else 0.0)


def _best_cut(values: np.ndarray, gains: np.ndarray) -> tuple[float, float]:
    """The value below which the `gains` have their largest sum, and that sum."""
    order = np.argsort(values)
    sums, edges = np.cumsum(np.append(0, gains[order])), np.pad(values[order], 1, "edge")
    count = int(sums.argmax())
    return float(edges[count : count + 2].mean()), float(sums[count])


def judge(
    span: np.ndarray, presence: np.ndarray, calibration: Calibration | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each answer's score, and whether to decline it.

    Without a calibration, the score is the model's own probability, and it declines where "no
    answer" outscores the span, as SQuAD 2.0's published models do.
    """
    if calibration is None:
        return np.exp(span) * _sigmoid(presence), span + presence < 0
    scores = _sigmoid(_features(span, presence) @ calibration.weights)
    lead = -np.inf if calibration.lead is None else calibration.lead
    return scores, (scores < calibration.threshold) | (span + presence < lead)
