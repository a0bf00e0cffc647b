"""One line of progress: a live bar in a terminal, and an occasional line in a log."""

import datetime
import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_LOG_SECONDS = 30


class StatusLine:
    def __init__(self) -> None:
        console = Console()
        self._bar, self._logged_at = None, -float("inf")
        if console.is_terminal:
            columns = BarColumn(20), TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, console=console, transient=True, auto_refresh=False)
            self._task = self._bar.add_task("", total=1)
            self._bar.start()

    def show(self, text: str, done: float, seconds_left: float | None) -> None:
        text = f"{done:.0%}, {text}"
        if seconds_left is not None:
            text += f", about {datetime.timedelta(seconds=round(seconds_left))} left"
        if self._bar:
            self._bar.update(self._task, completed=done, description=text, refresh=True)
        elif time.monotonic() - self._logged_at >= _LOG_SECONDS:
            self._logged_at = time.monotonic()
            print(text, flush=True)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
