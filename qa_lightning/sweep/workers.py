"""Runs a sweep's jobs, each in its own process, so that no failure or leak reaches another."""

import itertools
import multiprocessing
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

from filelock import FileLock, Timeout
from omegaconf import DictConfig

from qa_lightning.errors import explain
from qa_lightning.runs.claim import FolderInUse
from qa_lightning.runs.job import Job
from qa_lightning.runs.stopping import STOP_SIGNALS, ClusterRequests, Stopped, StopRequests
from qa_lightning.storage import write_text
from qa_lightning.sweep.shield import end_with

# Each worker imports these once, and its jobs start as copies. loky's own start method must be
# known to them, as they inherit its name.
_PRELOAD = ["joblib.externals.loky", "qa_lightning.training.fit"]


@dataclass
class Control:
    """What a sweep and its jobs share, through a folder that all of them can see."""

    folder: Path
    owner: int | None
    """The sweep's process, if the jobs run on its machine and should not outlive it."""

    def request_stop(self, number: int) -> None:
        with suppress(OSError):
            (self.folder / f"stop-{number}").touch()

    def stop_signal(self) -> int:
        return next((n for n in STOP_SIGNALS if (self.folder / f"stop-{n}").exists()), 0)

    @contextmanager
    def slot(self) -> Iterator[int]:
        """The lowest number that no running job holds."""
        for number in itertools.count():
            try:
                held = FileLock(self.folder / f"slot-{number}").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                yield number
            return


@dataclass
class Worker:
    """What Hydra's launcher calls for each job. Returns why the job failed, or None."""

    jobs: dict[str, Job]
    control: Control
    gpus: list[str]

    def __call__(self, config: DictConfig) -> str | None:
        job, owner = self.jobs[config.out], self.control.owner
        if owner is None:  # the cluster's scheduler keeps jobs apart
            with job.run.files.log.open("a", buffering=1) as log, redirect_stdout(log):
                return _attempt(job, self.control, ClusterRequests(self.control.stop_signal))
        if os.getpid() != owner:
            end_with(owner)
        if self.control.stop_signal():
            return None
        with self.control.slot() as slot:
            return self._in_new_process(
                job, self.gpus[slot % len(self.gpus)] if self.gpus else None
            )

    def _in_new_process(self, job: Job, gpu: str | None) -> str | None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOAD)
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=_child, args=(job, self.control, gpu, sender))
        try:
            with sender:
                process.start()
            return receiver.recv()
        except (EOFError, ConnectionError):
            if self.control.stop_signal():
                return None
            if process.pid:
                process.join()
            hint = ", as happens when memory runs out" if process.exitcode == -9 else ""
            return _record(job, f"The job's process died with status {process.exitcode}{hint}.")
        finally:
            if process.pid:
                process.join()


def _child(job: Job, control: Control, gpu: str | None, sender: Connection) -> None:
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    with job.run.files.log.open("a") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    parent = multiprocessing.parent_process()
    assert parent is not None
    try:
        stop = StopRequests(lambda: control.stop_signal() if parent.is_alive() else signal.SIGTERM)
    except Stopped as stopped:  # by a signal that was waiting for the shield to lift
        return control.request_stop(stopped.number)
    failure = _attempt(job, control, stop)
    with suppress(BrokenPipeError):
        sender.send(failure)


def _attempt(job: Job, control: Control, stop: StopRequests) -> str | None:
    try:
        if not stop.pending():
            from qa_lightning.training.fit import train

            train(job, stop)
    except Stopped as stopped:
        control.request_stop(stopped.number)
    except FolderInUse as error:
        return str(error)
    except Exception as error:
        with suppress(OSError):
            traceback.print_exc(file=sys.stdout)
        return _record(job, explain(error) or f"{type(error).__name__}: {error}")
    return None


def _record(job: Job, failure: str) -> str:
    with suppress(OSError):
        write_text(job.run.files.error, failure)
    return failure
