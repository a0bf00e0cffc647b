"""Independent work at the same time, within a CUDA graph."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor


@functools.cache
def _second_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device, priority=-1)  # so never the one that torch captures on


def side_by_side[T](first: Callable[[], T], second: Callable[[], T], on: Tensor) -> tuple[T, T]:
    """Both results. In a graph, neither waits for the other, going forward or backward.

    Most of these readers' kernels fill only a part of a GPU. Outside a graph, Python could not
    launch them fast enough for that to matter.
    """
    if not (on.is_cuda and torch.cuda.is_current_stream_capturing()):
        return first(), second()
    main, side = torch.cuda.current_stream(), _second_stream(on.device)
    side.wait_stream(main)
    one = first()
    with torch.cuda.stream(side):
        other = second()
    main.wait_stream(side)
    return one, other
