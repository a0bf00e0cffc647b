"""Keeps Ctrl-C from the processes between a sweep and its jobs, and ends them with the sweep."""

import functools
import multiprocessing.resource_tracker
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from joblib.externals.loky.backend import resource_tracker

from qa_lightning.runs.stopping import STOP_SIGNALS

T = TypeVar("T")


def shielded(launch: Callable[[], T]) -> T:
    """Calls `launch` in a thread that blocks the stop signals, while this one goes on hearing them.

    Processes inherit the block, so it holds from their first instruction, before any handler could.
    Without it one worker's death makes joblib kill the rest. A job lifts it in `StopRequests`.
    """
    for tracker in (multiprocessing.resource_tracker, resource_tracker):
        tracker.ensure_running()  # now, as starting one lifts the block
    with ThreadPoolExecutor(1) as thread:
        thread.submit(signal.pthread_sigmask, signal.SIG_BLOCK, STOP_SIGNALS)
        return thread.submit(launch).result()


@functools.cache
def end_with(parent: int) -> None:
    """Ends this process once `parent` has gone. joblib's workers would idle on for five minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
