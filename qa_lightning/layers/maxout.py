"""The decoder's maxout layers, at a fraction of their printed cost.

A maxout layer computes P linear maps of its input (the pool) and keeps, for each feature, the
largest of the P results. As printed, the decoder does that for every token at every iteration, on
the token's state joined to a summary of the last guess. Three observations make it cheaper.

1. A linear map of two joined vectors is the sum of two maps. The token's term is the same at every
   iteration, so `SharedProjection` computes it once. The summary's term, `shift`, is the same for
   every token of a row.
2. Only the winner of each pool gets a gradient. So the forward pass keeps the winner's number, in
   one byte, where autograd would keep all P values.
3. The P values are needed only until their maximum is taken. So rows go in pieces: small enough
   for a CPU's cache, and on a GPU, small enough to bound the memory.

The pool axis comes before the features: a weight is (P * features, width), and `shift` is
(B, P, features). `tests/reference.py` has the printed form, against which this one is tested.
"""

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from qa_lightning.layers import kernels, pooling
from qa_lightning.layers.ops import at_least_float32, compute_dtype, joined, product
from qa_lightning.layers.pooling import Win

PIECE_ELEMENTS = {"cpu": 1 << 21, "cuda": 1 << 25}


def _pooling(scores: Tensor, pool: int) -> ModuleType:
    if kernels.serve(scores) and pool <= pooling.BYTE:
        from qa_lightning.layers.kernels import pooling as compiled

        return compiled
    if kernels.serve_on_gpu(scores) and pool <= pooling.BYTE:
        from qa_lightning.layers.kernels import gpu_pooling

        return gpu_pooling
    return pooling


def _pieces(rows: int, elements_per_row: int, device: torch.device) -> list[slice]:
    if torch.jit.is_tracing():  # an exported graph takes one row, of any length
        return [slice(None)]
    step = max(1, PIECE_ELEMENTS["cpu" if device.type == "cpu" else "cuda"] // elements_per_row)
    return [slice(first, first + step) for first in range(0, rows, step)]


def _maxima(ctx: Any, shift: Tensor, tokens: int, scores: Callable[[slice], Tensor]) -> Tensor:
    """`scores` gives some rows' token terms. Winners are kept only for training."""
    rows, ctx.pool, features = shift.shape
    ctx.pooling = _pooling(shift, ctx.pool)
    values, winners = [], []
    for part in _pieces(rows, tokens * ctx.pool * features, shift.device):
        best, won = ctx.pooling.shifted_max(scores(part), shift[part])
        values.append(best)
        if any(ctx.needs_input_grad):
            winners.append(won)
    ctx.winners = joined(winners) if winners else None
    return joined(values)


def _linear_gradients(ctx: Any, wins: list[Win]) -> tuple[Tensor, Tensor]:
    """By the inputs (B, N, width) and by the weight, summed over several maxima of one map."""
    inputs, weight = ctx.saved_tensors
    tokens = inputs.flatten(0, 1)
    wins = [(winners.flatten(0, 1), gradient.flatten(0, 1)) for winners, gradient in wins]
    # Dense products are wasted on the pool's losers, but bf16 makes them twice as fast.
    sparse_from = 8 if tokens.dtype == torch.bfloat16 else 4
    sparse = hasattr(ctx.pooling, "sparse_gradients") and ctx.pool >= sparse_from * len(wins)
    by_input, by_weight = [], at_least_float32(weight.new_zeros(weight.shape[::-1]))
    for part in _pieces(len(tokens), len(weight), tokens.device):
        own = [(winners[part], gradient[part]) for winners, gradient in wins]
        if sparse:
            terms = [ctx.pooling.sparse_gradients(tokens[part], weight, win) for win in own]
        else:
            dense = ctx.pooling.scores_gradient(own, ctx.pool)
            terms = [(product(dense, weight), product(tokens[part].T, dense))]
        by_input.append(sum((term for term, _ in terms[1:]), terms[0][0]))
        for _, term in terms:
            by_weight += term
    return joined(by_input).view_as(inputs), by_weight.T


class _MaxLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, shift: Tensor) -> Tensor:
        def scores(part: slice) -> Tensor:
            return product(inputs[part], weight.T)

        ctx.save_for_backward(inputs, weight)
        return _maxima(ctx, shift.to(inputs.dtype), inputs.shape[1], scores)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        win = (ctx.winners, gradient.contiguous())
        return *_linear_gradients(ctx, [win]), ctx.pooling.shift_gradient(win, ctx.pool)


def max_linear(inputs: Tensor, weight: Tensor, shift: Tensor) -> Tensor:
    """The maximum over the pool of a linear map plus `shift`: (B, N, width) -> (B, N, features)."""
    return _MaxLinear.apply(inputs, weight.to(inputs.dtype), shift)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, pool: int, wins: list[Win]) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(inputs, weight)
        ctx.wins, ctx.pool, ctx.pooling = wins, pool, _pooling(inputs, pool)
        return product(inputs, weight.T)

    @staticmethod
    def backward(ctx: Any, _: None) -> tuple[Tensor, Tensor, None, None]:
        gradients = _linear_gradients(ctx, ctx.wins)
        ctx.wins.clear()
        return *gradients, None, None


class _ShiftedMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, shared: Tensor, shift: Tensor, wins: list[Win]) -> Tensor:
        ctx.wins = wins
        return _maxima(ctx, shift.to(shared.dtype), shared.shape[1], shared.__getitem__)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        ctx.wins.append((ctx.winners, gradient.contiguous()))
        return None, ctx.pooling.shift_gradient(ctx.wins[-1], ctx.pool), None


class SharedProjection:
    """`max_linear` with the same inputs and weight, many times, under different shifts.

    Going backward, each maximum only notes its winners. Autograd reaches the projection after all
    of them, and it then takes their gradients in one pass.
    """

    def __init__(self, inputs: Tensor, weight: Tensor, pool: int) -> None:
        dtype = compute_dtype(inputs)
        self._wins: list[Win] = []
        self._projected = _Project.apply(inputs.to(dtype), weight.to(dtype), pool, self._wins)

    def max_with(self, shift: Tensor) -> Tensor:
        return _ShiftedMax.apply(self._projected, shift, self._wins)
