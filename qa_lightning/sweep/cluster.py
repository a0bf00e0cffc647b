"""Hands a sweep's jobs to one of Hydra's launchers, such as submitit for Slurm.

The scheduler gives each job a process, on some other machine. No signal reaches it from here, so
the sweep asks its jobs to stop by making a file that they all watch.
"""

import signal
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hydra.core.plugins import Plugins
from lightning import Callback
from omegaconf import DictConfig, read_write

from qa_lightning.config.command_line import quoted
from qa_lightning.config.naming import by_key
from qa_lightning.errors import UserError
from qa_lightning.runs.job import Job
from qa_lightning.runs.stopping import ClusterRequests, Stopped
from qa_lightning.sweep.attempt import attempt
from qa_lightning.sweep.sweep import Sweep

_REQUEUES = 20


def run_on_cluster(
    sweep: Sweep, jobs: Iterator[Job], at_once: int, show_progress: Callable[[], None]
) -> dict[Path, str]:
    """Returns why each failed job failed. A signal ends it at once: a queue can take hours."""
    hydra = sweep.config.hydra
    asked = by_key(hydra.overrides.hydra)
    with read_write(hydra):
        hydra.sweep.dir = str(sweep.folder)
        if (
            hydra.launcher.get("max_num_timeout") == 0
            and "hydra.launcher.max_num_timeout" not in asked
        ):
            hydra.launcher.max_num_timeout = _REQUEUES
    stop_file = sweep.folder.resolve() / f".stop-{uuid.uuid4().hex[:8]}"
    failures: dict[Path, str] = {}
    try:
        with _every_second(show_progress):
            while batch := list(islice(jobs, at_once)):
                failures |= _launch(sweep, batch, stop_file)
    except Stopped:
        with suppress(OSError):
            stop_file.touch()
        print("The jobs will save and stop by themselves.", file=sys.stderr)
        raise
    return failures


def _launch(sweep: Sweep, jobs: list[Job], stop_file: Path) -> dict[Path, str]:
    batch = _Batch({str(job.run.path): (job, sweep.callbacks(job)) for job in jobs}, stop_file)
    launcher = Plugins.instance().instantiate_launcher(sweep.context, batch, sweep.config)
    overrides = [[*sweep.overrides[Path(out).name], f"out={quoted(out)}"] for out in batch.jobs]
    try:
        causes = [job.return_value for job in launcher.launch(overrides, initial_job_idx=0)]
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"The launcher gave up ({type(error).__name__}: {cause}). Finished work is kept, and "
            "the same command resumes the sweep."
        ) from None
    return {job.run.path: cause for job, cause in zip(jobs, causes, strict=True) if cause}


@dataclass
class _Batch:
    """What the launcher calls in each job's process, with that job's config."""

    jobs: dict[str, tuple[Job, list[Callback]]]
    stop_file: Path

    def __call__(self, config: DictConfig) -> str | None:
        job, callbacks = self.jobs[config.out]
        stop = ClusterRequests(lambda: signal.SIGTERM if self.stop_file.exists() else 0)
        with (
            job.run.files.log.open("a", buffering=1, encoding="utf-8") as log,
            redirect_stdout(log),
            suppress(Stopped, KeyboardInterrupt),
        ):
            return attempt(job, stop, callbacks)
        return None


@contextmanager
def _every_second(action: Callable[[], None]) -> Iterator[None]:
    """In a thread, as a launcher returns only when all its jobs have ended."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(1):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
