"""The run's one Lightning logger. Each row goes to curve.csv, and then to W&B or TensorBoard."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

from lightning import Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only

from qa_lightning.runs.curve import extend_curve, rewind_curve
from qa_lightning.runs.job import Job
from qa_lightning.tracking.tensorboard_sink import TensorBoardSink
from qa_lightning.tracking.wandb_sink import WandbSink


class Sink(Protocol):
    """A place, other than the run's own files, that the curve is copied to."""

    def log(self, row: Mapping[str, float]) -> None: ...

    def close(self, metrics: dict[str, Any] | None) -> None:
        """`metrics` are those of a finished run, or None for one that stopped or failed."""


class Tracker(Logger):
    name, version = "", ""  # callbacks write under save_dir/name/version

    def __init__(self, job: Job, steps_per_epoch: int, sink: Sink | None = None) -> None:
        super().__init__()
        self.job, self.steps_per_epoch, self._sink = job, steps_per_epoch, sink
        self._trainer: Trainer | None = None

    @property
    def save_dir(self) -> str:
        return str(self.job.run.path)

    root_dir = log_dir = save_dir

    def follow(self, trainer: Trainer) -> None:
        """Numbers rows by the optimizer's steps. Lightning's own numbers are one behind."""
        self._trainer = trainer

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        step = self._trainer.global_step if self._trainer else step or 0
        row = {key: float(value) for key, value in metrics.items()}
        row |= {"step": step, "epoch": step / self.steps_per_epoch}
        extend_curve(self.job.run.files.curve, row)
        if self._sink:
            self._sink.log(row)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """Logs nothing: a model's arguments can hold words from the user's files."""

    def finish(self, metrics: dict[str, Any] | None) -> None:
        """Call it once metrics.json is written. Only the first call counts."""
        sink, self._sink = self._sink, None
        if sink:
            sink.close(metrics)


@contextmanager
def tracking(job: Job, steps_per_epoch: int, resumed_from: int) -> Iterator[Tracker]:
    earlier = rewind_curve(job.run.files.curve, resumed_from)
    sink: Sink | None = None
    if job.settings.logger.name == "wandb":
        sink = WandbSink(job, resumed=resumed_from > 0)
    elif job.settings.logger.name == "tensorboard":
        sink = TensorBoardSink(job.run.path / "tensorboard", earlier)
    tracker = Tracker(job, steps_per_epoch, sink)
    try:
        yield tracker
    finally:
        tracker.finish(None)
