"""Runs one job: config -> objects -> fit -> results."""

import logging
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from qa_lightning import hardware
from qa_lightning.config.settings import TrainerSettings
from qa_lightning.data.batches import Crop
from qa_lightning.data.module import SquadDataModule
from qa_lightning.data.summary import overlap_warning, short_summary
from qa_lightning.errors import UserError, printable
from qa_lightning.models.stored import read_checkpoint
from qa_lightning.runs.claim import claim_folder
from qa_lightning.runs.job import Job
from qa_lightning.runs.stopping import Stopped, StopRequests
from qa_lightning.storage import write_json
from qa_lightning.tracking.tracker import Tracker, tracking
from qa_lightning.training.checkpoints import AtomicCheckpointIO, Checkpoints
from qa_lightning.training.distributed import LocalDDP, is_helper_process
from qa_lightning.training.prepare import build_model, dataset, word_vectors
from qa_lightning.training.progress import Progress
from qa_lightning.training.scoring import write_answers


def train(job: Job, stop: StopRequests, callbacks: Sequence[Callback] = ()) -> None:
    """Trains or resumes `job`, unless it has finished."""
    if is_helper_process():
        run = Training(job, stop)
        try:
            run.fit(Tracker(job, run.steps_per_epoch))
        except Stopped:
            return  # on any other status, Lightning kills the first process as it tidies up
        return
    with claim_folder(job):
        if job.run.files.metrics.exists():
            return
        resumed_from = _saved_step(job.run.files.last)
        run = Training(job, stop)
        run.introduce(resumed_from)
        with tracking(job, run.steps_per_epoch, resumed_from) as tracker:
            metrics = run.results(run.fit(tracker, *callbacks), resumed_from)
            write_json(job.run.files.metrics, metrics, 1)
            tracker.finish(metrics)


def _saved_step(checkpoint: Path) -> int:
    try:
        return read_checkpoint(checkpoint)["global_step"] if checkpoint.exists() else 0
    except UserError as error:
        raise UserError(f"{error} Without that file, the run would start again.") from None


class Training:
    def __init__(self, job: Job, stop: StopRequests) -> None:
        self.job, settings = job, job.settings
        self.device = hardware.best_device(
            settings.trainer.accelerator, settings.trainer.devices or 1
        )
        self.processes = _use_machine(settings.trainer, self.device)
        embeddings, vectors = settings.embeddings, word_vectors(settings)
        tuned = (embeddings.trainable_words or -1) if embeddings.trainable else 0
        tokens, until = settings.data.crop, settings.data.crop_until
        crop = Crop(tokens, 1 if until is None else until) if tokens else None
        data = SquadDataModule(
            dataset(settings), vectors, settings.data.batch_size, settings.seed, tuned, crop
        )
        torch.manual_seed(settings.seed)
        self.model = build_model(
            settings,
            vectors.recipe,
            tuned_words=data.tuned_words,
            max_answer_tokens=data.max_answer_tokens,
        )
        data.tuned_words = list(self.model.hparams["tuned_words"])  # init_from keeps its own
        self.steps_per_epoch = data.train_dataloader().steps_per_epoch
        whole = self.steps_per_epoch * settings.trainer.max_epochs
        self.steps = data.steps = min(whole, settings.trainer.max_steps or whole)
        self.data = data
        check_every = math.ceil(self.steps_per_epoch / settings.trainer.checks_per_epoch)
        self.progress = Progress(job.run, self.steps, self.steps_per_epoch)
        self.checkpoints = Checkpoints(job, stop, min(check_every, self.steps), self.steps)
        precision = settings.trainer.precision
        self.precision: Any = (
            hardware.best_precision(self.device) if precision == "auto" else precision
        )

    def introduce(self, resumed_from: int) -> None:
        settings, train, dev = self.job.settings, self.data.train_corpus, self.data.dev_corpus
        label = "toy (synthetic)" if settings.data.name == "toy" else settings.data.name
        parameters = sum(parameter.numel() for parameter in self.model.parameters())
        lines = [
            *short_summary(f"{label} train", train),
            *short_summary(f"{label} dev", dev),
            *overlap_warning(train, dev),
            f"{settings.model['name']}: {parameters:,} parameters, "
            f"{settings.embeddings.name} vectors ({settings.embeddings.dim}d), "
            f"{self.steps:,} steps on {self.hardware} in {self.precision}",
            f"{f'Resuming from step {resumed_from:,} in' if resumed_from else 'Writing'} "
            f"{self.job.run.path}",
        ]
        print(*map(printable, lines), sep="\n", flush=True)

    @property
    def hardware(self) -> str:
        name = hardware.device_name(self.device)
        if self.device == "cpu":
            return f"{self.processes * torch.get_num_threads()} core(s) of {name}"
        return f"{self.processes} x {name}"

    def trainer(self, tracker: Tracker, *more_callbacks: Any) -> Trainer:
        _quieten_lightning()
        return Trainer(
            accelerator=self.device,
            devices=self.processes,
            strategy=LocalDDP() if self.processes > 1 else "auto",
            precision=self.precision,
            max_epochs=1,  # the loader serves the whole run
            max_steps=self.steps,
            val_check_interval=self.checkpoints.check_every,
            log_every_n_steps=self.job.settings.trainer.log_every_n_steps,
            logger=tracker,
            callbacks=[self.progress, self.checkpoints, *more_callbacks],
            # Lightning must not take a Slurm job that submitit started for its own.
            plugins=[AtomicCheckpointIO(), LightningEnvironment()],
            num_sanity_val_steps=0,
            use_distributed_sampler=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )

    def fit(self, tracker: Tracker, *callbacks: Callback) -> Trainer:
        trainer, last = self.trainer(tracker, *callbacks), self.job.run.files.last
        resume = last.resolve() if last.exists() else None
        trainer.fit(self.model, self.data, ckpt_path=resume, weights_only=True)
        if self.checkpoints.scored.get("step") != self.steps:
            trainer.validate(self.model, self.data, verbose=False)
        self.checkpoints.save_last(trainer)
        return trainer

    def results(self, trainer: Trainer, resumed_from: int) -> dict[str, Any]:
        assert self.model.sheet is not None
        return {
            **write_answers(self.job.run, self.model.sheet, self.job.settings.decode.name),
            "synthetic": self.job.settings.data.name == "toy",
            "steps": trainer.global_step,
            "train_seconds": self.progress.seconds,
            "resumed_from_step": resumed_from,
            "precision": self.precision,
            "hardware": self.hardware,
            "best_checkpoint_chosen_on_dev": self.checkpoints.best,
        }


def _use_machine(options: TrainerSettings, device: str) -> int:
    """Sets this process's threads and allocator, and returns how many processes share the run."""
    cores = hardware.cores()
    processes = options.devices or (min(options.cpu_processes, cores) if device == "cpu" else 1)
    hardware.tune_process(training=True)
    if options.threads or processes > 1:
        torch.set_num_threads(options.threads or max(1, cores // processes))
    return processes


def _quieten_lightning() -> None:
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    for harmless in (
        ".*your dataloader is not resumable",  # it needs no state: see TrainingBatches
        ".*is smaller than the logging interval",  # the last step is always logged
        ".*LeafSpec.*deprecated",  # Lightning's own use of torch
        ".*The `srun` command is available",
        ".*GPU available but not used",
        ".*it is recommended to use .*devices=1",  # AnswerSheet counts each question once
    ):
        warnings.filterwarnings("ignore", harmless)
