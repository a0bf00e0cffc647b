"""Compiles a kernel for given sizes, and calls it on tensors with torch's number of threads."""

import functools
import pickle
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numba.extending import overload
from torch import Tensor

from qa_lightning.storage import digest

Kernel = Callable[..., None]

_OPTIONS: dict[str, Any] = {"parallel": True, "error_model": "numpy", "fastmath": {"contract"}}
_one_at_a_time = threading.Lock()  # without OpenMP, Numba aborts on concurrent calls


def load(stored: Any) -> Any:
    """In a kernel: an array's element as a float. NumPy has no bf16, so that comes as uint16."""


def rounded(value: Any, array: Any) -> Any:
    """In a kernel: a float as an element of `array`."""


@overload(load)
def _load(stored: Any) -> Any:
    def widen(stored: Any) -> Any:
        return np.uint32(np.uint32(stored) << 16).view(np.float32)

    def keep(stored: Any) -> Any:
        return stored

    return widen if stored == numba.uint16 else keep


@overload(rounded)
def _rounded(value: Any, array: Any) -> Any:
    def to_nearest_even(value: Any, array: Any) -> Any:
        bits = np.float32(value).view(np.uint32)
        return np.uint16((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)

    def keep(value: Any, array: Any) -> Any:
        return value

    return to_nearest_even if array.dtype == numba.uint16 else keep


@functools.cache
def _start_threads() -> None:
    """OpenMP's threads are torch's own, so two pools don't compete. Starting resets their count."""
    numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]
    threads = torch.get_num_threads()
    numba.get_num_threads()
    torch.set_num_threads(threads)


@functools.cache
def _compiled(make: Callable[..., Kernel], sizes: tuple[int, ...], types: tuple) -> Kernel:
    _start_threads()
    kernel = make(*sizes)
    # The name picks the cache's files. Processes that compile variants of one name mix them up,
    # and Numba notices no change outside the kernel's own file.
    sources = sorted(path.read_text("utf-8") for path in Path(__file__).parent.glob("*.py"))
    version = digest(sources, torch.backends.cpu.get_cpu_capability())[:8]
    variant = (make.__name__, *sizes, types[0][0], version)
    kernel.__qualname__ = "_".join(map(str, variant))
    signature = tuple(numba.types.Array(numba.from_dtype(d), n, "C") for d, n in types)
    try:
        return numba.njit(signature, cache=True, **_OPTIONS)(kernel)
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # a cache that won't serve
        return numba.njit(signature, **_OPTIONS)(kernel)


def launch(make: Callable[..., Kernel], sizes: tuple[int, ...], *tensors: Tensor) -> None:
    """Runs `make(*sizes)`. Tensors are contiguous, and the first one's type decides the others'."""
    arrays = [
        (t.view(torch.uint16) if t.dtype == torch.bfloat16 else t).detach().numpy() for t in tensors
    ]
    with _one_at_a_time:
        kernel = _compiled(make, sizes, tuple((array.dtype, array.ndim) for array in arrays))
        numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
        kernel(*arrays)
