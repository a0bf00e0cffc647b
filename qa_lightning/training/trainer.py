"""Lightning's `Trainer` for a job, with any of its arguments that the user gave."""

import inspect
import logging
import typing
import warnings
from collections.abc import Sequence
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint, ModelSummary, ProgressBar
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from pydantic import ConfigDict, create_model

from qa_lightning.config.schema import validate
from qa_lightning.config.settings import TrainerSettings
from qa_lightning.errors import UserError
from qa_lightning.training.components import build
from qa_lightning.training.distributed import LocalDDP
from qa_lightning.training.resuming import RunCheckpointIO
from qa_lightning.training.schedule import Schedule

_STRATEGIES = ("auto", "ddp", "ddp_find_unused_parameters_true")
_NO_CHECKPOINTS = "a run needs its checkpoints and curve to resume and to be reported"
_REFUSED = {
    "logger": "the run's own logger writes curve.csv; choose logger=wandb, tensorboard or csv",
    "callbacks": "the run's own callbacks save it; add yours with +callbacks.NAME._target_",
    "plugins": "the run's own plugins save checkpoints atomically, and resume them exactly",
    "default_root_dir": "a run writes only to its own folder; set out=",
    "model_registry": "it would upload the run's weights",
}
_ONLY = {
    "enable_checkpointing": (True, _NO_CHECKPOINTS),
    "barebones": (False, _NO_CHECKPOINTS),
    "num_nodes": (
        1,
        "a run's processes talk over loopback alone; spread a sweep's jobs with Slurm",
    ),
    "use_distributed_sampler": (False, "it would repeat dev questions, and change the scores"),
}


def check_arguments(options: TrainerSettings, callbacks: Sequence[Callback]) -> None:
    """Refuses an argument that Lightning does not take, or that would break a promise."""
    extra = options.extra
    for name, value in extra.items():
        only, reason = _ONLY.get(name, (value, ""))
        if name in _REFUSED or value != only:
            raise UserError(f"trainer.{name} can't be {value!r}: {_REFUSED.get(name, reason)}.")
    if extra.get("strategy", "auto") not in _STRATEGIES:
        raise UserError(
            f"trainer.strategy can't be {extra['strategy']!r}: only {', '.join(_STRATEGIES)} are "
            "known to resume exactly and to count each dev question once."
        )
    if extra.get("limit_train_batches") == 0 or extra.get("accumulate_grad_batches") == 0:
        raise UserError("With no training batches to a step or an epoch, nothing would be trained.")
    if extra:
        hints = typing.get_type_hints(inspect.unwrap(Trainer.__init__))
        fields: dict[str, Any] = {
            name: (hint, None) for name, hint in hints.items() if name != "return"
        }
        config = ConfigDict(extra="forbid", strict=True, arbitrary_types_allowed=True)
        validate(create_model("Trainer", __config__=config, **fields), _built(extra), "trainer.")
        build_trainer(options, Schedule.of(options, 10**9), "cpu", 1, "32-true", False, callbacks)


def _built(extra: dict[str, Any]) -> dict[str, Any]:
    """An argument such as `profiler` may be an object, given by its `_target_`."""
    return {
        name: build(f"trainer.{name}", value)
        if isinstance(value, dict) and "_target_" in value
        else value
        for name, value in extra.items()
    }


def build_trainer(
    options: TrainerSettings,
    schedule: Schedule,
    device: str,
    processes: int,
    precision: Any,
    logger: Logger | bool,
    callbacks: Sequence[Callback],
) -> Trainer:
    _quieten_lightning()
    extra = _built(options.extra)
    finds_unused = extra.pop("strategy", "").endswith("unused_parameters_true")
    extra.pop("enable_checkpointing", None)

    def among_callbacks(kind: type) -> bool:
        return any(isinstance(callback, kind) for callback in callbacks)

    arguments: dict[str, Any] = {
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        # Lightning would add one of each, beside those of ours that do the same jobs.
        "enable_checkpointing": among_callbacks(ModelCheckpoint),
        "enable_progress_bar": among_callbacks(ProgressBar),
        "enable_model_summary": among_callbacks(ModelSummary),
        **extra,
    }
    if schedule.check_every:
        arguments["val_check_interval"] = schedule.check_every * schedule.accumulate
        arguments["check_val_every_n_epoch"] = None  # so that the interval runs on across epochs
    for limit in {"limit_train_batches", "overfit_batches"} & {k for k, v in extra.items() if v}:
        arguments[limit] = schedule.steps_per_epoch * schedule.accumulate  # whole steps
    try:
        return Trainer(
            accelerator=device,
            devices=processes,
            strategy=LocalDDP(finds_unused) if processes > 1 else "auto",
            precision=precision,
            max_epochs=options.max_epochs,
            max_steps=schedule.steps,
            log_every_n_steps=options.log_every_n_steps,
            logger=logger,
            callbacks=list(callbacks),
            # Lightning must not take a Slurm job that submitit started for its own.
            plugins=[RunCheckpointIO(schedule), LightningEnvironment()],
            **arguments,
        )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"Lightning refused the Trainer's arguments: {error}") from None


def _quieten_lightning() -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for wanted in ("profilers", "callbacks.model_summary"):  # these print through their loggers
        logging.getLogger(f"lightning.pytorch.{wanted}").setLevel(logging.INFO)
    for harmless in (
        ".*your dataloader is not resumable",  # it needs no state: see TrainingBatches
        ".*does not have many workers",  # making a batch takes a hundredth of its step
        ".*is smaller than the logging interval",  # the last step is always logged
        ".*LeafSpec.*deprecated",  # Lightning's own use of torch
        ".*The `srun` command is available",
        ".*GPU available but not used",
        ".*it is recommended to use .*devices=1",  # each dev question is scored once
        ".*It is recommended to use .*dev/.*sync_dist",  # its metrics gather their own states
        ".*``compute`` method of metric .* was called before",  # a process may get no question
    ):
        warnings.filterwarnings("ignore", harmless)
