"""Turns signals into a request that training honours once it has saved."""

import signal
from collections.abc import Callable
from types import FrameType

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class Stopped(SystemExit):
    """Exits with the shell's status for the signal: 130 for Ctrl-C, 143 for SIGTERM."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number


class StopRequests:
    """Until `defer` is called there is nothing to save, and a signal stops the process at once."""

    def __init__(self, from_sweep: Callable[[], int] = lambda: 0) -> None:
        self._from_sweep = from_sweep
        self._received, self._deferring = 0, False
        self._listen()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)  # see `shield`

    def _listen(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self._receive)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        first, self._received = not self._received, self._received or number
        if first and not self._deferring:
            raise Stopped(number)

    def defer(self) -> None:
        self._deferring = True
        self._listen()  # again, as Lightning installs a SIGTERM handler that exits with status 0

    def pending(self) -> int:
        """The signal's number, or 0."""
        return self._received or self._from_sweep()

    def honour(self, number: int) -> None:
        """Called once the checkpoint is safe."""
        raise Stopped(number)


class ClusterRequests(StopRequests):
    """Under submitit, SIGUSR2 asks for a requeue, and SIGTERM comes before Slurm's own.

    Either way the job must save and must not return, or submitit would take it for finished.
    """

    def __init__(self, from_sweep: Callable[[], int]) -> None:
        self._requeue = signal.getsignal(signal.SIGUSR2)
        self._from_sweep, self._received = from_sweep, 0

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if self._received != signal.SIGUSR2:
            self._received = number

    def defer(self) -> None:
        for number in (signal.SIGTERM, signal.SIGUSR2):
            signal.signal(number, self._receive)

    def honour(self, number: int) -> None:
        if self._from_sweep():
            raise Stopped(number)
        self._received = 0 if self._received == number else self._received
        if number == signal.SIGUSR2 and callable(self._requeue):
            self._requeue(number, None)
