"""Whole models against the printed equations, in float64."""

import math
from functools import partial

import pytest
import torch

from qa_lightning import hardware
from qa_lightning.layers import kernels, maxout
from qa_lightning.models.module import SpanModule
from qa_lightning.spans.losses import LOSSES, Cumulative
from tests import reference
from tests.helpers import MODELS, PAPER_MODELS, batch_of, random_source, small_model


def gradients(loss, model):
    return dict(
        zip(
            dict(model.named_parameters()),
            torch.autograd.grad(loss, model.parameters()),
            strict=True,
        )
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "compiled"),
    [(name, False) for name in PAPER_MODELS]
    + [(name, True) for name in ("fc_dcn", "fc_dcn, pool 3", "dcn", "mpcm_full")],
)
def test_values_and_gradients_equal_the_printed_equations(name, compiled, seed, monkeypatch):
    monkeypatch.setitem(maxout.PIECE_ELEMENTS, "cpu", 700)  # several uneven pieces
    model, batch = small_model(name, seed), batch_of(random_source(seed))
    # The kernels' tanh is exact to float32 alone.
    assert_close = partial(torch.testing.assert_close, rtol=1e-7, atol=1e-5 if compiled else 1e-7)
    with kernels.for_job(math.inf if compiled else 0):
        ours = model(batch)
    start, end, made = reference.forward(model, batch)
    for row, count in enumerate(made):
        steps = torch.arange(start.shape[1]).clamp_max(count - 1)  # a stopped row stays put
        assert_close(ours.start[row], start[row, steps])
        assert_close(ours.end[row], end[row, steps])
    loss = Cumulative()(ours, batch)
    expected = reference.cumulative_loss(start, end, made, batch.gold)
    assert_close(loss, expected)
    assert_close(gradients(loss, model), gradients(expected, model))


def test_the_original_decoder_stops_rows_at_different_times():
    made = {
        count
        for seed in range(3)
        for count in small_model("dcn", seed)(batch_of(random_source(seed))).active.sum(1).tolist()
    }
    assert len(made) > 2


def test_a_new_dcn_can_match_a_projected_question_word_with_itself_in_the_passage():
    kind, arguments = MODELS["dcn"]
    model = kind(**arguments, vectors={"dim": 8, "has_unknown": True}, tuned_words=[])
    words = torch.randn(20, arguments["hidden"], generator=torch.Generator().manual_seed(0))
    words = torch.nn.functional.normalize(words) / 10  # as small as a new LSTM's states
    affinity = model.question_projection(words).tanh() @ words.T
    assert affinity.argmax(1).tolist() == list(range(20))


@pytest.mark.parametrize("loss", ["last", "weighted", "negative_sampling"])
def test_other_losses_reach_every_weight(loss):
    model, batch = small_model("fc_dcn"), batch_of(random_source(0))
    found = gradients(LOSSES[loss]()(model(batch), batch), model)
    assert all(gradient.isfinite().all() for gradient in found.values())
    assert all(found[name].any() for name in found if "third.bias" not in name)


@pytest.mark.parametrize("name", MODELS)
def test_scores_do_not_depend_on_padding_or_on_the_rest_of_the_batch(name):
    model, source = small_model(name, decode="length_prior").eval(), random_source(1)
    together = model(batch_of(source))
    for row, length in enumerate(source.encoded.passage_length):
        alone = model(batch_of(source, [row]))
        torch.testing.assert_close(alone.start[0, :, :length], together.start[row, :, :length])
        torch.testing.assert_close(alone.end[0, :, :length], together.end[row, :, :length])
        torch.testing.assert_close(alone.log_length[0], together.log_length[row])
        assert (together.start[row, :, length:] == -torch.inf).all()


def loss_and_gradient(model, batch, bf16=False):
    batch = batch.to(model.device)
    with torch.autocast(model.device.type, torch.bfloat16, enabled=bf16):
        loss = Cumulative()(model(batch), batch)
    flat = torch.cat([gradient.flatten() for gradient in gradients(loss, model).values()])
    return loss.double().cpu(), flat.double().cpu()


def assert_bf16_is_close(model):
    batch = batch_of(random_source(0))
    (loss, gradient), (rough_loss, rough) = (
        loss_and_gradient(model, batch, b) for b in (False, True)
    )
    assert rough_loss.item() == pytest.approx(loss.item(), rel=0.05)
    assert torch.cosine_similarity(gradient, rough, 0) > 0.9


ONE_GUESS = ["fc_dcn, one guess", "mpcm_full", "dcn_fast"]  # rounding can change a later guess
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.skipif(not hardware.has_onednn_bf16(), reason="needs bf16")
@pytest.mark.parametrize("name", ONE_GUESS)
def test_bf16_is_close_to_float32(name):
    assert_bf16_is_close(small_model(name).float())


@needs_gpu
@pytest.mark.parametrize("name", MODELS)
@hardware.true_float32()
def test_gpu_outputs_and_gradients_equal_the_cpus(name):
    model, batch = small_model(name), batch_of(random_source(0))
    expected = model(batch)[:2], loss_and_gradient(model, batch)
    found = model.cuda()(batch.to(model.device))[:2], loss_and_gradient(model, batch)
    torch.testing.assert_close(found, expected, check_device=False)


@needs_gpu
@pytest.mark.parametrize("name", ONE_GUESS)
@hardware.true_float32()
def test_gpu_bf16_is_close_to_float32(name):
    assert_bf16_is_close(small_model(name).float().cuda())


@pytest.mark.parametrize("name", ["fc_dcn", "mpcm_full"])
def test_a_long_batch_taken_in_parts_has_the_same_loss_and_gradients(name, monkeypatch):
    model, batch = small_model(name), batch_of(random_source(0))
    whole = SpanModule(model).losses(batch)[0]
    monkeypatch.setattr(type(model), "tokens_per_pass", 16)
    assert len(batch.parts(16)) == 4
    in_parts = SpanModule(model).losses(batch)[0]
    torch.testing.assert_close(in_parts, whole)
    torch.testing.assert_close(gradients(in_parts, model), gradients(whole, model))
