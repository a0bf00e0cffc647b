"""A multirun that checks first, survives failures and signals, and ends with its table."""

import os
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import torch
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, read_write

from qa_lightning import hardware
from qa_lightning.config.command_line import quoted
from qa_lightning.config.naming import by_key
from qa_lightning.errors import UserError
from qa_lightning.report.page import write_report
from qa_lightning.report.summary import print_results
from qa_lightning.report.system import load_systems
from qa_lightning.runs.claim import FolderInUse, check_folder, claim_folder
from qa_lightning.runs.job import Job
from qa_lightning.runs.run import Run, find_runs
from qa_lightning.runs.stopping import STOP_SIGNALS, Stopped, StopRequests
from qa_lightning.status import StatusLine
from qa_lightning.storage import digest
from qa_lightning.sweep.shield import shielded
from qa_lightning.sweep.sweep import Sweep, plan_sweep
from qa_lightning.sweep.workers import Control, Worker
from qa_lightning.training.prepare import prepare

_BYTES_PER_JOB = 3 << 30
_REQUEUES = 20


def run_sweep(context: HydraContext, config: DictConfig, arguments: Sequence[str]) -> None:
    sweep = plan_sweep(context, config, arguments)
    if config.hydra.sweeper.dry_run:
        _list_jobs(sweep)
        return
    on_cluster = "submitit" in config.hydra.launcher._target_
    gpus = [] if on_cluster else _gpus(sweep)
    print(f"Sweep {sweep.name}: {len(sweep.jobs)} job(s) in {sweep.folder}", flush=True)
    _warn_if_slow(sweep, on_cluster or bool(gpus))
    StopRequests()
    jobs = _prepare(sweep)
    waiting = [job for job in jobs if job.run.state != "finished"]
    _share_machine(config, jobs, len(waiting), gpus, on_cluster)

    if len(waiting) < len(jobs):
        print(f"Skipping {len(jobs) - len(waiting)} finished job(s).", flush=True)
    failures: dict[Path, str] = {}
    if waiting:
        folder = Path(tempfile.mkdtemp(prefix=".sweep-", dir=sweep.folder)).resolve()
        control = Control(folder, None if on_cluster else os.getpid())
        with _watching(jobs, control):
            worker = Worker({str(job.settings.out): job for job in waiting}, control, gpus)
            failures = _launch(context, config, sweep, worker)
        number = control.stop_signal()
        shutil.rmtree(folder, ignore_errors=True)
        if number:
            print("Stopped. The same command resumes the sweep.", file=sys.stderr)
            raise Stopped(number)

    # A job that another process held may have been finished by it since.
    unfinished = [job.run.path for job in jobs if job.run.state != "finished"]
    failures = {path: cause for path, cause in failures.items() if path in unfinished}
    everything = find_runs(sweep.folder)
    print_results([run for run in everything if run.path.name in sweep.jobs], failures)
    print(f"Report: {write_report(sweep.folder, load_systems(everything))}")
    if count := len(unfinished):
        raise UserError(f"{count} of {len(jobs)} jobs failed. The same command retries them.")


def _list_jobs(sweep: Sweep) -> None:
    print(f"Sweep {sweep.name}: {len(sweep.jobs)} job(s) in {sweep.folder}")
    for name in sweep.jobs:
        folder = Run(sweep.folder / name)
        state, progress = folder.state, folder.read_progress()
        if state == "unfinished" and progress:
            state += f" ({progress['step'] / progress['steps']:.0%})"
        print(f"  {state:<18} {name}")


def _gpus(sweep: Sweep) -> list[str]:
    wanted = {job.settings.trainer.accelerator for job, _ in sweep.jobs.values()}
    if "cuda" not in {hardware.best_device(accelerator) for accelerator in wanted}:
        return []
    visible, count = os.environ.get("CUDA_VISIBLE_DEVICES"), torch.cuda.device_count()
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]


def _warn_if_slow(sweep: Sweep, accelerated: bool) -> None:
    settings = [job.settings for job, _ in sweep.jobs.values()]
    if not accelerated and any(
        s.budget.name == "paper"
        and s.data.name == "squad"
        and s.trainer.max_epochs > 1
        and not s.trainer.max_steps
        for s in settings
    ):
        print(
            "No GPU is in use, and at the papers' budget a job can take hours on a CPU core. "
            "budget=cpu (with make: ARGS=budget=cpu) trains each for one epoch.",
            flush=True,
        )


