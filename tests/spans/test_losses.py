import math
from types import SimpleNamespace

import pytest
import torch

from qa_lightning.spans.losses import LOSSES, Last, NegativeSampling, distillation_loss, length_loss
from qa_lightning.spans.scores import SpanScores

# Two guesses over two tokens and padding. Both ends give token 0 a probability of 1/2, then 3/4.
SIDE = torch.tensor([[[0.0, 0.0, -math.inf], [math.log(3), 0.0, -math.inf]]])
SCORES = SpanScores(SIDE, SIDE)
FIRST, SECOND = 2 * math.log(2), 2 * math.log(4 / 3)


def row(gold=0, partial=False, teacher=None):
    both = teacher and torch.tensor([[teacher, teacher]])
    return SimpleNamespace(
        gold=torch.tensor([[gold, gold]]), may_lack_answer=torch.tensor([partial]), teacher=both
    )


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
    objective, last = LOSSES[name]()(SCORES, row()), Last()(SCORES, row())
    assert (objective.item(), last.item()) == pytest.approx((expected, SECOND))


def test_the_cross_entropy_losses_agree_for_one_guess():
    once = SpanScores(SIDE[:, 1:], SIDE[:, 1:])
    for name in ("cumulative", "last", "weighted"):
        assert LOSSES[name]()(once, row()).item() == pytest.approx(SECOND)


def test_negative_sampling_draws_k_positions():
    scores = torch.zeros(1, 1, 50, requires_grad=True)
    NegativeSampling(5)(SpanScores(scores, scores.detach()), row()).backward()
    assert scores.grad[0, 0, 0] < 0 and (scores.grad > 0).sum() == 5


@pytest.mark.parametrize(("gold", "probability"), [(0, 3 / 5), (-1, 1 / 5)])
def test_a_window_can_say_not_here(gold, probability):
    loss = Last()(SCORES, row(gold, partial=True))
    assert loss.item() == pytest.approx(-2 * math.log(probability))


def test_length_loss_skips_windows_without_the_answer():
    loss = length_loss(torch.tensor([0.0, 9.0]), torch.tensor([[2, 4], [-1, -1]]))
    assert loss.item() == pytest.approx(math.log(3) ** 2 / 2)


@pytest.mark.parametrize(
    ("partial", "one_side"),
    [
        (False, -(0.75 * math.log(3 / 4) + 0.25 * math.log(1 / 4))),  # 0.6 and 0.2, scaled up
        (True, -(0.6 * math.log(3 / 5) + 0.2 * math.log(1 / 5) + 0.2 * math.log(1 / 5))),
    ],
)
def test_distillation_by_hand(partial, one_side):
    side = SIDE[:, 1:].clone().requires_grad_()
    loss = distillation_loss(SpanScores(side, side), row(partial=partial, teacher=[0.6, 0.2, 0.0]))
    loss.backward()
    assert loss.item() == pytest.approx(2 * one_side)
    assert side.grad.abs().max() < 1e-6  # the student already agrees with the teacher
