"""Fused loops, compiled for a layer's sizes and kept on disk: by Numba, or for a GPU by Triton.

Each stands in for a few torch calls, which serve jobs too short to repay compiling.
This file imports neither compiler, so those jobs never load one.
"""

import contextlib
import functools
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


def serve_on_gpu(tensor: Tensor) -> bool:
    suits = tensor.is_cuda and tensor.dtype in (torch.float32, torch.bfloat16)
    return _in_use.get() and suits and _triton_works(tensor.device)


@functools.cache
def _triton_works(device: torch.device) -> bool:
    """It needs a C compiler, Python's headers and a recent card."""
    try:
        from qa_lightning.layers.kernels.gpu_pooling import shifted_max

        zero = torch.zeros(1, 1, 1, dtype=torch.bfloat16, device=device)
        shifted_max(zero, zero)
    except Exception:  # each lack raises its own kind
        return False
    return True
