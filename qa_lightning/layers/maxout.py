"""Maxout over a token's term plus a row's term, in cache-sized pieces.

The pool axis comes before the features: a weight is (P * features, width), and the row's term,
`shift`, is (B, P, features). No step holds a whole dense gradient.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from qa_lightning.layers.ops import at_least_float32, compute_dtype, pool_max, pool_max_gradient

_CACHE_ELEMENTS = 1 << 21
_SPARSE_FROM_POOL = 8  # below this, a dense product is faster than summing the winning rows

Win = tuple[Tensor, Tensor]
"""Which member of the pool won, and the gradient that it receives: both (B, N, features)."""


def _slices(rows: int, elements_per_row: int, device: torch.device) -> list[slice]:
    step = max(1, _CACHE_ELEMENTS // elements_per_row) if device.type == "cpu" else rows
    return [slice(first, first + step) for first in range(0, rows, step)]


def _maxima(ctx: Any, shift: Tensor, tokens: int, add: Callable[[slice, Tensor], Tensor]) -> Tensor:
    """`add` gives some rows' token terms plus their shift. Winners are kept only for training."""
    rows, pool, features = ctx.shape = shift.shape
    values, winners = [], []
    for part in _slices(rows, tokens * pool * features, shift.device):
        best, won = pool_max(add(part, shift[part].flatten(1)[:, None]).unflatten(2, (pool, -1)))
        values.append(best)
        if any(ctx.needs_input_grad):
            winners.append(won.to(torch.uint8 if pool <= 256 else torch.int32))
    ctx.winners = torch.cat(winners) if winners else None
    return torch.cat(values)


def _shift_gradient(ctx: Any, gradient: Tensor) -> Tensor:
    exact = at_least_float32(gradient)
    return exact.new_zeros(ctx.shape).scatter_add_(1, ctx.winners.long(), exact)


def _linear_gradients(inputs: Tensor, weight: Tensor, wins: list[Win]) -> tuple[Tensor, Tensor]:
    """By `inputs` (B, N, width) and by `weight`, summed over several maxima of one linear map."""
    tokens, features = inputs.flatten(0, 1), wins[0][0].shape[2]
    wins = [(winners.flatten(0, 1), gradient.flatten(0, 1)) for winners, gradient in wins]
    pool = len(weight) // features
    sparse = tokens.device.type == "cpu" and len(wins) == 1 and pool >= _SPARSE_FROM_POOL
    by_input, by_weight = [], at_least_float32(weight.new_zeros(weight.shape[::-1]))
    for part in _slices(len(tokens), len(weight), tokens.device):
        own = [(winners[part].long(), gradient[part]) for winners, gradient in wins]
        dense = pool_max_gradient(own, pool).flatten(1)
        by_weight += tokens[part].T @ dense
        if sparse:
            rows = torch.arange(features).add(own[0][0], alpha=features)
            scale = own[0][1].contiguous()
            by_input.append(
                functional.embedding_bag(rows, weight, mode="sum", per_sample_weights=scale)
            )
        else:
            by_input.append(dense @ weight)
    return torch.cat(by_input).view_as(inputs), by_weight.T


class _MaxLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, shift: Tensor) -> Tensor:
        def add(part: slice, term: Tensor) -> Tensor:
            return functional.linear(inputs[part], weight).add_(term)

        ctx.save_for_backward(inputs, weight)
        return _maxima(ctx, shift.to(inputs.dtype), inputs.shape[1], add)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs, weight = ctx.saved_tensors
        gradients = _linear_gradients(inputs, weight, [(ctx.winners, gradient)])
        return *gradients, _shift_gradient(ctx, gradient)


def max_linear(inputs: Tensor, weight: Tensor, shift: Tensor) -> Tensor:
    """The maximum over the pool of a linear map plus `shift`: (B, N, width) -> (B, N, features)."""
    return _MaxLinear.apply(inputs, weight.to(inputs.dtype), shift)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, wins: list[Win]) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(inputs, weight)
        ctx.wins = wins
        return functional.linear(inputs, weight)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor, Tensor, None]:
        inputs, weight = ctx.saved_tensors
        gradients = _linear_gradients(inputs, weight, ctx.wins)
        ctx.wins.clear()
        return *gradients, None


class _ShiftedMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, shared: Tensor, shift: Tensor, wins: list[Win]) -> Tensor:
        ctx.wins = wins
        return _maxima(ctx, shift.to(shared.dtype), shared.shape[1], lambda p, t: shared[p] + t)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        ctx.wins.append((ctx.winners, gradient))
        return None, _shift_gradient(ctx, gradient), None


class SharedProjection:
    """`max_linear` with the same inputs and weight, many times, under different shifts.

    Going backward, each maximum only notes its winners. Autograd reaches the projection after all
    of them, and it then takes their gradients in one pass.
    """

    def __init__(self, inputs: Tensor, weight: Tensor) -> None:
        dtype = compute_dtype(inputs)
        self._wins: list[Win] = []
        self._projected = _Project.apply(inputs.to(dtype), weight.to(dtype), self._wins)

    def max_with(self, shift: Tensor) -> Tensor:
        return _ShiftedMax.apply(self._projected, shift, self._wins)
