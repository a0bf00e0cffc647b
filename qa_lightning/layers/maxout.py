"""Maxout steps that work in cache-sized pieces, and never hold a whole dense gradient.

The pool axis comes before the features: a weight is (P * features, inputs).
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from qa_lightning.layers.ops import at_least_float32, compute_dtype, pool_max

_CACHE_ELEMENTS = 1 << 21
_SPARSE_FROM_POOL = 8  # below this, a dense product is faster than summing the winning rows

Win = tuple[Tensor, Tensor]
"""Which member of the pool won, and the gradient that it receives: both (T, features)."""


def _slices(rows: int, elements_per_row: int, device: torch.device) -> list[slice]:
    step = max(1, _CACHE_ELEMENTS // elements_per_row) if device.type == "cpu" else rows
    return [slice(first, first + step) for first in range(0, rows, step)]


def _bits(tensor: Tensor) -> Tensor:
    """Given bf16, gather and scatter copy the whole tensor to float32 and back; not so integers."""
    return tensor.view(torch.int16) if tensor.element_size() == 2 else tensor


def _maxima(ctx: Any, pieces: Iterator[Tensor]) -> tuple[Tensor, Tensor | None]:
    """`pool_max` of each piece while it is in cache. Winners are kept, small, only for training."""
    values, winners = [], []
    for piece in pieces:
        best, won = pool_max(piece)
        values.append(best)
        if any(ctx.needs_input_grad):
            winners.append(won.to(torch.uint8 if piece.shape[-2] <= 256 else torch.int32))
    return torch.cat(values), torch.cat(winners) if winners else None


def _linear_gradients(inputs: Tensor, weight: Tensor, wins: list[Win]) -> tuple[Tensor, Tensor]:
    """By `inputs` (T, width) and by `weight`, summed over several maxima of one linear map."""
    features = wins[0][0].shape[1]
    pool = len(weight) // features
    sparse = inputs.device.type == "cpu" and pool >= _SPARSE_FROM_POOL * len(wins)
    by_input, by_weight = [], at_least_float32(weight.new_zeros(weight.shape[::-1]))
    for part in _slices(len(inputs), len(weight), inputs.device):
        dense = inputs.new_zeros(len(inputs[part]), pool, features)
        for number, (winners, gradient) in enumerate(wins):
            won, added = winners[part, None].long(), gradient[part, None]
            if number:
                added = _bits(dense).gather(1, won).view(dense.dtype).add_(added)
            _bits(dense).scatter_(1, won, _bits(added))
        by_weight += inputs[part].T @ dense.flatten(1)
        if not sparse:
            by_input.append(dense.flatten(1) @ weight)
    if sparse:
        for winners, gradient in wins:
            rows = torch.arange(features, dtype=torch.int32).add(winners.int(), alpha=features)
            by_input.append(
                functional.embedding_bag(rows, weight, mode="sum", per_sample_weights=gradient)
            )
        return sum(by_input[1:], by_input[0]), by_weight.T
    return torch.cat(by_input), by_weight.T


class _MaxLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, pool: int) -> Tensor:
        parts = _slices(len(inputs), len(weight), inputs.device)
        products = (functional.linear(inputs[part], weight) for part in parts)
        values, winners = _maxima(ctx, (p.unflatten(1, (pool, -1)) for p in products))
        ctx.save_for_backward(inputs, weight, winners)
        return values

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs, weight, winners = ctx.saved_tensors
        return *_linear_gradients(inputs, weight, [(winners, gradient.contiguous())]), None


def max_linear(inputs: Tensor, layer: nn.Linear, pool: int) -> Tensor:
    """The maximum over the pool of `layer(inputs)`: (B, N, width) -> (B, N, features)."""
    # The bias rides along as one more input; a column of zeros keeps bf16's pairs whole.
    spare = 1 - inputs.shape[2] % 2
    weight = functional.pad(torch.cat([layer.weight, layer.bias[:, None]], 1), (0, spare))
    extended = functional.pad(inputs.flatten(0, 1), (0, 1 + spare), value=1.0)
    return _MaxLinear.apply(extended, weight.to(inputs.dtype), pool).unflatten(0, inputs.shape[:2])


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
    def forward(ctx: Any, projected: Tensor, shift: Tensor, wins: list[Win]) -> Tensor:
        shared = projected.view(len(shift), -1, *shift.shape[1:])
        parts = _slices(len(shared), shared[0].numel(), shared.device)
        values, winners = _maxima(ctx, (shared[part] + shift[part, None] for part in parts))
        ctx.save_for_backward(winners)
        ctx.wins, ctx.shape = wins, shift.shape
        return values

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        (winners,) = ctx.saved_tensors
        ctx.wins.append((winners.flatten(0, 1), gradient.flatten(0, 1).contiguous()))
        exact = at_least_float32(gradient)
        return None, exact.new_zeros(ctx.shape).scatter_add_(1, winners.long(), exact), None


class SharedProjection:
    """One linear map of `inputs` (B, N, width), maximised many times under different shifts.

    Going backward, each maximum only notes its winners. Autograd reaches the projection after all
    of them, and it then takes their gradients in one pass.
    """

    def __init__(self, inputs: Tensor, weight: Tensor) -> None:
        dtype = compute_dtype(inputs)
        self._wins: list[Win] = []
        self._projected = _Project.apply(
            inputs.flatten(0, 1).to(dtype), weight.to(dtype), self._wins
        )

    def max_with(self, shift: Tensor) -> Tensor:
        """The maximum over the pool of the projection plus `shift` (B, P, features)."""
        return _ShiftedMax.apply(self._projected, shift, self._wins)
