"""Optimizers and the learning-rate schedule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.optim import Adam, Muon, Optimizer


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
            part.step()
        return loss


@dataclass(frozen=True)
class Optimization:
    name: str = "adam"
    """`adam`, or `muon`: Muon for the weight matrices and Adam for the rest."""
    lr: float = 0.002
    weight_decay: float = 0.0
    """An L2 penalty under Adam; decoupled, on the matrices alone, under Muon."""
    clip: float = 10.0
    warmup: float = 0.02
    """The share of the run over which the rate rises to `lr`."""
    decay: float = 0.5
    """The share of the run, at its end, over which the rate falls to zero."""

    def rate_factor(self, step: int, total: int) -> float:
        rising = (step + 1) / max(self.warmup * total, 1)
        falling = (total - step) / max(self.decay * total, 1)
        return max(0.0, min(1.0, rising, falling))

    def optimizer(self, model: nn.Module) -> Optimizer:
        parameters = list(model.parameters())
        fused = parameters[0].device.type == "cpu" or None
        if self.name == "adam":
            return Adam(parameters, self.lr, weight_decay=self.weight_decay, fused=fused)
        tables = {m.weight for m in model.modules() if isinstance(m, nn.Embedding)}

        def is_matrix(parameter: torch.Tensor) -> bool:
            return parameter.ndim == 2 and min(parameter.shape) > 1 and parameter not in tables

        muon = Muon(
            [p for p in parameters if is_matrix(p)],
            self.lr,
            weight_decay=self.weight_decay,
            adjust_lr_fn="match_rms_adamw",
        )
        rest = [p for p in parameters if not is_matrix(p)]
        return MuonAndAdam(muon, Adam(rest, self.lr, fused=fused))
