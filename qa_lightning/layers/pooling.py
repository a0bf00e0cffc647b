"""The maximum over a pool and its gradients, in torch. `kernels.pooling` has the same functions."""

import torch
from torch import Tensor
from torch.nn import functional

from qa_lightning.layers.ops import at_least_float32

BYTE = 256  # up to this pool size, a winner's number is kept in one byte

Win = tuple[Tensor, Tensor]
"""Which member of the pool won, and the gradient that it receives: both (..., features)."""


def pool_max(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The maximum of (..., pool, features) over the pool, and where it is."""
    if scores.device.type != "cpu" or torch.jit.is_tracing():
        values, winners = scores.max(-2)
        return values, winners
    # Channels-last pooling is vectorised over the features; `max` is not, and is ten times slower.
    *leading, pool, features = scores.shape
    image = scores.reshape(-1, pool, 1, features).permute(0, 3, 1, 2)
    values, winners = functional.max_pool2d(image, (pool, 1), return_indices=True)
    return values.reshape(*leading, features), winners.reshape(*leading, features)


def shifted_max(scores: Tensor, shift: Tensor) -> tuple[Tensor, Tensor]:
    """`pool_max` of (B, N, P * features) + (B, P, features)."""
    pool = shift.shape[1]
    values, winners = pool_max(scores.unflatten(2, (pool, -1)) + shift[:, None])
    return values, winners.to(torch.uint8 if pool <= BYTE else torch.int32)


def _bits(tensor: Tensor) -> Tensor:
    """Given bf16, gather and scatter copy the whole tensor to float32 and back; not so integers."""
    return tensor.view(torch.int16) if tensor.element_size() == 2 else tensor


def scores_gradient(wins: list[Win], pool: int) -> Tensor:
    """By the scores (..., pool * features), summed over several maxima of them."""
    *leading, features = wins[0][1].shape
    dense = wins[0][1].new_zeros(*leading, pool, features)
    for number, (winners, gradient) in enumerate(wins):
        won, added = winners.long().unsqueeze(-2), gradient.unsqueeze(-2)
        if number:
            added = _bits(dense).gather(-2, won).view(dense.dtype).add_(added)
        _bits(dense).scatter_(-2, won, _bits(added))
    return dense.flatten(-2)


def shift_gradient(win: Win, pool: int) -> Tensor:
    """By the shift (B, P, features), in float32."""
    winners, exact = win[0].long(), at_least_float32(win[1])
    return exact.new_zeros(len(exact), pool, exact.shape[2]).scatter_add_(1, winners, exact)
