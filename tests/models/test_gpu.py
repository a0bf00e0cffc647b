"""What only a GPU runs, against torch's plain calls."""

import math
from functools import partial

import pytest
import torch

from qa_lightning import hardware
from qa_lightning.layers import kernels, pooling
from qa_lightning.models.cuda_graphs import CudaGraphs, in_common_shape
from qa_lightning.models.module import SpanModule
from qa_lightning.training.fit import _can_replay
from tests.helpers import MODELS, batch_of, job_of, random_source, small_model

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def loss_and_gradients(losses, module, batch, bf16=False):
    module.zero_grad()
    with torch.autocast(batch.passage.device.type, torch.bfloat16, enabled=bf16):
        found = losses(batch)
    (found[0] / 3).backward()
    return found.detach(), torch.cat([weight.grad.flatten() for weight in module.parameters()])


@pytest.mark.parametrize("name", MODELS)
def test_a_graphs_padding_changes_no_loss_or_gradient(name):
    module, batch = SpanModule(small_model(name)), batch_of(random_source(0))
    padded = in_common_shape(batch)
    assert padded.question.shape[1] > batch.question.shape[1]
    assert len(padded.words.vectors) > len(batch.words.vectors)
    results = (loss_and_gradients(module.losses, module, each) for each in (padded, batch))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    ("overrides", "replayed"),
    [
        (["table1=row03"], True),
        (["model=dcn_fast"], True),
        (["model=encoder"], False),
        (["loss._target_=qa_lightning.spans.losses.Last"], False),
        (["callbacks=weight_averaging"], False),
    ],
)
def test_graphs_are_only_for_steps_that_hold_no_code_of_the_users(overrides, replayed):
    assert _can_replay(job_of(*overrides).settings) == replayed


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(3, 5, 1, 1), (4, 37, 3, 7), (9, 144, 16, 100)])
def test_gpu_kernels_equal_torchs_calls(shape, dtype):
    from qa_lightning.layers.kernels import gpu_pooling

    torch.manual_seed(0)
    rows, tokens, pool, features = shape
    draw = partial(torch.randn, device="cuda", dtype=dtype)
    scores, wins = draw(rows, tokens, pool * features), []
    for _ in range(3):
        shift = draw(rows, pool, features)
        found = gpu_pooling.shifted_max(scores, shift)
        torch.testing.assert_close(found, pooling.shifted_max(scores, shift), rtol=0, atol=0)
        win = found[1], draw(rows, tokens, features)
        by_shift = (forms.shift_gradient(win, pool) for forms in (gpu_pooling, pooling))
        torch.testing.assert_close(*by_shift, rtol=1e-4, atol=1e-4)
        wins.append(tuple(part.flatten(0, 1) for part in win))
        exact = pooling.scores_gradient([(won, g.float()) for won, g in wins], pool)
        torch.testing.assert_close(gpu_pooling.scores_gradient(wins, pool), exact.to(dtype))
    scores[0, 0, 0] = math.nan
    assert gpu_pooling.shifted_max(scores, shift)[0].isnan().sum() == 1
    with kernels.for_job(math.inf, on_gpu=True):
        assert kernels.serve_on_gpu(scores)


@needs_gpu
@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("name", ["fc_dcn", "dcn", "mpcm_full", "dcn_fast"])
@hardware.true_float32()
def test_gpu_graphs_follow_new_batches_weights_and_seeds(name, bf16):
    """At real sizes, where a race between the two streams would show."""
    kind, arguments = MODELS[name]
    torch.manual_seed(0)
    vectors = {"dim": 8, "has_unknown": True}
    model = kind(**arguments | {"hidden": 100, "dropout": 0.2}, vectors=vectors)
    module = SpanModule(model, job_tokens=math.inf, cuda_graphs=True).cuda()
    graphs = CudaGraphs(module.losses, list(module.parameters()))
    for step in range(8):
        lengths = [(140 - 50 * (step % 2) - row % 7, 3 + row % 9) for row in range(64)]
        batch, results = batch_of(random_source(step, lengths)).to("cuda"), []
        for losses, given in ((graphs, batch), (module.losses, in_common_shape(batch))):
            torch.manual_seed(step)
            results.append(loss_and_gradients(losses, module, given, bf16))
        (loss, gradient), (expected_loss, expected) = results
        torch.testing.assert_close(loss, expected_loss)
        assert (gradient - expected).norm() < (0.01 if bf16 else 1e-4) * expected.norm()
        torch.optim.SGD(module.parameters(), 0.1).step()
    assert sum(graph is not None for graph in graphs._graphs.values()) == 2
