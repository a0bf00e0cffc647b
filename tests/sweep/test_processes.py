"""Sweeps and runs as real processes, with real signals."""

import ipaddress
import os
import signal
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from qa_lightning.models.checkpoint import read_checkpoint
from qa_lightning.runs.curve import read_curve
from qa_lightning.runs.run import find_runs
from tests.helpers import job_of, load
from tests.sweep import commands
from tests.sweep.commands import JOB, completed, folder_of, same_results, started
from tests.sweep.copies import copy_next_interpreters

only_linux_forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    completed(*JOB, "table1=row01", f"out={out}")
    return out


def resumed_from(run):
    return load(run / "metrics.json")["resumed_from_step"]


def test_kill_9_costs_little_and_two_processes_cannot_write_one_run(unbroken, train, tmp_path):
    job = [*JOB, "table1=row01", "out=run"]
    with started(*job, "trainer.checkpoint_minutes=0", hold_at=7) as command:
        command.held()
        assert "Another process is already writing" in train(*job, status=1)
    completed(*job)
    assert resumed_from(tmp_path / "run") >= 6
    assert same_results(tmp_path / "run", unbroken)


def test_a_sweep_stops_on_either_signal_and_resumes_exactly(unbroken, train, tmp_path):
    out = tmp_path / "my swéep"
    rows = [*JOB, "table1=row01,row03,row05", "hydra.launcher.n_jobs=2", f"out={out}"]
    # A terminal sends Ctrl-C to every process, and `kill` sends SIGTERM to one.
    for step, send, number in ((2, os.killpg, signal.SIGINT), (7, os.kill, signal.SIGTERM)):
        with started("sweep", "table1", *rows, module="qa_lightning", hold_at=step) as command:
            command.held(2)
            send(command.pid, number)
            assert "The same command resumes" in command.end(128 + number, holding=True)
        assert len(list(out.glob("*/last.ckpt"))) == 2 and not list(out.glob("row05*/curve.csv"))
    assert train("-m", *rows, "hydra.sweeper.dry_run=true").count("unfinished (") == 2
    printed = completed("sweep", "table1", *rows, module="qa_lightning")
    assert "row03" in printed and "Synthetic" in printed and "Paper" not in printed
    (resumed,) = out.glob("row01*")
    assert resumed_from(resumed) >= 7 and same_results(resumed, unbroken)
    assert "Skipping 3 finished" in train("-m", *rows)


@pytest.mark.parametrize("at_once", [1, 2])
def test_ctrl_c_is_quiet_while_a_sweep_is_still_starting_its_jobs(tmp_path, at_once):
    grid = ["-m", *JOB, "seed=0,1", f"hydra.launcher.n_jobs={at_once}", f"out={tmp_path}"]
    with started(*grid, hold_at=1) as command:
        command.wait_for(lambda: list(tmp_path.glob("*/run.json")) and len(command.processes()) > 1)
        os.killpg(command.pid, signal.SIGINT)
        assert "The same command resumes" in command.end(130, holding=True)
    assert not list(tmp_path.glob("*/error.txt"))


@only_linux_forks
def test_a_signal_that_comes_before_a_job_has_its_handler_is_kept_for_it(tmp_path):
    grid = ["-m", *JOB, f"out={tmp_path}"]
    printed = completed(*grid, status=1, before=commands.interrupt_jobs_as_they_start)
    assert "1 of 1 jobs stopped" in printed and not list(tmp_path.glob("*/error.txt"))


def test_on_macos_each_job_is_a_new_interpreter_that_ctrl_c_cannot_kill_as_it_starts(tmp_path):
    def interpreters():
        with suppress(psutil.Error):
            return [each for each in command.processes() if "spawn_main" in str(each.cmdline())]

    grid = ["-m", *JOB, "trainer.max_steps=2", "seed=0,1", "hydra/launcher=basic"]
    with started(*grid, f"out={tmp_path}", before=commands.start_jobs_as_on_macos) as command:
        (first,) = command.wait_for(interpreters)
        first.send_signal(signal.SIGINT)
        time.sleep(0.3)
        first.kill()  # which spares the test its imports
        assert "died with status -9" in command.end(1)
    assert [run.config["seed"] for run in find_runs(tmp_path) if run.metrics] == [1]


