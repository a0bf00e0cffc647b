"""An LSTM's recurrence and its gradient, with every product over whole sequences left to torch.

A task takes `ROWS` rows through time in one direction, so threads never wait for each other.
Direction 0 reads rightward. Gates are in torch's order: input, forget, candidate, output.
Each is kept as a tanh, over its own input: sigmoid(x) = (1 + tanh(x / 2)) / 2.
"""

from math import factorial
from typing import Any

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor, nn

from qa_lightning.layers.kernels.launch import Kernel, launch, load, rounded
from qa_lightning.layers.kernels.tiles import COLUMNS, ROWS, in_panels, multiply
from qa_lightning.layers.ops import at_least_float32, product

_HALF, _ONE, _SATURATED = np.float32(0.5), np.float32(1), np.float32(9)
# The Padé approximant of exp(2x) is p(x) / p(-x), so tanh(x) is p's odd part over its even part.
_ORDER = 13
_P = [
    2**k * factorial(2 * _ORDER - k) / factorial(k) / factorial(_ORDER - k)
    for k in range(_ORDER + 1)
]
_EVEN, _ODD = (tuple(np.float32(c / _P[0]) for c in reversed(_P[odd::2])) for odd in (0, 1))


@njit(error_model="numpy", fastmath={"contract"}, forceinline=True)
def _tanh(x: Any) -> Any:
    """To float32's precision. Unlike the C library's, it takes many elements at once."""
    x = _SATURATED if x > _SATURATED else -_SATURATED if x < -_SATURATED else x
    odd, even = _ODD[0], _EVEN[0]
    for k in range(1, len(_ODD)):
        odd, even = odd * (x * x) + _ODD[k], even * (x * x) + _EVEN[k]
    return x * odd / even


