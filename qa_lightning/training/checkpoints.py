"""Saves a run often enough that nothing is lost, and stops it when asked."""

import io
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.io import TorchCheckpointIO

from qa_lightning.runs.job import Job
from qa_lightning.runs.stopping import StopRequests
from qa_lightning.storage import write_bytes


class AtomicCheckpointIO(TorchCheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        buffer = io.BytesIO()  # writing directly, torch would hide a full disk in a RuntimeError
        torch.save(checkpoint, buffer)
        write_bytes(Path(path), buffer.getvalue())


class Checkpoints(Callback):
    """Keeps `last.ckpt` and `best.ckpt`.

    Resumed at a step that ends with a pass over dev, Lightning skips that pass or scores only the
    rest of it. So `last.ckpt` is saved one step before each pass, and never during one.
    """

    def __init__(self, job: Job, stop: StopRequests, check_every: int, steps: int) -> None:
        self.job, self.stop, self.check_every, self.steps = job, stop, check_every, steps
        self.best: dict[str, float] = {}
        self.scored: dict[str, float] = {}
        self._saved_at = time.monotonic()
        self._saving_best = False

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best = state_dict["best"]

    def _is_check(self, step: int) -> bool:
        return step % self.check_every == 0 or step == self.steps

    def save_last(self, trainer: Trainer) -> None:
        trainer.save_checkpoint(self.job.run.files.last, weights_only=False)
        self._saved_at = time.monotonic()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.stop.defer()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        step = trainer.global_step
        if step == self.steps or (self._is_check(step) and not self._is_check(step + 1)):
            return
        minutes = (time.monotonic() - self._saved_at) / 60
        wishes = [self.stop.pending(), minutes >= self.job.settings.trainer.checkpoint_minutes]
        if trainer.world_size > 1:  # saving is collective, so the processes must agree
            agreed = torch.tensor(wishes, device=trainer.strategy.root_device)
            torch.distributed.all_reduce(agreed, torch.distributed.ReduceOp.MAX)
            wishes = agreed.tolist()
        if any(wishes) or self._is_check(step + 1):
            self.save_last(trainer)
        if wishes[0]:
            self.stop.honour(wishes[0])

    def on_validation_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        if trainer.world_size == 1 and (number := self.stop.pending()):
            self.stop.honour(number)

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        scores = {key: float(trainer.callback_metrics[f"dev/{key}"]) for key in ("em", "f1")}
        self.scored = {"step": trainer.global_step, **scores}
        if self.scored["f1"] > self.best.get("f1", -1):
            self.best, self._saving_best = self.scored, True
            trainer.save_checkpoint(self.job.run.files.best, weights_only=False)
            self._saving_best = False

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["about"] = {
            "settings": self.job.settings.model_dump(),
            "step": trainer.global_step,
            "dev": self.scored if self.scored.get("step") == trainer.global_step else None,
            "chosen_on_dev": self._saving_best,
        }