@only_linux_forks
def test_a_job_can_use_threads_after_the_sweeps_process_has_used_its_own(tmp_path):
    grid = ["-m", *JOB, f"out={tmp_path}"]
    printed = completed(*grid, status=1, before=commands.use_threads_before_and_in_jobs)
    assert "Two threads counted 1000000." in printed


@only_linux_forks
def test_each_job_sees_only_the_gpu_of_its_slot(tmp_path):
    grid = ["-m", *JOB, "seed=0,1", f"out={tmp_path}"]
    printed = completed(*grid, status=1, before=commands.pretend_to_have_two_gpus)
    assert printed.count("Saw GPU-a.") == printed.count("Saw GPU-b.") == 1


def test_after_kill_9_of_a_sweep_its_jobs_save_and_no_process_stays(tmp_path):
    grid = ["-m", *JOB, "seed=0,1", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    with started(*grid, f"out={tmp_path}", hold_at=2) as command:
        runs = list(map(folder_of, command.held(2)))
        os.kill(command.pid, signal.SIGKILL)
        command.end(-signal.SIGKILL, holding=True)
    for run in runs:
        assert read_checkpoint(run / "last.ckpt")["global_step"] >= 2
        assert "Traceback" not in (run / "log.txt").read_text()


def test_failed_killed_stopped_and_locked_jobs_do_not_stop_the_rest(tmp_path, command):
    out, rates = tmp_path / "grid", "optim.lr=0.001,0.004,1e30,0.002,0.003"
    busy = out / job_of(*JOB, "optim.lr=0.003").name
    busy.mkdir(parents=True)
    grid = ["-m", *JOB, rates, "hydra.launcher.n_jobs=1", f"out={out}"]
    with FileLock(busy / ".lock"), started(*grid, hold_at=2) as sweep:
        for number in (signal.SIGKILL, signal.SIGINT):  # W&B's Stop button sends the second
            (pid,) = sweep.held()
            run = folder_of(pid)
            os.kill(pid, number)
            sweep.release(pid)
        printed = sweep.end(1)
    assert "3 of 5 jobs failed" in printed and "1 of 5 jobs stopped" in printed
    for cause in (
        "died with status -9",
        "loss is not finite",
        "Another process is already writing",
    ):
        (line,) = [line for line in printed.splitlines() if cause in line]
        assert Path(line.partition("Log: ")[2]).exists()
    assert f"Stopped: {run.name}" in printed and not (run / "error.txt").exists()
    assert read_checkpoint(run / "last.ckpt")["global_step"] in (2, 3)
    assert len(list(out.glob("*/metrics.json"))) == 1
    command("report", out)
    assert "loss is not finite" in (out / "report.html").read_text()


def test_two_processes_share_a_run_resume_and_count_each_question_once(tmp_path, command):
    ddp = [*JOB, "trainer.devices=2", f"out={tmp_path / 'run'}"]
    cheaply = partial(copy_next_interpreters, 1)
    with started(*ddp, hold_at=2, before=cheaply) as run:
        sockets = psutil.Process(*run.held()).net_connections()
        assert all(ipaddress.ip_address(socket.laddr.ip).is_loopback for socket in sockets)
        os.kill(run.pid, signal.SIGTERM)
        run.end(143, holding=True)
    printed = completed(*ddp, before=cheaply)
    metrics = load(tmp_path / "run/metrics.json")
    assert metrics["resumed_from_step"] >= 2 and metrics["questions"] == 240
    assert printed.count("Decoding rule") == 1 and "Warning" not in printed
    command("evaluate", "run", "run/dev.json.gz", "--output", "alone.json")
    assert load(tmp_path / "alone.json") == load(tmp_path / "run/predictions.json")
    curve = read_curve(tmp_path / "run/curve.csv")
    assert [row["step"] for row in curve if "dev/f1" in row] == [5, 10]


def test_a_submitit_job_saves_and_resumes_when_pre_empted(tmp_path):
    sweep = ["-m", *JOB, "hydra/launcher=submitit_local", f"out={tmp_path}"]
    # Submitit's controller and the first attempt are copies, and the second is a new interpreter.
    with started(*sweep, hold_at=2, before=partial(copy_next_interpreters, 2)) as command:
        (pid,) = command.held()
        run = folder_of(pid)
        os.kill(pid, signal.SIGUSR2)
        command.end()
    assert resumed_from(run) >= 2
