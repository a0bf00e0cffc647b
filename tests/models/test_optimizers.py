import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from qa_lightning.models import optimizers


class Products(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.types = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten.mm.default:
            self.types.add(args[0].dtype)
        return func(*args, **kwargs or {})


@pytest.mark.parametrize(("has_bf16", "dtype"), [(True, torch.bfloat16), (False, torch.float32)])
def test_muon_takes_an_orthogonal_step_in_the_type_that_the_cpu_has(has_bf16, dtype, monkeypatch):
    monkeypatch.setattr(optimizers, "cpu_has_bf16", lambda: has_bf16)
    torch.manual_seed(0)
    layer = torch.nn.Linear(25, 8)
    before = layer.weight.detach().clone()
    optimizer = optimizers.Optimization("muon", lr=1.0).optimizer(layer)
    layer(torch.randn(50, 25)).square().sum().backward()
    with Products() as products:
        optimizer.step()
    assert products.types == {dtype}
    # The rate is scaled by 0.2 * sqrt(25) = 1, and Muon leaves each singular value near 1.
    assert (torch.linalg.svdvals(layer.weight.detach() - before) - 1).abs().max() < 0.35