def _prepare(sweep: Sweep) -> list[Job]:
    """Fetches every file and checks every folder, and only then marks the folders as ours."""
    group = f"{sweep.name}-{digest(str(sweep.folder.resolve()))[:6]}"
    jobs = [
        prepare(job, sweep.folder / name, group, position)
        for position, (name, (job, _)) in enumerate(sweep.jobs.items())
    ]
    for job in jobs:
        check_folder(job)
    for job in jobs:
        with suppress(FolderInUse), claim_folder(job):
            pass
    return jobs


def _share_machine(
    config: DictConfig, jobs: list[Job], waiting: int, gpus: list[str], on_cluster: bool
) -> None:
    """One job per core or GPU, unless the user has said otherwise.

    Finished jobs count too, so that a resumed job has the same threads, and the same arithmetic.
    """
    launcher, cores, at_once = config.hydra.launcher, hardware.cores(), 1
    with read_write(launcher):
        if "n_jobs" in launcher:
            memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            room = len(gpus) * config.hydra.sweeper.jobs_per_gpu or min(
                cores, memory // _BYTES_PER_JOB
            )
            at_once = max(1, min(launcher.n_jobs if launcher.n_jobs > 0 else room, len(jobs)))
            launcher.n_jobs, launcher.batch_size = min(at_once, waiting), "1"
        asked = by_key(config.hydra.overrides.hydra)
        if launcher.get("max_num_timeout") == 0 and "hydra.launcher.max_num_timeout" not in asked:
            launcher.max_num_timeout = _REQUEUES
    for job in jobs:
        options = job.settings.trainer
        options.cpu_processes = 1
        if not on_cluster:
            options.threads = options.threads or max(1, cores // at_once)


def _launch(
    context: HydraContext, config: DictConfig, sweep: Sweep, worker: Worker
) -> dict[Path, str]:
    with read_write(config.hydra):
        config.hydra.sweep.dir = str(sweep.folder)
    launcher = Plugins.instance().instantiate_launcher(context, worker, config)
    overrides = [[*sweep.jobs[Path(out).name][1], f"out={quoted(out)}"] for out in worker.jobs]
    launch = partial(launcher.launch, overrides, initial_job_idx=0)
    try:
        returns = shielded(launch) if worker.control.owner else launch()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"The launcher gave up ({type(error).__name__}: {cause}). Finished work is kept, and "
            "the same command resumes the sweep."
        ) from None
    failures = zip(worker.jobs, (job.return_value for job in returns), strict=True)
    return {Path(out): failure for out, failure in failures if failure}


@contextmanager
def _watching(jobs: list[Job], control: Control) -> Iterator[None]:
    """Shows overall progress, and passes signals on to the jobs."""

    def on_signal(number: int, _: object) -> None:
        control.request_stop(number)
        if control.owner is None:  # queued jobs could keep us waiting for hours
            print("The jobs will save and stop. The same command resumes them.", file=sys.stderr)
            raise Stopped(number)

    for number in STOP_SIGNALS:
        signal.signal(number, on_signal)
    done = threading.Event()
    thread = threading.Thread(target=_show_progress, args=(jobs, done), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _show_progress(jobs: list[Job], done: threading.Event) -> None:
    def share(folder: Run, state: str) -> float:
        if state in ("finished", "failed"):
            return 1.0
        progress = folder.read_progress()
        return 0.95 * progress["step"] / progress["steps"] if progress else 0.0  # then dev

    folders = [job.run for job in jobs]
    line, began, states = StatusLine(), time.monotonic(), [folder.state for folder in folders]
    at_start = sum(map(share, folders, states)) / len(jobs)
    while True:
        last_round = done.wait(1)
        before, states = states, [folder.state for folder in folders]
        for folder, old, new in zip(folders, before, states, strict=True):
            if new != old and new in ("finished", "failed"):
                print(f"{new}: {folder.path.name}", flush=True)
        if last_round:
            return line.close()
        progress = sum(map(share, folders, states)) / len(jobs)
        if progress <= at_start:  # the jobs' start says nothing of their pace
            began = time.monotonic()
        gained, elapsed = progress - at_start, time.monotonic() - began
        left = elapsed / gained * (1 - progress) if gained > 0 and elapsed > 20 else None
        line.show(f"{states.count('finished')} of {len(jobs)} jobs finished", progress, left)
