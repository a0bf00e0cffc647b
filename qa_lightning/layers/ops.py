"""Small tensor functions that the layers share."""

from collections.abc import Sequence

import torch
from torch import Tensor

_ONEDNN = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which matrix products on `tensor` run."""
    device = tensor.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensor.dtype


def at_least_float32(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right` for a matrix on the right, without autograd.

    torch gives float32 to MKL, which on AMD's processors runs at half of oneDNN's rate.
    """
    if _ONEDNN and left.is_cpu and left.dtype == torch.float32 and not torch.jit.is_tracing():
        dense = right if right.T.is_contiguous() else right.contiguous()  # gaps make it crawl
        return torch.ops.mkldnn._linear_pointwise(left, dense.T, None, "none", [], "")
    return left @ right


def joined(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    """`torch.cat`, without its copy of a lone part."""
    return parts[0] if len(parts) == 1 else torch.cat(tuple(parts), axis)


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
