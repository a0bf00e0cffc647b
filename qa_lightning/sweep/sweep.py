"""A sweep: the jobs of one command. A `Grid` knows them all at once, and a `Search` draws them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import HydraContext
from lightning import Callback
from omegaconf import DictConfig, OmegaConf

from qa_lightning.config.naming import by_key, folder_name, naming_terms
from qa_lightning.errors import UserError
from qa_lightning.runs.claim import FolderInUse, check_folder, claim_folder
from qa_lightning.runs.job import Job
from qa_lightning.storage import digest
from qa_lightning.training.prepare import make_job, prepare


class Sweep:
    """Making one checks its configs, and touches nothing on disk."""

    noun = "job"
    size: int
    """How many jobs it has when it is complete."""

    def __init__(self, context: HydraContext, config: DictConfig, arguments: Sequence[str]) -> None:
        self.context, self.config, self.options = context, config, config.hydra.sweeper
        self.arguments = [argument for argument in arguments if not argument.startswith("out=")]
        """What the user typed."""
        self.name = Path(config.hydra.job.config_name).stem.replace("config", "multirun")
        self.jobs: dict[str, Job] = {}
        """Those known so far, by the name of their folder."""
        self.overrides: dict[str, list[str]] = {}
        """For each of them, as Hydra takes them."""
        for key in ("jobs_per_gpu", "n_trials"):
            if (count := self.options.get(key)) is not None and count < 1:
                raise UserError(f"hydra.sweeper.{key} must be at least 1, not {count}.")

    @cached_property
    def folder(self) -> Path:
        terms = [self.name, *naming_terms(by_key(self.naming_arguments()))]
        return Path(str(self.config.out or Path("runs", folder_name(terms)))).expanduser()

    def naming_arguments(self) -> list[str]:
        """The overrides that the default folder is named after."""
        return self.arguments

    def parse(self, *more: str) -> list[Override]:
        """The sweep's `params`, `more`, and the user's arguments. Of one key, the last counts."""
        params = [f"{key}={value}" for key, value in self.options.params.items()]
        parser = OverridesParser.create(config_loader=self.context.config_loader)
        parsed = parser.parse_overrides([*params, *more, *self.arguments])
        return list({override.get_key_element(): override for override in parsed}.values())

    def compose(self, overrides: list[str]) -> Job:
        composed = self.context.config_loader.load_sweep_config(self.config, overrides)
        keys = [str(key) for key in composed if key != "hydra"]
        job = make_job(OmegaConf.masked_copy(composed, keys), overrides)
        if (job.settings.trainer.devices or 1) > 1:
            raise UserError(
                "DDP (trainer.devices > 1) can't run inside a multirun, as each process would "
                "run the whole sweep: a sweep already spreads its jobs over the devices."
            )
        return job

    def examples(self) -> list[Job]:
        """Jobs that between them show every model and device that the sweep may use."""
        return list(self.jobs.values())

    def asked_at_once(self) -> int | None:
        """How many jobs the user wants side by side, if they have said."""
        count = self.config.hydra.launcher.get("n_jobs", -1)
        return count if count > 0 else None

    def most_at_once(self) -> int:
        """However large the machine."""
        return self.size

    def fetch(self, name: str, job: Job, position: int) -> Job:
        """The job with its files at hand, and with a folder that holds nothing else's work."""
        group = f"{self.name}-{digest(str(self.folder.resolve()))[:6]}"
        job = prepare(job, self.folder / name, group, position)
        check_folder(job)
        return job

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Fetches every file and checks every folder, and only then marks the folders as ours."""
        for position, (name, job) in enumerate(self.jobs.items()):
            self.jobs[name] = self.fetch(name, job, position)
        for job in self.jobs.values():
            mark_folder(job)
        yield

    def waiting(self) -> Iterator[Job]:
        """The jobs to run. Ask for each one only when it can start."""
        yield from self.unfinished()

    def unfinished(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.run.state != "finished"]

    def callbacks(self, job: Job) -> list[Callback]:
        return []

    def conclude(self) -> None:
        """Prints what follows the table and the report."""


def mark_folder(job: Job) -> None:
    """Describes the job in its folder, so that a report lists it even before it starts."""
    with suppress(FolderInUse), claim_folder(job):
        pass
