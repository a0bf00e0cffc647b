"""Optimizers and the learning-rate schedule."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.optim import Adam, AdamW, Muon, Optimizer
from torch.overrides import TorchFunctionMode

from qa_lightning.errors import choose
from qa_lightning.hardware import cpu_has_bf16


class _StayInFloat32(TorchFunctionMode):
    """torch's Muon casts to bf16, which takes seconds a step on a CPU that has to emulate it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        casts = func is torch.Tensor.bfloat16 or kwargs.get("dtype") is torch.bfloat16
        return args[0].clone() if casts else func(*args, **kwargs)


class MuonAndAdam(Optimizer):
    """Two optimizers that Lightning and a scheduler see as one."""

    def __init__(self, muon: Muon, adam: Adam) -> None:
        super().__init__(muon.param_groups + adam.param_groups, {})
        self.parts = (muon, adam)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for part, group in zip(self.parts, self.param_groups, strict=True):
            # Loading a checkpoint replaces both of these objects.
            part.param_groups, part.state = [group], self.state
        muon, adam = self.parts
        emulated = muon.param_groups[0]["params"][0].is_cpu and not cpu_has_bf16()
        with _StayInFloat32() if emulated else nullcontext():
            muon.step()
        adam.step()
        return loss


def _trainable(model: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def _fused(model: nn.Module) -> bool | None:
    return next(model.parameters()).device.type == "cpu" or None


def _matrices_and_rest(model: nn.Module) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
    """The rest are biases, gains and tables of vectors."""
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}

    def is_matrix(parameter: torch.Tensor) -> bool:
        return parameter.ndim == 2 and min(parameter.shape) > 1 and parameter not in tables

    parameters = _trainable(model)
    return list(filter(is_matrix, parameters)), [p for p in parameters if not is_matrix(p)]


def _adam(model: nn.Module, **options: Any) -> Optimizer:
    """Its weight decay is an L2 penalty on every weight."""
    return Adam(_trainable(model), fused=_fused(model), **options)


def _adamw(model: nn.Module, **options: Any) -> Optimizer:
    """Its weight decay is decoupled, and on the matrices alone."""
    matrices, rest = _matrices_and_rest(model)
    groups: list[dict] = [{"params": matrices}, {"params": rest, "weight_decay": 0.0}]
    return AdamW(groups, fused=_fused(model), **options)


def _muon(model: nn.Module, lr: float, **options: Any) -> Optimizer:
    """Muon, with decoupled weight decay, for the matrices; Adam for the rest."""
    matrices, rest = _matrices_and_rest(model)
    muon = Muon(matrices, lr, adjust_lr_fn="match_rms_adamw", **options)
    return MuonAndAdam(muon, Adam(rest, lr, fused=_fused(model)))


OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {"adam": _adam, "adamw": _adamw, "muon": _muon}


@dataclass(frozen=True)
class Optimization:
    """An optimizer, and a rate that rises to `lr`, stays there, and falls to zero."""

    name: str | Callable[..., Optimizer] = "adam"
    """One of OPTIMIZERS, or a class like torch's, which is given the parameters and `lr`."""
    lr: float = 0.002
    weight_decay: float = 0.0
    clip: float = 10.0
    """The gradient's largest norm."""
    warmup: float = 0.02
    """The share of the run over which the rate rises."""
    decay: float = 0.5
    """The share of the run, at its end, over which the rate falls."""
    options: dict[str, Any] | None = None
    """Further arguments of the optimizer, such as `betas`."""

    def __post_init__(self) -> None:
        if isinstance(self.name, str):
            choose("optimizer", self.name, OPTIMIZERS)

    def rate_factor(self, step: int, total: int) -> float:
        rising = (step + 1) / max(self.warmup * total, 1)
        falling = (total - step) / max(self.decay * total, 1)
        return max(0.0, min(1.0, rising, falling))

    def optimizer(self, model: nn.Module) -> Optimizer:
        options = {"lr": self.lr, **(self.options or {})}
        if isinstance(self.name, str):
            return OPTIMIZERS[self.name](model, weight_decay=self.weight_decay, **options)
        build = partial(self.name, _trainable(model), **options)
        # torch's AdamW has a decay of its own unless it is told zero; Rprop takes none at all.
        takes_decay = "weight_decay" in inspect.signature(self.name).parameters
        return (
            build(weight_decay=self.weight_decay) if takes_decay or self.weight_decay else build()
        )
