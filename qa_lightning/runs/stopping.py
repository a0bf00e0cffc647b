"""Turns a signal into a request, which training honours once it has saved.

Python runs a signal's handler between any two lines of the main thread: perhaps halfway through an
optimizer step, when the weights fit no checkpoint. So a run goes through two phases.

1. While it loads, it has nothing to lose, and the handler raises `Stopped` at once.
2. Once it has loaded, it calls `defer`. From then on the handler only notes the signal. Between
   steps, training asks `pending`; if a signal has come, it saves and calls `honour`, which raises.

Only the first signal counts, so a second Ctrl-C can't cut the saving short.

A signal stops the process that receives it, and no other. Ctrl-C stops a whole sweep because the
terminal sends it to every process, and SIGTERM does because the sweep passes it on to its jobs.
"""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stopped(SystemExit):
    """Exits with the shell's status for the signal: 130 for Ctrl-C, 143 for SIGTERM."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number


@contextmanager
def signals_blocked() -> Iterator[None]:
    """For starting a process that must not die of a signal before it has a handler.

    The process inherits the block. The system keeps any signal that comes meanwhile, and delivers
    it when that process makes its `StopRequests`.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class StopRequests:
    """Listens for SIGINT and SIGTERM from the moment it is made.

    `from_sweep` is a further source of requests: it returns a signal's number, or 0.
    """

    def __init__(self, from_sweep: Callable[[], int] = lambda: 0) -> None:
        self._from_sweep = from_sweep
        self._received, self._deferring = 0, False
        self._listen()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)  # see `signals_blocked`

    def _listen(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self._receive)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        first, self._received = not self._received, self._received or number
        if first and not self._deferring:
            raise Stopped(number)

    def defer(self) -> None:
        """From now on, a signal waits for `honour`."""
        self._deferring = True
        self._listen()  # again, as Lightning installs a SIGTERM handler that exits with status 0

    def pending(self) -> int:
        """The signal's number, or 0."""
        return self._received or self._from_sweep()

    def honour(self, number: int) -> None:
        """Called once the checkpoint is safe."""
        raise Stopped(number)


class ClusterRequests(StopRequests):
    """For a job under submitit, which takes a job that returns for finished.

    It saves on each of three signals, and they differ in what it does next.

    - SIGTERM warns that Slurm will kill or requeue the job. It trains on until then.
    - SIGUSR2 says that its time is up. It calls submitit's handler, which requeues it.
    - SIGINT comes from the user. It stops, as it does when its sweep asks.

    Until training starts, submitit's own handlers stay in place.
    """

    _WEAKEST_FIRST = (0, signal.SIGTERM, signal.SIGUSR2, signal.SIGINT)

    def __init__(self, from_sweep: Callable[[], int]) -> None:
        self._requeue = signal.getsignal(signal.SIGUSR2)
        self._from_sweep, self._received = from_sweep, 0

    def _receive(self, number: int, frame: FrameType | None) -> None:
        self._received = max(self._received, number, key=self._WEAKEST_FIRST.index)

    def defer(self) -> None:
        for number in (*STOP_SIGNALS, signal.SIGUSR2):
            signal.signal(number, self._receive)

    def honour(self, number: int) -> None:
        if number == signal.SIGINT or self._from_sweep():
            raise Stopped(number)
        if self._received == number:  # or a stronger one came while it saved
            self._received = 0
        if number == signal.SIGUSR2 and callable(self._requeue):
            self._requeue(number, None)
