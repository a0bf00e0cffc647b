"""`layers.pooling` in one pass over the pool, and a linear map's gradients from the winners."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn import functional

from qa_lightning.layers.kernels.launch import Kernel, launch, load, rounded
from qa_lightning.layers.ops import at_least_float32, joined
from qa_lightning.layers.pooling import Win

_LANES = 16  # a loop over a multiple of this leaves no remainder to take one at a time
_BLOCK = 4  # features whose sums stay in the nearest cache while the tokens pass


def _maximum(pool: int, features: int) -> Kernel:
    def kernel(scores: Any, shift: Any, values: Any, winners: Any) -> None:
        rows, tokens, _ = scores.shape
        for task in prange(rows * tokens):
            row, t = divmod(np.int64(task), tokens)
            for f in range(features):
                best, won = load(scores[row, t, f]) + shift[row, f], np.uint8(0)
                for p in range(1, pool):
                    value = load(scores[row, t, p * features + f]) + shift[row, p * features + f]
                    won, best = (np.uint8(p), value) if value > best else (won, best)
                values[row, t, f], winners[row, t, f] = rounded(best, values), won

    return kernel


def shifted_max(scores: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
    values = scores.new_empty(*scores.shape[:2], shift.shape[2])
    winners = torch.empty_like(values, dtype=torch.uint8)
    exact = at_least_float32(shift).flatten(1).contiguous()
    launch(_maximum, tuple(shift.shape[1:]), scores, exact, values, winners)
    return values, winners


def _scatter(features: int, maxima: int) -> Kernel:
    def kernel(gradients: Any, winners: Any, dense: Any) -> None:
        for t in prange(len(dense)):
            for p in range(dense.shape[1] // features):
                member = dense[t, p * features :]
                for f in range(features):
                    total = np.float32(0)
                    for m in range(maxima):
                        gradient = load(gradients[t, m * features + f])
                        won = winners[t, m * features + f] == np.uint8(p)
                        total += gradient if won else np.float32(0)
                    member[f] = rounded(total, dense)

    return kernel


def scores_gradient(wins: list[Win], pool: int) -> Tensor:
    winners, gradients = (joined(column, 1) for column in zip(*wins, strict=True))
    tokens, features = wins[0][1].shape
    dense = gradients.new_empty(tokens, pool * features)
    launch(_scatter, (features, len(wins)), gradients, winners, dense)
    return dense


def _sum(pool: int, features: int) -> Kernel:
    def kernel(gradient: Any, winners: Any, sums: Any) -> None:
        for row in prange(len(sums)):
            for t in range(gradient.shape[1]):
                for f in range(features):
                    value, won = load(gradient[row, t, f]), winners[row, t, f]
                    for p in range(pool):
                        sums[row, p * features + f] += value if won == p else np.float32(0)

    return kernel


def shift_gradient(win: Win, pool: int) -> Tensor:
    winners, gradient = win
    rows, _, features = gradient.shape
    sums = at_least_float32(gradient.new_zeros(rows, pool * features))
    launch(_sum, (pool, features), gradient, winners, sums)
    return sums.view(rows, pool, features)


def _sum_winning_tokens(width: int) -> Kernel:
    def kernel(gradient: Any, winners: Any, tokens: Any, sums: Any) -> None:
        features = len(sums)
        for block in prange(-(-features // _BLOCK)):
            first = int(np.int64(block)) * _BLOCK
            for t in range(len(tokens)):
                for f in range(first, min(first + _BLOCK, features)):
                    scale, won = load(gradient[t, f]), winners[t, f]
                    for j in range(width):
                        sums[f, won, j] += scale * tokens[t, j]

    return kernel


def sparse_gradients(tokens: Tensor, weight: Tensor, win: Win) -> tuple[Tensor, Tensor]:
    """By a linear map's inputs (tokens, width), and by its transposed weight."""
    winners, gradient = win
    width, features = tokens.shape[1], gradient.shape[1]
    exact = functional.pad(at_least_float32(tokens), (0, -width % _LANES)).contiguous()
    sums = exact.new_zeros(features, len(weight) // features, exact.shape[1])
    launch(_sum_winning_tokens, (exact.shape[1],), gradient, winners, exact, sums)
    rows = torch.arange(features, dtype=torch.int32).add(winners, alpha=features)
    by_input = functional.embedding_bag(rows, weight, mode="sum", per_sample_weights=gradient)
    return by_input, sums[..., :width].transpose(0, 1).flatten(0, 1).T
