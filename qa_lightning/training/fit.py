"""Runs one job: config -> objects -> fit -> results."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import EarlyStopping, Timer
from lightning.pytorch.loggers import Logger

from qa_lightning import hardware, process
from qa_lightning.config.settings import Settings, TrainerSettings
from qa_lightning.data.module import SquadDataModule
from qa_lightning.data.order import Crop, TrainingBatches
from qa_lightning.data.summary import short_summary
from qa_lightning.errors import UserError, printable
from qa_lightning.models.base import model_class
from qa_lightning.models.checkpoint import read_checkpoint
from qa_lightning.models.module import SpanModule
from qa_lightning.runs.claim import claim_folder
from qa_lightning.runs.job import Job
from qa_lightning.runs.stopping import Stopped, StopRequests
from qa_lightning.storage import write_json
from qa_lightning.tracking.tracker import Tracker, tracking
from qa_lightning.training import components
from qa_lightning.training.calibrate import calibrate
from qa_lightning.training.checkpoints import BestCheckpoint, LastCheckpoint
from qa_lightning.training.distributed import is_helper_process
from qa_lightning.training.prepare import seen_by, starting_point, word_vectors
from qa_lightning.training.progress import Progress
from qa_lightning.training.schedule import Schedule
from qa_lightning.training.scoring import DevPredictions, write_answers
from qa_lightning.training.teacher import Teacher
from qa_lightning.training.trainer import build_trainer


def train(job: Job, stop: StopRequests, callbacks: Sequence[Callback] = ()) -> None:
    """Trains or resumes `job`, unless it has finished."""
    if is_helper_process():
        setup = set_up(job, _saved(job))
        try:
            with setup.arithmetic():
                _fit(job, setup, stop, Tracker(job, setup.schedule.steps_per_epoch), callbacks)
        except Stopped:
            return  # on any other status, Lightning kills the first process as it tidies up
        return
    with claim_folder(job):
        if job.run.files.metrics.exists():
            return
        saved = _saved(job)
        setup = set_up(job, saved)
        _introduce(job, setup, saved.step)
        stop.defer()  # an exception at any line could leave W&B's client holding a lock
        with (
            setup.arithmetic(),
            tracking(job, setup.schedule.steps_per_epoch, saved.step) as tracker,
        ):
            metrics = saved.metrics or _fit(job, setup, stop, tracker, callbacks, saved.step)
            write_json(job.run.files.metrics, metrics, 1)
            tracker.finish(metrics)


def try_out(job: Job) -> None:
    """`trainer.fast_dev_run`: a few batches through every step, with nothing saved."""
    setup = set_up(job, Saved())
    trainer = setup.trainer(job, False, components.build_callbacks(job.settings))
    trainer.fit(setup.module, setup.data)
    if trainer.is_global_zero:
        print(f"fast_dev_run: {trainer.global_step} step(s) ran; nothing was saved.")


class Saved(NamedTuple):
    """What must be known of `last.ckpt` before the run is set up again."""

    step: int = 0
    declines: bool | None = None
    metrics: dict[str, Any] | None = None
    """Those of a run that had finished, all but writing them."""


def _saved(job: Job) -> Saved:
    if not job.run.files.last.exists():
        return Saved()
    try:
        checkpoint = read_checkpoint(job.run.files.last)
    except UserError as error:
        raise UserError(f"{error} Without that file, the run would start again.") from None
    declines = checkpoint["qa_lightning"]["arguments"].get("declines", False)
    return Saved(checkpoint["global_step"], declines, checkpoint.get("metrics"))


class Setup(NamedTuple):
    module: SpanModule
    data: SquadDataModule
    schedule: Schedule
    device: str
    processes: int
    precision: str

    @property
    def hardware(self) -> str:
        name = hardware.device_name(self.device)
        if self.device == "cpu":
            return f"{self.processes * torch.get_num_threads()} core(s) of {name}"
        return f"{self.processes} x {name}"

    def arithmetic(self) -> AbstractContextManager[None]:
        return hardware.true_float32(but_for_cudnn=self.precision == "bf16-mixed")

    def trainer(self, job: Job, logger: Logger | bool, callbacks: Sequence[Callback]) -> Trainer:
        trainer = build_trainer(
            job.settings.trainer, self.schedule, self.device, self.processes, self.precision,
            logger, callbacks,
        )  # fmt: skip
        if isinstance(logger, Tracker):
            logger.follow(trainer)
        return trainer


def set_up(job: Job, saved: Saved) -> Setup:
    """The data comes first, and tells the model what it must know."""
    settings, options = job.settings, job.settings.trainer
    device = hardware.best_device(options.accelerator, options.devices or 1)
    start, embeddings = starting_point(settings), settings.embeddings
    tuned = (embeddings.trainable_words or -1) if embeddings.trainable else 0
    tokens, until = settings.data.crop, settings.data.crop_until
    process.tune_process(training=True)
    processes = _share_cores(options, device)
    data = SquadDataModule(
        components.dataset(settings),
        word_vectors(settings, start),
        settings.data.batch_size,
        settings.seed,
        (start and start.arguments.get("tuned_words")) or tuned,
        Crop(tokens, 1 if until is None else until) if tokens else None,
        windowing=model_class(settings.model["_target_"]).windowing,
        declines=saved.declines,
        distractors=settings.data.distractors,
        casual=settings.data.casual,
        seen=seen_by(start, settings) if start else None,
        teacher=(
            Teacher(
                settings.teacher,
                job.fingerprints["teacher"],
                settings.trust,
                device,
                settings.teacher_reads == "sentence",
            )
            if settings.teacher
            else None
        ),
    )
    accumulate = options.extra.get("accumulate_grad_batches", 1)
    epoch = TrainingBatches(data.train_source, data.batch_size, data.seed, accumulate=accumulate)
    schedule = Schedule.of(options, epoch.steps_per_epoch)
    torch.manual_seed(settings.seed)
    module = SpanModule(
        components.build_model(settings, start, **data.model_arguments),
        components.build_loss(settings),
        components.build_optimization(settings),
        components.build_metrics(settings),
        seed=settings.seed,
        teacher_weight=settings.teacher_weight,
        job_tokens=data.train.passage_tokens / epoch.steps_per_epoch / processes * schedule.steps,
        cuda_graphs=options.cuda_graphs and _can_replay(settings),
    )
    precision = (
        hardware.best_precision(device) if options.precision == "auto" else options.precision
    )
    return Setup(module, data, schedule, device, processes, precision)


def _can_replay(settings: Settings) -> bool:
    """A CUDA graph would silently skip the Python in a user's model or loss, and miss whatever a
    callback changes in the model."""
    return (
        settings.reads_with_own_layers
        and not settings.loss.extra
        and not any(settings.callbacks.values())
        and not settings.trainer.extra.get("detect_anomaly")
    )


def _share_cores(options: TrainerSettings, device: str) -> int:
    """Sets this process's threads, and returns how many processes share the run."""
    cores = process.cores()
    processes = options.devices or (min(options.cpu_processes, cores) if device == "cpu" else 1)
    if options.threads or processes > 1:
        torch.set_num_threads(options.threads or max(1, cores // processes))
    return processes


def _introduce(job: Job, setup: Setup, resumed_from: int) -> None:
    settings, data = job.settings, setup.data
    label = "toy (synthetic)" if settings.data.name == "toy" else settings.data.name
    lines = [
        *short_summary(f"{label} train", data.train_corpus),
        *short_summary(f"{label} dev", data.dev_corpus),
    ]
    if shared := data.dev_questions_seen:
        lines.append(
            f"Warning: train and dev share passages ({shared:,} of {len(data.dev):,} dev "
            "questions, counting those of init_from), so the dev scores will be too high."
        )
    if data.declines:
        lines.append(
            f"The reader learns to decline. {len(data.calibration):,} questions are held out from "
            "train to calibrate its scores."
            if len(data.calibration)
            else "The reader learns to decline. Too few questions are new to it to spare any for "
            "calibration, so its scores will not be calibrated."
        )
    parameters = sum(parameter.numel() for parameter in setup.module.model.parameters())
    vectors = f"{settings.embeddings.name} vectors ({settings.embeddings.dim}d)"
    verb = f"Resuming from step {resumed_from:,} in" if resumed_from else "Writing"
    lines += [
        f"{settings.model['name']}: {parameters:,} parameters, "
        f"{vectors if settings.embeddings.dim else 'its own inputs'}, "
        f"{setup.schedule.steps:,} steps on {setup.hardware} in {setup.precision}",
        f"{verb} {job.run.path}",
    ]
    print(*map(printable, lines), sep="\n", flush=True)


def _fit(
    job: Job,
    setup: Setup,
    stop: StopRequests,
    tracker: Tracker,
    callbacks: Sequence[Callback],
    resumed_from: int = 0,
) -> dict[str, Any]:
    """Trains, scores the final weights on all of dev, saves them, and returns the metrics."""
    module, data, schedule, last = setup.module, setup.data, setup.schedule, job.run.files.last
    progress, predictions, best = Progress(job.run, schedule), DevPredictions(), BestCheckpoint(job)
    users = [*components.build_callbacks(job.settings), *callbacks]
    ours = [progress, predictions, best, LastCheckpoint(job, stop, schedule)]
    trainer = setup.trainer(job, tracker, [*users, *ours])
    trainer.fit(
        module, data, ckpt_path=last.resolve() if last.exists() else None, weights_only=True
    )
    stopped_by = _stopped_by(trainer) if trainer.global_step < schedule.steps else None

    if len(data.calibration):
        with trainer.precision_plugin.forward_context():
            model = module.model.to(trainer.strategy.root_device)
            share = job.settings.data.unanswerable_share
            model.calibration = calibrate(model, data.source(data.calibration), share)
    if len(data.calibration) or not predictions.are_final(trainer, len(data.dev)):
        trainer.limit_val_batches = 1.0
        trainer.validate(module, data, verbose=False)
    batches = predictions.gathered(trainer)
    metrics: dict[str, Any] = {}
    if trainer.is_global_zero:
        own = {k[4:]: float(v) for k, v in trainer.callback_metrics.items() if k.startswith("dev/")}
        metrics = {
            **write_answers(job.run, data.dev, batches, job.settings.decode.name),
            "extra": {
                name: value for name, value in own.items() if name not in ("em", "f1", "loss")
            },
            "dev_seen": data.dev_questions_seen,
            "synthetic": job.settings.data.name == "toy",
            "steps": trainer.global_step,
            "train_seconds": progress.seconds,
            "resumed_from_step": resumed_from,
            "precision": setup.precision,
            "hardware": setup.hardware,
            "best_checkpoint_chosen_on_dev": best.best,
        }
    if stopped_by:
        metrics["stopped_early"] = {
            "step": trainer.global_step,
            "of": schedule.steps,
            "by": stopped_by,
        }
    best.metrics, best.chosen_on_dev = metrics, stopped_by == "EarlyStopping"
    trainer.save_checkpoint(last, weights_only=False)
    return metrics


def _stopped_by(trainer: Trainer) -> str:
    """A callback of the user's can give its reason in an attribute, `stop_reason`."""
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if reason := getattr(callback, "stop_reason", None):
            return str(reason)
        if isinstance(callback, EarlyStopping) and callback.stopping_reason.value:
            return "EarlyStopping"
        if isinstance(callback, Timer) and (callback.time_remaining() or 0) < 0:
            return "the time limit"
    return "a callback"
