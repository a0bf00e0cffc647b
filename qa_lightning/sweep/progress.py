"""A sweep's progress, read from its jobs' folders."""

import time

from qa_lightning.runs.run import Run
from qa_lightning.status import StatusLine
from qa_lightning.sweep.sweep import Sweep

_ENDED = ("finished", "failed")
_TRAINING_SHARE = 0.95  # of a job; its last pass over dev is the rest
_SECONDS_BEFORE_ESTIMATE = 20


class SweepProgress:
    """Names each job as it ends, and keeps one line for the whole sweep."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep, self._line = sweep, StatusLine()
        self._states = self._read_states()
        self._done_at_start = self._done()
        self._began = self._shown = time.monotonic()

    def show(self) -> None:
        """Does nothing if it was called within the last second."""
        now = time.monotonic()
        if now - self._shown < 1:
            return
        self._shown = now
        self._name_ended_jobs()
        done = self._done()
        gained = done - self._done_at_start
        if gained <= 0:  # the time that jobs take to start says nothing of their pace
            self._began = now
        elapsed = now - self._began
        left = elapsed / gained * (1 - done) if elapsed > _SECONDS_BEFORE_ESTIMATE else None
        finished = list(self._states.values()).count("finished")
        self._line.show(
            f"{finished} of {self._sweep.size} {self._sweep.noun}s finished", done, left
        )

    def close(self) -> None:
        self._name_ended_jobs()
        self._line.close()

    def _read_states(self) -> dict[str, str]:
        return {name: job.run.state for name, job in list(self._sweep.jobs.items())}

    def _name_ended_jobs(self) -> None:
        before, self._states = self._states, self._read_states()
        for name, state in self._states.items():
            if state in _ENDED and state != before.get(name):
                print(f"{state}: {name}", flush=True)

    def _done(self) -> float:
        shares = (
            1 if state in _ENDED else _TRAINING_SHARE * trained(self._sweep.jobs[name].run)
            for name, state in self._states.items()
        )
        return sum(shares) / self._sweep.size


def trained(run: Run) -> float:
    """The share of its steps that a run has taken."""
    progress = run.read_progress()
    return progress["step"] / progress["steps"] if progress else 0.0
