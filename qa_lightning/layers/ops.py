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
