"""Exact resuming.

A resumed run ends with the same weights as an unbroken one, because of three things.

1. A step's batch and random numbers depend on the seed and the step alone (`data.order` and
   `SpanModule`), so neither the loader nor any generator has state to save.
2. `last.ckpt` is saved only just before a step (`training.checkpoints`). Everything that follows
   the step before, such as a pass over dev or the end of an epoch, is then complete.
3. Lightning counts the batch that is about to start as begun, and on resuming would skip or repeat
   work because of it. So its counters are not trusted: they are worked out again from the step.
"""

import io
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from qa_lightning.models.checkpoint import read_checkpoint
from qa_lightning.storage import write_bytes
from qa_lightning.training.schedule import Schedule


class RunCheckpointIO(TorchCheckpointIO):
    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.schedule = schedule

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        buffer = io.BytesIO()  # writing directly, torch would hide a full disk in a RuntimeError
        torch.save(checkpoint, buffer)
        write_bytes(Path(path), buffer.getvalue())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        checkpoint = read_checkpoint(Path(path))
        step, accumulate = checkpoint["global_step"], self.schedule.accumulate
        epoch, step_in_epoch = divmod(step, self.schedule.steps_per_epoch)
        loop = checkpoint["loops"]["fit_loop"]

        def set_counts(progress: str, total: int, current: int) -> None:
            for scope, count in (("total", total), ("current", current)):
                loop[progress][scope] = dict.fromkeys(loop[progress][scope], count)

        set_counts("epoch_progress", epoch, epoch)
        for counts in loop["epoch_progress"].values():  # the epoch itself has begun
            counts.update(ready=epoch + 1, started=epoch + 1)
        set_counts("epoch_loop.batch_progress", step * accumulate, step_in_epoch * accumulate)
        set_counts("epoch_loop.val_loop.batch_progress", 0, 0)
        for progress in ("epoch_loop.batch_progress", "epoch_loop.val_loop.batch_progress"):
            loop[progress]["is_last_batch"] = False
        checkpoint["epoch"] = epoch
        return checkpoint
