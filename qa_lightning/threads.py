"""Spreads independent batches over the CPU's cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch

_MOST_WORKERS = 8  # each holds a batch in memory, and they take turns at Python's lock


def each_in_parallel[T](
    work: Callable[[T], None], items: Sequence[T], costs: Sequence[int]
) -> None:
    """Shares torch's threads among several items at once, as a batch splits poorly over them.

    With too few items to keep workers busy, or one that outweighs the rest, they go in turn.
    """
    threads = torch.get_num_threads()
    workers = min(threads, _MOST_WORKERS, sum(costs) // (2 * max(costs, default=1)))
    if workers < 2:
        for item in items:
            work(item)
        return
    try:
        with ThreadPoolExecutor(workers, initializer=_take, initargs=(threads // workers,)) as pool:
            list(pool.map(work, items))
    finally:
        torch.set_num_threads(threads)  # a worker's count also becomes the default for new threads


def _take(threads: int) -> None:
    torch.get_num_threads()  # a thread's first call applies that default, over its own count
    torch.set_num_threads(threads)
