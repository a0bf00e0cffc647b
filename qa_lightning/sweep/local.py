"""Runs a sweep's jobs on this machine, each in a process of its own.

So no crash or leak reaches another job. The sweep is one loop, with no thread: it starts a job in
each free slot, waits a moment, and collects the jobs that have ended. If it is asked to stop, it
passes the signal on and waits while the jobs save. If it is killed, they see that it has gone, and
save too. `runs.stopping` explains the job's side.
"""

import ctypes
import gc
import importlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import torch
from lightning import Callback

from qa_lightning.runs.job import Job
from qa_lightning.runs.stopping import STOP_SIGNALS, Stopped, StopRequests, signals_blocked
from qa_lightning.sweep.attempt import attempt, record_failure
from qa_lightning.sweep.sweep import Sweep

_POLL_SECONDS = 0.1
_OMP_PAUSE_HARD = 2  # from omp.h


def start_method() -> str:
    """The cheapest safe way to start a job.

    `fork` copies this process, with torch and Lightning already imported, in milliseconds. But a
    copy can't use CUDA or Numba's threads if this process has touched them. Then jobs are copies
    of a `forkserver`, a fresh process that has done nothing but import. On macOS no copy is safe
    after torch's import, so each job is a new interpreter: `spawn`.
    """
    if sys.platform != "linux":
        return "spawn"
    return "forkserver" if torch.cuda.device_count() or _numba_has_threads() else "fork"


def _numba_has_threads() -> bool:
    try:
        return bool(sys.modules["numba"].threading_layer())
    except (KeyError, ValueError):
        return False


def preload(jobs: Sequence[Job]) -> None:
    """Has the jobs' modules imported once, in whichever process they will be copies of."""
    modules = [__name__, *{job.settings.logger.name for job in jobs} & {"wandb"}]
    multiprocessing.set_forkserver_preload(modules)
    if start_method() == "fork":
        for module in modules:
            importlib.import_module(module)


def run_locally(
    sweep: Sweep,
    jobs: Iterator[Job],
    slots: Sequence[str | None],
    stop: StopRequests,
    show_progress: Callable[[], None],
) -> dict[Path, str]:
    """Returns why each failed job failed. A slot is room for one job: a GPU's name, or None."""
    free, running, failures = list(slots), list[_JobProcess](), {}
    try:
        while not stop.pending():
            if free and (job := next(jobs, None)):
                running.append(_JobProcess(job, sweep.callbacks(job), free.pop(0)))
                continue
            if not running:
                break
            wait([each.process.sentinel for each in running], _POLL_SECONDS)
            for ended in [each for each in running if not each.process.is_alive()]:
                running.remove(ended)
                free.append(ended.gpu)
                if cause := ended.failure():
                    failures[ended.job.run.path] = cause
            show_progress()
    finally:
        for each in running:
            each.process.terminate()
        for each in running:
            each.process.join()
    return failures


class _JobProcess:
    def __init__(self, job: Job, callbacks: Sequence[Callback], gpu: str | None) -> None:
        self.job, self.gpu = job, gpu
        method = start_method()
        if method == "fork":
            _end_openmp_threads()
        else:
            resource_tracker.ensure_running()  # now, as starting it would lift the block below
        context: Any = multiprocessing.get_context(method)
        environment = os.environ | ({"CUDA_VISIBLE_DEVICES": gpu} if gpu else {})
        self._receiver, sender = context.Pipe(duplex=False)
        self.process = context.Process(target=_run_job, args=(job, callbacks, environment, sender))
        with sender, signals_blocked():
            self.process.start()

    def failure(self) -> str | None:
        """Why the process failed, once it has ended. None if its job finished or was stopped."""
        with self._receiver, suppress(EOFError):
            if self._receiver.poll():
                return self._receiver.recv()
        status = self.process.exitcode
        if status in [Stopped(number).code for number in STOP_SIGNALS]:
            return None
        hint = ", as happens when memory runs out" if status == -signal.SIGKILL else ""
        return record_failure(self.job, f"The job's process died with status {status}{hint}.")


def _end_openmp_threads() -> None:
    """A copy has no threads but the main one, and GNU OpenMP would wait for the others forever."""
    with suppress(AttributeError):  # torch was built without it
        ctypes.CDLL(None).omp_pause_resource_all(_OMP_PAUSE_HARD)


def _run_job(
    job: Job, callbacks: Sequence[Callback], environment: dict[str, str], sender: Connection
) -> None:
    """All that a job's process does."""
    gc.freeze()  # or the collector would visit, and so duplicate, the memory shared with the sweep
    os.environ.clear()
    os.environ.update(environment)
    log = job.run.files.log.open("a", buffering=1, encoding="utf-8", errors="backslashreplace")
    sys.stdout = sys.stderr = log
    for descriptor in (1, 2):
        os.dup2(log.fileno(), descriptor)

    sweep, parent = multiprocessing.parent_process(), os.getppid()

    def sweep_has_gone() -> int:
        # `is_alive` watches a pipe, which later copies of the sweep also hold open.
        there = sweep and sweep.is_alive() and os.getppid() == parent
        return 0 if there else signal.SIGTERM

    failure = attempt(job, StopRequests(sweep_has_gone), callbacks)
    with suppress(BrokenPipeError):
        sender.send(failure)
