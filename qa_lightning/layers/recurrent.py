"""LSTMs over padded rows, exact without packing."""

from typing import Any

import torch
from torch import Tensor, nn

from qa_lightning.layers import kernels
from qa_lightning.layers.dropout import Dropout
from qa_lightning.layers.ops import at_least_float32, compute_dtype
from qa_lightning.layers.streams import side_by_side


class _Permute(torch.autograd.Function):
    """Reorders rows. Knowing the inverse makes the gradient a copy, not a scattered sum."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
        ctx.save_for_backward(inverse)
        return rows.index_select(0, order)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.saved_tensors[0]), None, None


def _lstm(width: int, hidden: int) -> nn.LSTM:
    lstm = nn.LSTM(width, hidden)
    with torch.no_grad():
        lstm.get_parameter("bias_ih_l0")[hidden : 2 * hidden] += 1  # remember at first
    return lstm


def _states(lstm: nn.LSTM, inputs: Tensor) -> Tensor:
    """Autocast would give cuDNN float16, not bf16, and small gradients would round to zero."""
    if not inputs.is_cuda:
        return lstm(inputs)[0]
    with torch.autocast("cuda", enabled=False):
        return lstm(at_least_float32(inputs))[0].to(inputs.dtype)


def _run(lstm: nn.LSTM, inputs: Tensor, positions: Tensor) -> Tensor:
    """Reads each row in the order `positions` (B, T), which must be its own inverse."""
    rows, steps, width = inputs.shape
    row = torch.arange(rows, device=inputs.device)[:, None]
    to_time_major = (row * steps + positions).T.flatten()
    to_batch_major = (positions * rows + row).flatten()
    ordered = _Permute.apply(inputs.reshape(-1, width), to_time_major, to_batch_major)
    states = _states(lstm, ordered.view(steps, rows, width)).flatten(0, 1)
    return _Permute.apply(states, to_batch_major, to_time_major).view(rows, steps, -1)


def _takes_kernel(inputs: Tensor) -> bool:
    """In training alone. The kernel rounds differently from torch's LSTM, and serves only large
    jobs, so using it for answers would make them depend on how many questions are asked."""
    return kernels.serve(inputs) and torch.is_grad_enabled()


def _read(ways: tuple[nn.LSTM, ...], inputs: Tensor, mask: Tensor) -> Tensor:
    """The states of a rightward LSTM, and of a leftward one if given.

    The leftward one reads each row reversed within its own length, so that padding comes last for
    both and can't reach a real token. Packed sequences would do that too, but on the CPU they miss
    torch's fused kernel.
    """
    if _takes_kernel(inputs):
        from qa_lightning.layers.kernels.lstm import recur

        return recur(ways, inputs, mask.sum(1))
    steps = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
    if len(ways) == 1:
        return _run(ways[0], inputs, steps)
    mirrored = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps)
    both = side_by_side(
        lambda: _run(ways[0], inputs, steps), lambda: _run(ways[1], inputs, mirrored), inputs
    )
    return torch.cat(both, 2)


class LSTM(nn.Module):
    """Left to right, with dropout on the input: (B, T, width) -> (B, T, hidden)."""

    def __init__(self, width: int, hidden: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.rightward = _lstm(width, hidden)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        return _read((self.rightward,), self.dropout(inputs.to(compute_dtype(inputs))), mask)


class BiLSTM(nn.Module):
    """Both ways, with dropout on the input: (B, T, width) -> (B, T, 2 * hidden)."""

    def __init__(self, width: int, hidden: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.rightward, self.leftward = _lstm(width, hidden), _lstm(width, hidden)

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        inputs = self.dropout(inputs.to(compute_dtype(inputs)))
        return _read((self.rightward, self.leftward), inputs, mask)
