import math

import pytest
import torch

from qa_lightning.spans.losses import length_loss, span_loss
from qa_lightning.spans.scores import SpanScores

# Two guesses over two tokens and padding. Both ends give token 0 a probability of 1/2, then 3/4.
SIDE = torch.tensor([[[0.0, 0.0, -math.inf], [math.log(3), 0.0, -math.inf]]])
SCORES, GOLD, WHOLE = SpanScores(SIDE, SIDE), torch.tensor([[0, 0]]), torch.tensor([False])
FIRST, SECOND = 2 * math.log(2), 2 * math.log(4 / 3)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cumulative", FIRST + SECOND),
        ("last", SECOND),
        ("weighted", FIRST * 2 / 3 + SECOND * 4 / 3),
        # The one real negative is always drawn, and neither the gold token nor padding ever is.
        ("negative_sampling", 2 * (3 * math.log(2) + math.log(4 / 3))),
    ],
)
def test_by_hand(name, expected):
    objective, last = span_loss(name, SCORES, GOLD, WHOLE)
    assert (objective.item(), last.item()) == pytest.approx((expected, SECOND))


def test_the_cross_entropy_losses_agree_for_one_guess():
    once = SpanScores(SIDE[:, 1:], SIDE[:, 1:])
    for name in ("cumulative", "last", "weighted"):
        assert span_loss(name, once, GOLD, WHOLE)[0].item() == pytest.approx(SECOND)


def test_negative_sampling_draws_k_positions():
    scores = torch.zeros(1, 1, 50, requires_grad=True)
    span_loss("negative_sampling", SpanScores(scores, scores.detach()), GOLD, WHOLE, 5)[
        0
    ].backward()
    assert scores.grad[0, 0, 0] < 0 and (scores.grad > 0).sum() == 5


@pytest.mark.parametrize(("gold", "probability"), [(0, 3 / 5), (-1, 1 / 5)])
def test_a_window_can_say_not_here(gold, probability):
    loss, _ = span_loss("last", SCORES, torch.tensor([[gold, gold]]), torch.tensor([True]))
    assert loss.item() == pytest.approx(-2 * math.log(probability))


def test_length_loss_skips_windows_without_the_answer():
    loss = length_loss(torch.tensor([0.0, 9.0]), torch.tensor([[2, 4], [-1, -1]]))
    assert loss.item() == pytest.approx(math.log(3) ** 2 / 2)
