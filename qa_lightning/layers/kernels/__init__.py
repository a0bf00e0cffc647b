"""Fused CPU loops, which Numba compiles for a layer's sizes and keeps on disk.

Each stands in for a few torch calls, which serve GPUs, and jobs too short to repay compiling.
This file does not import Numba, so those jobs never load it.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

import torch
from torch import Tensor

WORTHWHILE_TOKENS = 500_000
"""Passage tokens in a job from which the kernels save more time than compiling them takes."""

_in_use = ContextVar("kernels_in_use", default=False)


@contextlib.contextmanager
def for_job(tokens: float) -> Iterator[None]:
    """Uses the kernels within, if a job of this many passage tokens repays them."""
    before = _in_use.set(tokens >= WORTHWHILE_TOKENS)
    try:
        yield
    finally:
        _in_use.reset(before)


def serve(tensor: Tensor) -> bool:
    return _in_use.get() and tensor.device.type == "cpu" and tensor.dtype != torch.float16
