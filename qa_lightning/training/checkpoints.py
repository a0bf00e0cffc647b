"""Keeps `last.ckpt` and `best.ckpt`, and stops a run when it is asked to."""

import time
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from qa_lightning.runs.job import Job
from qa_lightning.runs.stopping import StopRequests
from qa_lightning.training.schedule import Schedule


class LastCheckpoint(Callback):
    """Saves between steps: every few minutes, before a pass over dev, and on a signal.

    `training.resuming` explains why it saves nowhere else. Saving one step before each pass lets a
    signal that comes during the pass stop the run at once, at the cost of that one step.
    """

    def __init__(self, job: Job, stop: StopRequests, schedule: Schedule) -> None:
        self.job, self.stop, self.schedule = job, stop, schedule
        self._saved_at, self._saved_step = time.monotonic(), 0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._saved_step = trainer.global_step
        self.stop.defer()

    def on_train_batch_start(self, trainer: Trainer, _: Any, batch: Any, batch_idx: int) -> None:
        step = trainer.global_step
        # Lightning decides when to log by this count, and can get it wrong by one on resuming.
        trainer.fit_loop.epoch_loop._batches_that_stepped = step
        if batch_idx % self.schedule.accumulate:
            return
        minutes = (time.monotonic() - self._saved_at) / 60
        signal, overdue = (
            self.stop.pending(),
            minutes >= self.job.settings.trainer.checkpoint_minutes,
        )
        if trainer.world_size > 1:  # saving is collective, so the processes must agree
            agreed = torch.tensor([signal, overdue], device=trainer.strategy.root_device)
            torch.distributed.all_reduce(agreed, torch.distributed.ReduceOp.MAX)
            signal, overdue = agreed.tolist()
        if step > self._saved_step and (
            signal or overdue or self.schedule.ends_with_check(step + 1)
        ):
            trainer.save_checkpoint(self.job.run.files.last, weights_only=False)
            self._saved_at, self._saved_step = time.monotonic(), step
        if signal:
            self.stop.honour(signal)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step == self.schedule.steps:
            trainer.should_stop = True  # which makes Lightning log this step, and score dev

    def on_validation_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        just_saved = self._saved_step >= trainer.global_step - 1
        if trainer.world_size == 1 and just_saved and (signal := self.stop.pending()):
            self.stop.honour(signal)


class BestCheckpoint(Callback):
    """Keeps the weights with the highest dev F1, and says in every checkpoint what it holds.

    Lightning's `ModelCheckpoint` forgets its best score when a run's folder has moved, and would
    then replace the best weights with worse ones.
    """

    def __init__(self, job: Job) -> None:
        self.job = job
        self.best: dict[str, float] = {}
        self.latest: dict[str, float] = {}
        self.chosen_on_dev = False
        self.metrics: dict[str, Any] | None = None
        """Set before the final save, so that a run killed just after it need not score again."""

    def state_dict(self) -> dict[str, Any]:
        return {"scores": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["scores"]

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking or trainer.fast_dev_run:  # type: ignore[attr-defined]
            return
        scores = {key: float(trainer.callback_metrics[f"dev/{key}"]) for key in ("em", "f1")}
        self.latest = {"step": trainer.global_step, **scores}
        if self.latest["f1"] > self.best.get("f1", -1):
            self.best, self.chosen_on_dev = self.latest, True
            trainer.save_checkpoint(self.job.run.files.best, weights_only=False)
            self.chosen_on_dev = False

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["metrics"] = self.metrics
        checkpoint["about"] = {
            "settings": self.job.settings.model_dump(),
            "step": trainer.global_step,
            "dev": self.latest if self.latest.get("step") == trainer.global_step else None,
            "chosen_on_dev": self.chosen_on_dev,
        }
