"""The compiled loops against torch, in the precisions that runs use. See also test_equations.py."""

import math
import os
import sys

import pytest
import torch

from qa_lightning import hardware
from qa_lightning.layers import kernels
from qa_lightning.layers.kernels import launch
from qa_lightning.layers.pointing import HighwayMaxout
from qa_lightning.layers.recurrent import BiLSTM
from tests import reference
from tests.helpers import TOY, call, load

needs_bf16 = pytest.mark.skipif(not hardware.has_onednn_bf16(), reason="no bf16")
PRECISIONS = [(False, 1e-5), pytest.param(True, 0.03, marks=needs_bf16)]


def assert_near(ours, expected, inputs, tolerance):
    direction = torch.randn_like(expected)
    found = [(out, *torch.autograd.grad(out, inputs, direction)) for out in (ours, expected)]
    for one, other in zip(*found, strict=True):
        assert (one - other).norm() <= tolerance * other.norm() + 1e-5


@pytest.fixture(params=[1, 2], ids=["one thread", "two threads"])
def threads(request):
    torch.manual_seed(0)
    torch.set_num_threads(request.param)
    yield
    assert torch.get_num_threads() == request.param
    torch.set_num_threads(1)


@pytest.mark.parametrize(("bf16", "tolerance"), PRECISIONS)
@pytest.mark.parametrize("scale", [1, 30], ids=["ordinary", "saturated"])
def test_lstm_equals_a_packed_one(scale, bf16, tolerance, threads):
    layer = BiLSTM(9, 37)  # no size fills its last tile
    inputs = (torch.randn(19, 23, 9) * scale).requires_grad_()
    mask = torch.arange(23) < torch.randint(1, 24, (19, 1))
    with kernels.for_job(math.inf), torch.autocast("cpu", torch.bfloat16, bf16):
        ours = layer(inputs, mask)
    assert not ours[~mask].any()
    expected = reference.packed_lstm(layer, inputs, mask)[mask]
    assert_near(ours[mask].float(), expected, [inputs, *layer.parameters()], tolerance)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_lstm_with_half_precision_weights(dtype):
    layer, inputs, mask = BiLSTM(9, 37), torch.randn(2, 3, 9), torch.ones(2, 3).bool()
    expected = layer(inputs, mask)
    with kernels.for_job(math.inf):
        ours = layer.to(dtype)(inputs.to(dtype), mask)
    torch.testing.assert_close(ours.float(), expected, atol=0.02, rtol=0)


def test_lstm_passes_on_what_is_not_a_number():
    inputs = torch.zeros(1, 3, 9)
    inputs[0, 1, 0] = torch.nan
    with kernels.for_job(math.inf):
        rightward = BiLSTM(9, 37)(inputs, torch.ones(1, 3).bool())[0, :, 0]
    assert rightward.isnan().tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("bf16", "tolerance"), [(False, 1e-5), pytest.param(True, 0.2, marks=needs_bf16)]
)
def test_maxout_gives_the_very_scores_that_torch_does(bf16, tolerance, threads):
    layer, encoding = HighwayMaxout(37, 8), torch.randn(5, 29, 74, requires_grad=True)
    states, guess = torch.randn(3, 5, 37), torch.randn(5, 148)

    def scores(tokens):
        with kernels.for_job(tokens), torch.autocast("cpu", torch.bfloat16, bf16):
            prepared = layer.prepare(encoding)
            return torch.stack([layer(prepared, state, guess) for state in states])

    assert scores(math.inf).equal(scores(0))
    # In bf16, torch's rounded sums tie, and it then picks another winner.
    assert_near(scores(math.inf), scores(0), [encoding, *layer.parameters()], tolerance)


def test_a_long_run_compiles_and_learns_and_a_short_one_does_not_compile(
    train, tmp_path, monkeypatch
):
    def launches():
        return sum(launch._compiled.cache_info()[:2])

    before = launches()
    train(*TOY, "trainer.max_steps=5", "out=short")
    assert launches() == before
    monkeypatch.setattr(kernels, "WORTHWHILE_TOKENS", 20_000)
    # Float32 and two guesses need the fewest kernels; the tests above cover the others.
    train(
        *TOY,
        "model.hidden=32",
        "model.iterations=2",
        "trainer.precision=32",
        "optim.lr=0.01",
        "out=long",
    )
    assert launches() > before
    assert load(tmp_path / "long/metrics.json")["f1"] > 90


def test_a_damaged_cache_is_passed_over_and_no_c_compiler_is_needed(tmp_path):
    script = (
        "import torch; from qa_lightning.layers.kernels.pooling import shifted_max;"
        "print(shifted_max(torch.tensor([[[1., 5.]]]), torch.tensor([[[7.], [2.]]]))[0].item())"
    )
    env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path), "PATH": ""}
    assert call([sys.executable, "-c", script], env=env) == "8.0\n"
    (stored,) = tmp_path.rglob("*.nbc")
    stored.write_bytes(stored.read_bytes()[:100])
    assert call([sys.executable, "-c", script], env=env) == "8.0\n"
