"""A run's progress, on the screen and in its folder."""

import time
from contextlib import suppress
from typing import Any

from lightning import Callback, LightningModule, Trainer

from qa_lightning.runs.run import Run
from qa_lightning.status import StatusLine
from qa_lightning.storage import write_json
from qa_lightning.training.schedule import Schedule

_UPDATE_SECONDS = 2


class Progress(Callback):
    """Also keeps the training clock, which leaves out start-up and the passes over dev."""

    def __init__(self, run: Run, schedule: Schedule) -> None:
        self.run, self.steps, self.steps_per_epoch = run, schedule.steps, schedule.steps_per_epoch
        self.seconds = 0.0
        self._tick = self._shown = 0.0
        self._line: StatusLine | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"seconds": self.seconds}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.seconds = state_dict["seconds"]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._line = StatusLine() if trainer.is_global_zero else None
        self._tick = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        now, step = time.monotonic(), trainer.global_step
        self.seconds += now - self._tick
        self._tick = now
        if self._line and (now - self._shown >= _UPDATE_SECONDS or step == self.steps):
            self._shown = now
            loss = trainer.callback_metrics.get("train/loss")
            text = self._where(step) + (f", loss {loss:.2f}" if loss is not None else "")
            left = self.seconds / step * (self.steps - step) if step >= 10 else None
            self._line.show(text, step / self.steps, left)
            with suppress(OSError):  # a full disk should stop the run at a checkpoint, not here
                progress = {"step": step, "steps": self.steps, "seconds": self.seconds}
                write_json(self.run.files.progress, progress)

    def _where(self, step: int) -> str:
        return f"step {step:,}/{self.steps:,}, epoch {step / self.steps_per_epoch:.2f}"

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and not trainer.sanity_checking:
            em, f1, loss = (trainer.callback_metrics[f"dev/{k}"] for k in ("em", "f1", "loss"))
            where = self._where(trainer.global_step)
            print(f"{where}: dev EM {em:.2f}, F1 {f1:.2f}, loss {loss:.2f}", flush=True)
        self._tick = time.monotonic()

    def on_train_end(self, *_: Any) -> None:
        if self._line:
            self._line.close()

    def on_exception(self, *_: Any) -> None:
        self.on_train_end()
