"""Sweeps and runs as real processes, with real signals."""

import ipaddress
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from qa_lightning.models.stored import read_checkpoint
from qa_lightning.runs.curve import read_curve
from qa_lightning.sweep.workers import Control
from tests.helpers import CLI, RUN, TOY, call, job_of, load

JOB = [*TOY, "data.passages=400", "data.batch_size=8", "trainer.log_every_n_steps=5"]  # 200 steps


@contextmanager
def started(command, *arguments):
    process = subprocess.Popen(
        [*command, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        text=True, start_new_session=True,
    )  # fmt: skip
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def wait_for(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.02)


def past(step, folder):
    return [
        c.parent for c in folder.rglob("curve.csv") if any(r["step"] >= step for r in read_curve(c))
    ]


def same_results(first, second):
    return all(
        (first / n).read_text() == (second / n).read_text()
        for n in ("predictions.json", "curve.csv")
    )


def test_kill_9_costs_little_and_two_processes_cannot_write_one_run(train, tmp_path):
    train(*JOB, "out=unbroken")
    with started(RUN, *JOB, "out=run", "trainer.checkpoint_minutes=0") as process:
        wait_for(lambda: past(20, tmp_path / "run"), process)
        process.send_signal(signal.SIGSTOP)
        assert "Another process is already writing" in train(*JOB, "out=run", status=1)
    train(*JOB, "out=run")
    assert load(tmp_path / "run/metrics.json")["resumed_from_step"] >= 19
    assert same_results(tmp_path / "run", tmp_path / "unbroken")


def test_a_sweep_stops_on_either_signal_and_resumes_exactly(train, tmp_path):
    out = tmp_path / "my swéep"
    sweep = [
        "sweep",
        "table1",
        *JOB,
        "table1=row01,row03,row05",
        "hydra.launcher.n_jobs=2",
        f"out={out}",
    ]
    # A terminal sends Ctrl-C to every process, and `kill` sends SIGTERM to one.
    for step, send, number in ((10, os.killpg, signal.SIGINT), (60, os.kill, signal.SIGTERM)):
        with started(CLI, *sweep) as process:
            wait_for(lambda step=step: past(step, out), process)
            send(process.pid, number)
            printed, _ = process.communicate(timeout=120)
        assert process.returncode == 128 + number and "Traceback" not in printed, printed
        assert list(out.glob("*/last.ckpt")) and not list(out.glob("row05*/curve.csv"))
    printed = call(CLI, *sweep)
    assert "row03" in printed and "Synthetic" in printed and "Paper" not in printed
    resumed = max(out.glob("row*"), key=lambda run: load(run / "metrics.json")["resumed_from_step"])
    assert load(resumed / "metrics.json")["resumed_from_step"] >= 60
    train(*JOB, f"table1={resumed.name[:5]}", "out=unbroken")
    assert same_results(resumed, tmp_path / "unbroken")
    assert "Skipping 3 finished" in train("-m", *sweep[2:])


def descendants(process, named):
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if named in " ".join(child.cmdline()):
                yield child


def interrupt_helpers_until_torch_loads(process):
    """Ctrl-C may find a worker or a fork server at any point of its start, so try them all."""
    for helper in (*descendants(process, "LokyProcess"), *descendants(process, "forkserver")):
        with suppress(psutil.Error):
            helper.send_signal(signal.SIGINT)
            if "forkserver" in " ".join(helper.cmdline()) and helper.memory_info().rss > 100e6:
                return True


@pytest.mark.parametrize("at_once", [1, 2])
def test_ctrl_c_is_quiet_while_a_sweep_is_still_starting_its_jobs(tmp_path, at_once):
    grid = ["-m", *JOB, "seed=0,1", f"hydra.launcher.n_jobs={at_once}", f"out={tmp_path}"]
    with started(RUN, *grid) as process:
        wait_for(lambda: interrupt_helpers_until_torch_loads(process), process)
        os.killpg(process.pid, signal.SIGINT)
        printed, _ = process.communicate(timeout=120)
    assert process.returncode == 130 and "Traceback" not in printed, printed
    assert "The same command resumes" in printed and not list(tmp_path.glob("*/error.txt"))


def test_after_kill_9_of_a_sweep_its_jobs_save_and_no_process_stays(tmp_path):
    grid = ["-m", *JOB, "trainer.max_epochs=1000", "seed=0,1", "hydra.launcher.n_jobs=2"]
    with started(RUN, *grid, f"out={tmp_path}") as process:
        wait_for(lambda: len(past(5, tmp_path)) == 2, process)
        process.kill()
        process.communicate(timeout=120)  # every process of the sweep holds this pipe
    for run in past(5, tmp_path):
        assert read_checkpoint(run / "last.ckpt")["global_step"] >= 5
        assert "Traceback" not in (run / "log.txt").read_text()


def holder_of(lock):
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if link.readlink() == lock:
                return int(link.parts[2])


@pytest.mark.skipif(not Path("/proc").exists(), reason="finds a job's process through /proc")
def test_failed_killed_and_locked_jobs_do_not_stop_the_rest(tmp_path, command):
    out = tmp_path / "grid"
    grid = ["-m", *JOB, "optim.lr=0.001,1e30,0.002,0.003", "hydra.launcher.n_jobs=1", f"out={out}"]
    busy = out / job_of(*JOB, "optim.lr=0.003").name
    busy.mkdir(parents=True)
    with FileLock(busy / ".lock"), started(RUN, *grid) as process:
        wait_for(lambda: past(5, out), process)
        os.kill(holder_of(past(5, out)[0] / ".lock"), signal.SIGKILL)
        printed, _ = process.communicate(timeout=180)
    assert process.returncode == 1 and "3 of 4 jobs failed" in printed, printed
    for cause in (
        "died with status -9",
        "loss is not finite",
        "Another process is already writing",
    ):
        (line,) = [line for line in printed.splitlines() if cause in line]
        assert Path(line.partition("Log: ")[2]).exists()
    assert len(list(out.glob("*/metrics.json"))) == 1
    command("report", out)
    assert "loss is not finite" in (out / "report.html").read_text()


def test_two_processes_share_a_run_resume_and_count_each_question_once(tmp_path, command):
    ddp = [*JOB, "trainer.devices=2", "trainer.precision=32", f"out={tmp_path / 'run'}"]
    with started(RUN, *ddp) as process:
        wait_for(lambda: past(20, tmp_path), process)
        sockets = psutil.Process(process.pid).net_connections()
        assert all(ipaddress.ip_address(socket.laddr.ip).is_loopback for socket in sockets)
        process.terminate()
        assert process.wait(60) == 143
    printed = call(RUN, *ddp)
    metrics = load(tmp_path / "run/metrics.json")
    assert metrics["resumed_from_step"] >= 20 and metrics["questions"] == 240
    assert printed.count("Decoding rule") == 1 and "Warning" not in printed
    command("evaluate", "run", "run/dev.json.gz", "--output", "alone.json")
    assert load(tmp_path / "alone.json") == load(tmp_path / "run/predictions.json")
    assert [row["step"] for row in read_curve(tmp_path / "run/curve.csv") if "dev/f1" in row] == [
        100,
        200,
    ]


@pytest.mark.skipif(not Path("/proc").exists(), reason="finds a job's process through /proc")
def test_a_submitit_job_saves_and_resumes_when_pre_empted(tmp_path):
    with started(RUN, "-m", *JOB, "hydra/launcher=submitit_local", f"out={tmp_path}") as process:
        wait_for(lambda: past(20, tmp_path), process)
        (run,) = past(20, tmp_path)
        os.kill(holder_of(run / ".lock"), signal.SIGUSR2)
        printed, _ = process.communicate(timeout=180)
    assert process.returncode == 0, printed
    assert load(run / "metrics.json")["resumed_from_step"] >= 20


def test_running_jobs_hold_different_slots_and_a_freed_one_is_taken_again(tmp_path):
    control = Control(tmp_path, os.getpid())
    with control.slot() as first:
        with control.slot() as second:
            assert (first, second) == (0, 1)
        with control.slot() as third:
            assert third == 1
