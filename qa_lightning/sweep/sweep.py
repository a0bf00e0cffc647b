"""Which jobs a multirun consists of."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from qa_lightning.config.naming import by_key, folder_name, naming_terms
from qa_lightning.errors import UserError
from qa_lightning.runs.job import Job
from qa_lightning.training.prepare import make_job


@dataclass
class Sweep:
    name: str
    folder: Path
    jobs: dict[str, tuple[Job, list[str]]]
    """By folder name: each job, and the overrides that Hydra's launcher needs for it."""


def plan_sweep(context: HydraContext, config: DictConfig, arguments: Sequence[str]) -> Sweep:
    """Checks every job's config. The user's arguments replace the sweep's, key by key."""
    parser = OverridesParser.create(config_loader=context.config_loader)
    sweeper = config.hydra.sweeper
    arguments = [argument for argument in arguments if not argument.startswith("out=")]
    grid = [f"{key}={value}" for key, value in sweeper.params.items()]
    jobs: dict[str, tuple[Job, list[str]]] = {}
    for line in sweeper.jobs or [""]:
        parsed = parser.parse_overrides([*grid, *shlex.split(line), *arguments])
        for overrides in BasicSweeper.split_arguments(parsed, None)[0]:
            composed = context.config_loader.load_sweep_config(config, overrides)
            keys = [str(key) for key in composed if key != "hydra"]
            job = make_job(OmegaConf.masked_copy(composed, keys), overrides)
            if (job.settings.trainer.devices or 1) > 1:
                raise UserError(
                    "DDP (trainer.devices > 1) can't run inside a multirun, as each process would "
                    "run the whole sweep: a sweep already spreads its jobs over the devices."
                )
            first, _ = jobs.setdefault(job.name, (job, overrides))
            if first.settings != job.settings:
                raise UserError(f"Two different jobs would share the folder {job.name}.")
    if not jobs:
        raise UserError("The sweep has no jobs.")

    name = Path(config.hydra.job.config_name).stem.replace("config", "multirun")
    swept = [override.is_sweep_override() for override in parser.parse_overrides(list(arguments))]
    fixed = [argument for argument, is_swept in zip(arguments, swept, strict=True) if not is_swept]
    default = Path("runs", folder_name([name, *naming_terms(by_key(fixed))]))
    return Sweep(name, Path(str(config.out or default)).expanduser(), jobs)
