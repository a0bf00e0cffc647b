"""Small tensor functions that the layers share."""

import torch
from torch import Tensor
from torch.nn import functional


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which matrix products on `tensor` run."""
    device = tensor.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensor.dtype


def at_least_float32(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def masked(scores: Tensor, mask: Tensor) -> Tensor:
    return torch.where(mask, scores, -torch.inf)


def attend(scores: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Weighted sums of `values` (B, S, width), by a softmax of `scores` (B, T, S) over real S."""
    return masked(scores, mask[:, None]).softmax(2) @ values


def rows_at(states: Tensor, positions: Tensor) -> Tensor:
    """(B, T, width) at positions (B, S) gives (B, S, width)."""
    rows, steps, width = states.shape
    flat = positions + steps * torch.arange(rows, device=states.device)[:, None]
    return states.reshape(-1, width).index_select(0, flat.flatten()).view(rows, -1, width)


def pool_max(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The maximum of (..., pool, features) over the pool, and where it is."""
    if scores.device.type != "cpu":
        values, winners = scores.max(-2)
        return values, winners
    # Channels-last pooling is vectorised over the features; `max` is not, and is ten times slower.
    *leading, pool, features = scores.shape
    image = scores.reshape(-1, pool, 1, features).permute(0, 3, 1, 2)
    values, winners = functional.max_pool2d(image, (pool, 1), return_indices=True)
    return values.reshape(*leading, features), winners.reshape(*leading, features)


def _bits(tensor: Tensor) -> Tensor:
    """Given bf16, gather and scatter copy the whole tensor to float32 and back; not so integers."""
    return tensor.view(torch.int16) if tensor.element_size() == 2 else tensor


def pool_max_gradient(wins: list[tuple[Tensor, Tensor]], pool: int) -> Tensor:
    """By the scores (..., pool, features), summed over each maximum's (winners, gradient)."""
    *leading, features = wins[0][1].shape
    dense = wins[0][1].new_zeros(*leading, pool, features)
    for number, (winners, gradient) in enumerate(wins):
        won, added = winners.unsqueeze(-2), gradient.unsqueeze(-2)
        if number:
            added = _bits(dense).gather(-2, won).view(dense.dtype).add_(added)
        _bits(dense).scatter_(-2, won, _bits(added))
    return dense
