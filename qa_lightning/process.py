"""This process's share of the machine, without importing torch."""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def cores() -> int:
    """Physical cores that this process may use, within any container's quota."""
    import joblib

    return joblib.cpu_count(only_physical_cores=True)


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
