"""`layers.pooling`'s functions as Triton kernels, each of which passes over the scores once.

A program takes a block of tokens with all their features, and loops over the pool.
"""

# Triton reads annotations as types of its own, so a kernel's pointers have none.
# ruff: noqa: ANN001
# mypy: disable-error-code="no-untyped-def"

import torch
import triton
import triton.language as tl
from torch import Tensor

from qa_lightning.layers.pooling import Win

_BLOCK = 1024  # elements that a program holds at once


@triton.jit(do_not_specialize=["count", "tokens"])
def _shifted_max(
    scores, shift, values, winners, count, tokens,
    pool: tl.constexpr, features: tl.constexpr, high: tl.constexpr, wide: tl.constexpr,
) -> None:  # fmt: skip
    token = tl.program_id(0).to(tl.int64) * high + tl.arange(0, high)[:, None]
    feature = tl.arange(0, wide)[None, :]
    real = (token < count) & (feature < features)
    scores += token * (pool * features) + feature
    shift += token // tokens * (pool * features) + feature
    best = tl.full((high, wide), -float("inf"), tl.float32)
    won = tl.zeros((high, wide), tl.int32)
    for member in tl.range(pool, loop_unroll_factor=4):
        score = tl.load(scores + member * features, real).to(tl.float32)
        score += tl.load(shift + member * features, real).to(tl.float32)
        score = score.to(values.dtype.element_ty).to(tl.float32)  # rounded as torch's sum is
        better = (score > best) | (score != score)  # a NaN must reach the loss
        best, won = tl.where(better, score, best), tl.where(better, member, won)
    tl.store(values + token * features + feature, best, real)
    tl.store(winners + token * features + feature, won, real)


@triton.jit(do_not_specialize=["count"])
def _scores_gradient(
    winners, gradients, dense, count, maxima: tl.constexpr,
    pool: tl.constexpr, features: tl.constexpr, members: tl.constexpr, wide: tl.constexpr,
) -> None:  # fmt: skip
    token = tl.program_id(0).to(tl.int64)
    member, feature = tl.arange(0, members)[:, None], tl.arange(0, wide)[None, :]
    total = tl.zeros((members, wide), tl.float32)
    for maximum in tl.static_range(maxima):
        at = (maximum * count + token) * features + feature
        won = tl.load(winners + at, feature < features).to(tl.int32)
        gradient = tl.load(gradients + at, feature < features).to(tl.float32)
        total += tl.where(won == member, gradient, 0.0)
    real = (member < pool) & (feature < features)
    tl.store(dense + (token * pool + member) * features + feature, total, real)


@triton.jit(do_not_specialize=["tokens"])
def _shift_gradient(
    winners, gradients, sums, tokens,
    pool: tl.constexpr, features: tl.constexpr, high: tl.constexpr, wide: tl.constexpr,
) -> None:  # fmt: skip
    row, member = tl.program_id(0).to(tl.int64), tl.program_id(1)
    feature = tl.arange(0, wide)
    total = tl.zeros((high, wide), tl.float32)
    for first in range(0, tokens, high):
        token = first + tl.arange(0, high)[:, None]
        at = (row * tokens + token) * features + feature[None, :]
        real = (token < tokens) & (feature[None, :] < features)
        gradient = tl.load(gradients + at, real, 0.0).to(tl.float32)
        total += tl.where(tl.load(winners + at, real).to(tl.int32) == member, gradient, 0.0)
    tl.store(
        sums + (row * pool + member) * features + feature, tl.sum(total, 0), feature < features
    )


def _block(features: int) -> tuple[int, int]:
    """Its tokens and its width, which must be powers of two."""
    wide = triton.next_power_of_2(features)
    return max(1, _BLOCK // wide), wide


def shifted_max(scores: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
    (rows, pool, features), tokens = shift.shape, scores.shape[1]
    values = scores.new_empty(rows, tokens, features)
    winners = torch.empty_like(values, dtype=torch.uint8)
    high, wide = _block(features)
    _shifted_max[(triton.cdiv(rows * tokens, high),)](
        scores.contiguous(), shift.contiguous(), values, winners, rows * tokens, tokens,
        pool, features, high, wide,
    )  # fmt: skip
    return values, winners


def scores_gradient(wins: list[Win], pool: int) -> Tensor:
    """Each win is (tokens, features)."""
    winners, gradients = (
        torch.stack(parts) if len(wins) > 1 else parts[0].contiguous()
        for parts in zip(*wins, strict=True)
    )
    count, features = wins[0][1].shape
    dense = gradients.new_empty(count, pool * features)
    _scores_gradient[(count,)](
        winners, gradients, dense, count, len(wins),
        pool, features, triton.next_power_of_2(pool), triton.next_power_of_2(features),
    )  # fmt: skip
    return dense


def shift_gradient(win: Win, pool: int) -> Tensor:
    rows, tokens, features = win[1].shape
    sums = win[1].new_empty(rows, pool, features, dtype=torch.float32)
    _shift_gradient[(rows, pool)](*win, sums, tokens, pool, features, *_block(features))
    return sums
