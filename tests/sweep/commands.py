"""Commands as real processes, started cheaply, whose jobs can be held still at a step.

Each command is a copy of one server that has imported torch and Lightning, so it starts at once.
A test that must signal a job in mid-run holds it at a step, and so needs no long run and no luck.
"""

import multiprocessing
import os
import runpy
import signal
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil
import torch
from lightning import Callback

from qa_lightning.runs.stopping import STOP_SIGNALS
from qa_lightning.sweep import launch, local
from tests.helpers import TOY

# 10 steps, with a pass over dev at 5 and at 10.
JOB = [*TOY, "data.passages=20", "data.batch_size=8", "trainer.log_every_n_steps=2"]
JOB += ["trainer.precision=32", "model.iterations=2"]
_SECONDS = 240


class Hold(Callback):
    """Waits at a step until the job is asked to stop, or the test deletes the file it makes."""

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == int(os.environ["HOLD_AT"]) and trainer.is_global_zero:
            (mark := Path(os.environ["HOLD_IN"], f"held-{os.getpid()}")).touch()
            requests = signal.getsignal(signal.SIGTERM).__self__
            while mark.exists() and not requests.pending():
                time.sleep(0.05)


def _become(module, arguments, cwd, environment, scratch, before):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    output = os.open(scratch / "printed", os.O_WRONLY | os.O_APPEND)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    if before:
        before()
    sys.path.append(str(scratch))
    sys.argv[1:] = arguments
    sys.modules.pop(module, None)
    runpy.run_module(module, run_name="__main__", alter_sys=True)


class Command:
    def __init__(self, scratch, module, arguments, hold_at, before):
        self._scratch, environment = scratch, dict(os.environ)
        (scratch / "printed").touch()
        if hold_at:  # Lightning adds the callbacks that any installed package offers
            (package := scratch / "hold-0.dist-info").mkdir()
            (package / "METADATA").write_text("Name: hold\nVersion: 0\n")
            offer = f"[lightning.pytorch.callbacks_factory]\nhold = {__name__}:Hold\n"
            (package / "entry_points.txt").write_text(offer)
            environment |= {"HOLD_AT": str(hold_at), "HOLD_IN": str(scratch)}
        (scratch / "sitecustomize.py").write_text("import gc; gc.disable()")  # imports go faster
        environment["PYTHONPATH"] += os.pathsep + str(scratch)
        context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
        multiprocessing.set_forkserver_preload(["qa_lightning.sweep.launch", __name__])
        self._process = context.Process(
            target=_become,
            args=(module, list(map(str, arguments)), Path.cwd(), environment, scratch, before),
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def printed(self):
        return (self._scratch / "printed").read_text(encoding="utf-8")

    def wait_for(self, condition):
        deadline = time.monotonic() + _SECONDS
        while not (found := condition()):
            assert self._process.is_alive() and time.monotonic() < deadline, self.printed
            time.sleep(0.05)
        return found

    def held(self, count=1):
        """The ids of the processes that are being held, once there are `count` of them."""
        self.wait_for(lambda: len(list(self._scratch.glob("held-*"))) >= count)
        return [int(mark.name.partition("-")[2]) for mark in self._scratch.glob("held-*")]

    def release(self, pid):
        (self._scratch / f"held-{pid}").unlink()

    def processes(self):
        """Those that the command started, even if it has gone itself."""
        found = []
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == self.pid and psutil.Process(pid).status() != "zombie":
                    found.append(psutil.Process(pid))
        return found

    def end(self, status=0, holding=False):
        """All that the command printed, once it has ended and left no process behind."""
        deadline = time.monotonic() + _SECONDS
        while self._process.is_alive() or self.processes():
            assert time.monotonic() < deadline, self.printed
            for mark in [] if holding else self._scratch.glob("held-*"):
                mark.unlink()
            time.sleep(0.1)
        assert self._process.exitcode == status and "Traceback" not in self.printed, self.printed
        return self.printed

    def kill(self):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.kill()
        self._process.join()


@contextmanager
def started(*arguments, module="qa_lightning.run", hold_at=None, before=None):
    """`python -m MODULE ARGUMENTS`, in a process that first calls `before`. Killed at the end."""
    with tempfile.TemporaryDirectory() as scratch:
        command = Command(Path(scratch), module, arguments, hold_at, before)
        try:
            yield command
        finally:
            command.kill()


def completed(*arguments, status=0, **options):
    with started(*arguments, **options) as command:
        return command.end(status)


def use_threads_before_and_in_jobs():
    def add_up(*_):
        torch.set_num_threads(2)
        return f"Two threads counted {torch.ones(1_000_000).sum():.0f}."

    add_up()
    local.attempt = add_up


def interrupt_jobs_as_they_start():
    local.start_method = lambda: "fork"
    os.register_at_fork(after_in_child=lambda: os.kill(os.getpid(), signal.SIGINT))


def pretend_to_have_two_gpus():
    launch.free_gpu_memory = lambda _: {"GPU-a": 7 << 30, "GPU-b": 7 << 30}
    local.attempt = lambda job, *_: f"Saw {os.environ['CUDA_VISIBLE_DEVICES']}."


def start_jobs_as_on_macos():
    with mock.patch.object(sys, "platform", "darwin"):
        method = local.start_method()
    local.start_method = lambda: method


def folder_of(pid):
    """The run that a process is writing."""
    paths = [Path(file.path) for file in psutil.Process(pid).open_files()]
    return next(path.parent for path in paths if path.name == ".lock")


def same_results(first, second):
    return all(
        (first / name).read_text() == (second / name).read_text()
        for name in ("predictions.json", "curve.csv")
    )
