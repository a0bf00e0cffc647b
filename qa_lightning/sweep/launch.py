"""A multirun from start to end: check, fetch, run, report."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from hydra.core.utils import env_override
from hydra.types import HydraContext
from omegaconf import DictConfig

from qa_lightning import process
from qa_lightning.errors import UserError, printable
from qa_lightning.report.page import write_report
from qa_lightning.report.summary import print_results
from qa_lightning.report.system import load_systems
from qa_lightning.runs.job import Job
from qa_lightning.runs.run import Run, find_runs
from qa_lightning.runs.stopping import Stopped, StopRequests
from qa_lightning.sweep.cluster import run_on_cluster
from qa_lightning.sweep.grid import Grid
from qa_lightning.sweep.local import preload, run_locally
from qa_lightning.sweep.machine import free_gpu_memory, plan_slots
from qa_lightning.sweep.progress import SweepProgress, trained
from qa_lightning.sweep.search import Search
from qa_lightning.sweep.sweep import Sweep


def run_sweep(context: HydraContext, config: DictConfig, arguments: Sequence[str]) -> None:
    sweep = (Search if "n_trials" in config.hydra.sweeper else Grid)(context, config, arguments)
    if sweep.options.dry_run:
        _list_jobs(sweep)
        return
    try:
        if "_target_" in config.hydra.launcher:  # one of Hydra's launchers
            failures = _on_cluster(sweep)
        else:
            with env_override(config.hydra.job.env_set):
                failures = _on_this_machine(sweep)
    except Stopped:
        print("Stopped. The same command resumes the sweep.", file=sys.stderr)
        raise
    StopRequests()  # nothing is left to save, so a signal stops the report at once
    _report(sweep, failures)


def _heading(sweep: Sweep) -> str:
    return printable(f"Sweep {sweep.name}: {sweep.size} {sweep.noun}(s) in {sweep.folder}")


def _list_jobs(sweep: Sweep) -> None:
    print(_heading(sweep))
    for name in sweep.jobs:
        run = Run(sweep.folder / name)
        state = f"unfinished ({trained(run):.0%})" if run.state == "unfinished" else run.state
        print(f"  {state:<18} {name}")


def _on_this_machine(sweep: Sweep) -> dict[Path, str]:
    settings = [job.settings for job in sweep.examples()]
    gpus = free_gpu_memory(settings)
    asked = sweep.asked_at_once()
    slots = plan_slots(settings, gpus, sweep.options.jobs_per_gpu, asked)
    # Finished jobs count too, so that a resumed job has the same threads, and the same arithmetic.
    slots = slots[: sweep.most_at_once()]
    threads = max(1, process.cores() // len(slots))
    preload(sweep.examples())

    stop = StopRequests()
    print(_heading(sweep), flush=True)
    if gpus:
        print(f"Up to {len(slots)} at once, on {len(set(slots))} GPU(s).", flush=True)
    else:
        _warn_if_slow(sweep)
    with sweep.opened(), closing(SweepProgress(sweep)) as progress:
        stop.defer()
        failures = run_locally(sweep, _waiting(sweep, threads), slots, stop, progress.show)
    if number := stop.pending():
        stop.honour(number)
    return failures


def _on_cluster(sweep: Sweep) -> dict[Path, str]:
    at_once = sweep.most_at_once()
    StopRequests()
    print(_heading(sweep), flush=True)
    with sweep.opened(), closing(SweepProgress(sweep)) as progress:
        return run_on_cluster(sweep, _waiting(sweep), at_once, progress.show)


def _waiting(sweep: Sweep, threads: int | None = None) -> Iterator[Job]:
    if finished := len(sweep.jobs) - len(sweep.unfinished()):
        print(f"Skipping {finished} finished {sweep.noun}(s).", flush=True)
    for job in sweep.waiting():
        job.settings.trainer.cpu_processes = 1
        job.settings.trainer.threads = job.settings.trainer.threads or threads
        yield job


def _warn_if_slow(sweep: Sweep) -> None:
    if any(
        settings.budget.name == "paper"
        and settings.data.name == "squad"
        and settings.trainer.max_epochs > 1
        and not settings.trainer.max_steps
        for settings in (job.settings for job in sweep.examples())
    ):
        print(
            "No GPU is in use, and at the papers' budget a job can take hours on a CPU core. "
            "budget=cpu (with make: ARGS=budget=cpu) trains each for one epoch.",
            flush=True,
        )


def _report(sweep: Sweep, failures: dict[Path, str]) -> None:
    # A job that another process held may have been finished by it since.
    unfinished = [job.run.path for job in sweep.unfinished()]
    failures = {path: cause for path, cause in failures.items() if path in unfinished}
    stopped = [path for path in unfinished if path not in failures]
    everything = find_runs(sweep.folder)
    print_results([run for run in everything if run.path.name in sweep.jobs], failures)
    for path in stopped:
        print(f"Stopped: {path.name}, by a signal sent to that {sweep.noun} alone.")
    print(f"Report: {write_report(sweep.folder, load_systems(everything))}")
    sweep.conclude()

    of_all, sentences = f"of {len(sweep.jobs)} {sweep.noun}s", []
    if failures:
        sentences.append(f"{len(failures)} {of_all} failed. The same command retries them.")
    if stopped:
        sentences.append(f"{len(stopped)} {of_all} stopped. The same command resumes them.")
    if sentences:
        sys.stdout.flush()
        raise UserError(" ".join(sentences))
