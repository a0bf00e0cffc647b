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

_devices = ContextVar[tuple[str, ...]]("devices_with_kernels", default=())


@contextlib.contextmanager
def for_job(tokens: float, on_gpu: bool = False) -> Iterator[None]:
    """Uses the kernels within, if a job of this many passage tokens repays them."""
    devices = ("cpu", "cuda") if on_gpu else ("cpu",)
    before = _devices.set(devices if tokens >= WORTHWHILE_TOKENS else ())
    try:
        yield
    finally:
        _devices.reset(before)


def serve(tensor: Tensor) -> bool:
    return "cpu" in _devices.get() and tensor.is_cpu and tensor.dtype != torch.float16


def serve_on_gpu(tensor: Tensor) -> bool:
    suits = tensor.is_cuda and tensor.dtype in (torch.float32, torch.bfloat16)
    return "cuda" in _devices.get() and suits and _triton_works(tensor.device)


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
