"""Settings that follow the machine."""

import ctypes
import os
import platform

import joblib
import torch

from qa_lightning.errors import UserError

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def cpu_has_bf16() -> bool:
    """Whether bf16 products run in hardware. oneDNN also emulates them, slower than float32."""
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return native and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def best_precision(device_type: str) -> str:
    """Lightning's name for the fastest precision that is known to be safe on this device."""
    return "bf16-mixed" if device_type == "cpu" and cpu_has_bf16() else "32-true"


def best_device(accelerator: str = "auto", count: int = 1) -> str:
    """`cuda` or `cpu`. Counting GPUs does not start CUDA, so a sweep can still hand them out."""
    if accelerator not in ("auto", "cpu", "gpu", "cuda"):
        raise UserError(f"The device must be auto, cpu or gpu, not {accelerator!r}.")
    gpus = torch.cuda.device_count()
    if accelerator == "cpu" or (accelerator == "auto" and not gpus):
        return "cpu"
    if count > gpus:
        raise UserError(f"This needs {count} GPU(s), and the machine has {gpus}.")
    return "cuda"


def cores() -> int:
    """Physical cores that this process may use, within any container's quota."""
    return joblib.cpu_count(only_physical_cores=True)


def device_name(device_type: str) -> str:
    if device_type == "cuda":
        return torch.cuda.get_device_name()
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine()).strip()


def tune_process(training: bool = False) -> None:
    """Process-wide settings, so the commands make them and `Reader` does not.

    glibc would return each step's tensors to the system, only to fault them back in. It keeps them
    instead, but the code that oneDNN caches for each shape then splits that space, until large
    tensors no longer fit and the heap grows by gigabytes. So training, which meets shapes in
    random order, caches only a few steps' code; generating it again costs a few percent at most.
    """
    if training:
        for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
            os.environ.setdefault(cache, "96")
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        libc.mallopt(_M_ARENA_MAX, 1)  # a thread's own arena would ignore the other two