def _forward(size: int) -> Kernel:
    def kernel(gates: Any, lengths: Any, panels: Any, bias: Any, states: Any, cells: Any) -> None:
        rows, _, directions, _ = gates.shape
        for task in prange(directions * -(-rows // ROWS)):
            block, way = divmod(np.int64(task), directions)
            first, last = block * ROWS, min(block * ROWS + ROWS, rows)
            state, cell = _zeros(size, bias), _zeros(size, bias)
            sums = _zeros(panels.shape[1] * COLUMNS, bias)
            for step in range(_longest(lengths, first, last)):
                multiply(state, panels[way], sums)
                for row in range(first, last):
                    if step >= lengths[row]:
                        continue
                    t, own = (lengths[row] - 1 - step if way else step), row - first
                    gate, s, b = gates[row, t, way], sums[own], bias[way]
                    for j in range(4 * size):
                        s[j] += load(gate[j]) + b[j]
                    for j in range(2 * size, 3 * size):  # the candidate alone is not halved
                        s[j] += s[j]
                    for j in range(4 * size):
                        s[j] = _tanh(_HALF * s[j])
                        gate[j] = rounded(s[j], gate)
                    for j in range(size):
                        input_gate, forget_gate = _HALF + _HALF * s[j], _HALF + _HALF * s[size + j]
                        c = forget_gate * cell[own, j] + input_gate * s[2 * size + j]
                        h = (_HALF + _HALF * s[3 * size + j]) * _tanh(c)
                        cell[own, j], state[own, j] = c, h
                        cells[row, t, way, j], states[row, t, way, j] = c, rounded(h, states)

    return kernel


def _backward(size: int) -> Kernel:
    def kernel(
        gates: Any, lengths: Any, panels: Any, cells: Any, by_states: Any, by_gates: Any
    ) -> None:
        rows, _, directions, _ = gates.shape
        for task in prange(directions * -(-rows // ROWS)):
            block, way = divmod(np.int64(task), directions)
            first, last = block * ROWS, min(block * ROWS + ROWS, rows)
            by_cell, by_sums = _zeros(size, cells), _zeros(4 * size, cells)
            by_state, start = _zeros(panels.shape[1] * COLUMNS, cells), _zeros(size, cells)[0]
            for step in range(_longest(lengths, first, last) - 1, -1, -1):
                for row in range(first, last):
                    if step >= lengths[row]:
                        continue
                    t, own = (lengths[row] - 1 - step if way else step), row - first
                    gate, d = gates[row, t, way], by_sums[own]
                    before = cells[row, t + 1 if way else t - 1, way] if step else start
                    for j in range(size):
                        input_gate = _HALF + _HALF * load(gate[j])
                        forget_gate = _HALF + _HALF * load(gate[size + j])
                        candidate = load(gate[2 * size + j])
                        output_gate = _HALF + _HALF * load(gate[3 * size + j])
                        squashed = _tanh(cells[row, t, way, j])
                        dh = by_state[own, j] + load(by_states[row, t, way, j])
                        dc = by_cell[own, j] + dh * output_gate * (_ONE - squashed * squashed)
                        by_cell[own, j] = dc * forget_gate
                        d[j] = dc * candidate * input_gate * (_ONE - input_gate)
                        d[size + j] = dc * before[j] * forget_gate * (_ONE - forget_gate)
                        d[2 * size + j] = dc * input_gate * (_ONE - candidate * candidate)
                        d[3 * size + j] = dh * squashed * output_gate * (_ONE - output_gate)
                    for j in range(4 * size):
                        by_gates[row, t, way, j] = rounded(d[j], by_gates)
                multiply(by_sums, panels[way], by_state)

    return kernel


@njit
def _zeros(width: int, like: Any) -> Any:
    return np.zeros((ROWS, width), like.dtype)


@njit
def _longest(lengths: Any, first: int, last: int) -> int:
    longest = 0
    for row in range(first, last):
        longest = max(longest, lengths[row])
    return longest


class _Recurrence(torch.autograd.Function):
    """Weights are stacked: (directions, 4h, width), (directions, 4h, h) and (directions, 4h)."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, lengths: Tensor, by_input: Tensor, by_state: Tensor, bias: Tensor
    ) -> Tensor:
        directions, _, size = by_state.shape
        by_input = by_input.flatten(0, 1).to(inputs.dtype)
        gates = product(inputs, by_input.T).unflatten(2, (directions, -1))
        states = gates.new_zeros(*gates.shape[:3], size)
        cells = bias.new_empty(states.shape)
        launch(_forward, (size,), gates, lengths, in_panels(by_state.mT), bias, states, cells)
        ctx.save_for_backward(inputs, lengths, by_input, by_state, gates, states, cells)
        return states.flatten(2)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, None, Tensor, Tensor, Tensor]:
        inputs, lengths, by_input, by_state, gates, states, cells = ctx.saved_tensors
        directions, _, size = by_state.shape
        by_gates, gradient = torch.zeros_like(gates), gradient.contiguous().view_as(states)
        launch(_backward, (size,), gates, lengths, in_panels(by_state), cells, gradient, by_gates)
        earlier = torch.zeros_like(states)
        earlier[:, 1:, :1], earlier[:, :-1, 1:] = states[:, :-1, :1], states[:, 1:, 1:]
        tokens, earlier = by_gates.flatten(0, 1), earlier.flatten(0, 1)
        return (
            product(by_gates.flatten(2), by_input) if ctx.needs_input_grad[0] else None,
            None,
            product(inputs.flatten(0, 1).T, tokens.flatten(1)).T.unflatten(0, (directions, -1)),
            torch.stack([product(earlier[:, d].T, tokens[:, d]).T for d in range(directions)]),
            tokens.sum(0),
        )


def recur(ways: tuple[nn.LSTM, ...], inputs: Tensor, lengths: Tensor) -> Tensor:
    """(B, T, width) -> (B, T, directions * h), with zeros at padding."""
    by_input, by_state, *biases = (
        at_least_float32(torch.stack([lstm.get_parameter(f"{name}_l0") for lstm in ways]))
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    return _Recurrence.apply(inputs, lengths, by_input, by_state, sum(biases))
