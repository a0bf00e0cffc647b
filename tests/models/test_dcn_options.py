"""The DCN's options beyond the printed model."""

import pytest
import torch

from qa_lightning.layers.pointing import DistanceBias, PointingDecoder
from qa_lightning.models.dcn import DCN
from tests import reference
from tests.helpers import MODELS, SMALL_DCN, batch_of, random_source, small_model

VECTORS = {"dim": 8, "has_unknown": True}


def small_dcn(monkeypatch, **arguments):
    monkeypatch.setitem(MODELS, "variant", (DCN, SMALL_DCN | arguments))
    return small_model("variant")


def test_the_projected_encoder_is_one_lstm_and_a_tanh_layer_on_the_question(monkeypatch):
    model = small_dcn(monkeypatch, encoder="projected", hidden=7)
    plain = small_dcn(monkeypatch, encoder="plain", hidden=7)
    added = model.state_dict().keys() - plain.state_dict().keys()
    assert added == {"question_projection.weight", "question_projection.bias"}
    assert not model.encoder.filter
    batch = batch_of(random_source(0))
    torch.testing.assert_close(model(batch)[:2], reference.dcn(model, batch)[:2])


def test_only_the_projected_encoder_starts_its_projection_at_random():
    for encoder, is_identity in (("plain", True), ("projected", False)):
        model = DCN(**SMALL_DCN, encoder=encoder, original=True, vectors=VECTORS)
        assert torch.equal(model.question_projection.weight, torch.eye(6)) == is_identity


def test_a_new_distance_bias_changes_no_score_and_no_random_draw():
    found = []
    for distance_bias in (False, True):
        torch.manual_seed(0)
        model = DCN(hidden=6, dropout=0.5, distance_bias=distance_bias, vectors=VECTORS)
        found.append((model(batch_of(random_source(0)))[:2], torch.rand(1)))
    torch.testing.assert_close(*found, rtol=0, atol=0)


def test_reversed_spans_share_a_bias_and_so_do_long_ones():
    bias = DistanceBias()
    bias.scores.data = torch.arange(33.0)
    ends = torch.tensor([0, 4, 5, 6, 35, 36, 90])
    assert bias(torch.tensor(5), ends).tolist() == [0, 0, 1, 2, 31, 32, 32]


@pytest.mark.parametrize(
    ("original", "side", "guesses"),
    [
        (False, "end_bias", [(4, 1), (4, 6), (4, 6)]),
        (False, "start_bias", [(4, 1), (0, 1), (0, 1)]),
        (True, "end_bias", [(4, 1), (4, 6), (4, 6)]),
        (True, "both", [(4, 1), (0, 1), (0, 1)]),  # the end sees the new start, and so stays
    ],
)
def test_a_bias_against_reversed_spans_mends_a_reversed_first_guess(original, side, guesses):
    decoder = PointingDecoder(2, 2, 3, original, distance_bias=True)
    decoder.start_scorer.forward = lambda *_: torch.tensor([[2.0, 0, 0, 0, 3, 0, 0]])
    decoder.end_scorer.forward = lambda *_: torch.tensor([[0.0, 3, 0, 0, 0, 0, 2]])
    for name in ("start_bias", "end_bias") if side == "both" else (side,):
        getattr(decoder, name).scores.data[0] = -5
    start, end, _ = decoder(torch.zeros(1, 7, 4), torch.ones(1, 7, dtype=torch.bool))
    assert list(zip(start[0].argmax(1).tolist(), end[0].argmax(1).tolist(), strict=True)) == guesses


@pytest.mark.parametrize("iterations", [1, 3])
def test_the_loss_reaches_every_distance_bias_that_the_model_has(iterations, monkeypatch):
    model = small_dcn(monkeypatch, distance_bias=True, iterations=iterations)
    batch = batch_of(random_source(0))
    reference.cumulative_loss(*model(batch)[:2], [iterations] * 4, batch.gold).backward()
    gradients = [m.scores.grad for m in model.modules() if isinstance(m, DistanceBias)]
    assert len(gradients) == (2 if iterations > 1 else 0)
    assert all(gradient.isfinite().all() and gradient.any() for gradient in gradients)


@pytest.mark.parametrize("winner_by", [0, 100])
def test_the_guess_stops_mattering_once_each_pool_has_one_winner(winner_by, monkeypatch):
    model = small_dcn(monkeypatch, pool=4)
    for scorer in (model.decoder.start_scorer, model.decoder.end_scorer):
        for depth, layer in enumerate((scorer.first_summary, scorer.second, scorer.third), 1):
            layer.bias.data.view(4, -1)[0] += winner_by**depth
    start = model(batch_of(random_source(0))).start.softmax(2)
    assert torch.allclose(start[:, 0], start[:, -1]) == bool(winner_by)
