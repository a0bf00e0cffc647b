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

    @classmethod
    def fit(
        cls, span: np.ndarray, presence: np.ndarray, f1: np.ndarray, unanswerable: np.ndarray
    ) -> "Calibration":
        """`f1` is each question's, if it is answered. The threshold gives the best mean F1."""
        from scipy.optimize import minimize

        features, right = _features(span, presence), f1 >= RIGHT_FROM_F1

        def loss(weights: np.ndarray) -> float:
            log_odds = features @ weights
            prior = 0.1 * weights @ weights  # keeps the weights finite if no answer is wrong
            return (np.logaddexp(0, log_odds) - right * log_odds).sum() + prior

        # A higher span or presence probability never lowers the score, so answers keep their order.
        bounds = [(1e-3, None), (0, None), (None, None)]
        weights = minimize(loss, np.ones(3), bounds=bounds).x
        probabilities = _sigmoid(features @ weights)
        order = np.argsort(probabilities)
        gain_by_declining = np.cumsum(np.append(0, (100 * unanswerable - f1)[order]))
        edges = np.concatenate([[0], probabilities[order], [1]])
        declined = int(gain_by_declining.argmax())
        return cls(weights.tolist(), float(edges[declined : declined + 2].mean()) * bool(declined))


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
    return scores, scores < calibration.threshold
