"""Logs a run's curve to its folder and, unless `logger=csv`, to one W&B run."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lightning import Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from qa_lightning.errors import UserError
from qa_lightning.runs.curve import extend_curve, read_curve, rewind_curve
from qa_lightning.runs.job import Job
from qa_lightning.storage import write_text
from qa_lightning.tracking.wandb_keys import is_logged_in, run_config, run_summary


class Tracker(Logger):
    """W&B's helper process can die first, as when Slurm signals a whole job. That must cost no
    training, so its errors are let pass, and the W&B run is completed from the curve at the end.
    """

    name, version = "qa_lightning", 0

    def __init__(self, job: Job, steps_per_epoch: int, wandb_run: Any = None) -> None:
        super().__init__()
        self.job, self.steps_per_epoch, self.wandb_run = job, steps_per_epoch, wandb_run
        self._lost = False
        self._trainer: Trainer | None = None

    def follow(self, trainer: Trainer) -> None:
        """Numbers rows by the optimizer's steps. Lightning's own numbers are one behind."""
        self._trainer = trainer

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        step = self._trainer.global_step if self._trainer else step or 0
        row = {**metrics, "step": step, "epoch": step / self.steps_per_epoch}
        extend_curve(self.job.run.files.curve, row)
        self._tell_wandb(lambda run: run.log(row))

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """Logs nothing: a model's arguments can hold words from the user's files."""

    def _tell_wandb(self, action: Callable[[Any], None]) -> None:
        if self.wandb_run and not self._lost:
            try:
                action(self.wandb_run)
            except Exception as error:  # a broken connection shows as many types
                self._lost = True
                print(f"W&B stopped answering ({error}); the curve is kept.", flush=True)

    def finish(self, metrics: dict[str, Any]) -> None:
        def close(run: Any) -> None:
            run.summary.update(run_summary(self.job, metrics))
            run.finish(exit_code=0)

        self._tell_wandb(close)
        if self._lost:
            import wandb

            with suppress(Exception):
                wandb.teardown()
            close(_start_wandb(self.job, read_curve(self.job.run.files.curve)))

    def abandon(self) -> None:
        self._tell_wandb(lambda run: run.finish(exit_code=1))


@contextmanager
def tracking(job: Job, steps_per_epoch: int, resumed_from: int) -> Iterator[Tracker]:
    earlier = rewind_curve(job.run.files.curve, resumed_from)
    run = _start_wandb(job, earlier) if job.settings.logger.name == "wandb" else None
    tracker = Tracker(job, steps_per_epoch, run)
    try:
        yield tracker
    except BaseException:
        tracker.abandon()
        raise


def _start_wandb(job: Job, earlier: list[dict[str, float]]) -> Any:
    import wandb

    options, folder = job.settings.logger, job.run.path.resolve()
    mode: Any = options.mode
    if mode == "auto":
        mode = os.environ.get("WANDB_MODE") or ("online" if is_logged_in() else "offline")
    id_file = folder / "wandb" / "id"
    if not (earlier and id_file.exists()):
        write_text(id_file, uuid.uuid4().hex[:12])
    superseded = list(folder.glob("wandb/offline-run-*"))
    try:
        run = wandb.init(
            dir=folder,
            id=id_file.read_text(),
            resume="allow" if mode == "online" else None,
            mode=mode,
            project=options.project,
            entity=options.entity,
            group=job.group or None,
            name=f"{' '.join(job.terms)} seed={job.settings.seed}",
            config=run_config(job.settings.model_dump()),
            # The console shows text from the user's files, so it stays here.
            settings=wandb.Settings(console="off", silent=True, disable_git=True, save_code=False),
        )
    except wandb.Error as error:
        raise UserError(f"W&B did not start ({error}): try logger.mode=offline.") from None
    run.define_metric("*", step_metric="step")
    # W&B can't resume offline, so a resumed run is written anew, whole, under the same id.
    known = run.summary.get("step", -1) if run.resumed else -1
    for row in earlier:
        if row["step"] > known:
            run.log(row)
    for path in superseded:
        if not path.samefile(Path(run.dir).parent):
            shutil.rmtree(path)
    print(f"W&B: {run.url}" if mode == "online" else f"W&B: {mode}, in {job.run.path / 'wandb'}")
    return run
