"""A sweep over every combination of the listed values."""

import shlex
from collections.abc import Sequence

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.types import HydraContext
from omegaconf import DictConfig

from qa_lightning.config.settings import flatten
from qa_lightning.errors import UserError
from qa_lightning.sweep.sweep import Sweep


class Grid(Sweep):
    def __init__(self, context: HydraContext, config: DictConfig, arguments: Sequence[str]) -> None:
        super().__init__(context, config, arguments)
        for line in self.options.jobs or [""]:
            parsed = self.parse(*shlex.split(line))
            for override in parsed:
                if override.is_interval_sweep():
                    raise UserError(
                        f"{override.input_line} has no list of values to run: "
                        "add hydra/sweeper=optuna to search it."
                    )
            for overrides in BasicSweeper.split_arguments(parsed, None)[0]:
                self._add(overrides)
        if not self.jobs:
            raise UserError("The sweep has no jobs.")
        self.size = len(self.jobs)

    def _add(self, overrides: list[str]) -> None:
        job = self.compose(overrides)
        first = self.jobs.setdefault(job.name, job)
        self.overrides.setdefault(job.name, overrides)
        ours, theirs = (flatten(each.settings.model_dump()) for each in (job, first))
        if keys := sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key)):
            raise UserError(
                f"Two jobs that differ only in {', '.join(keys)} would share the folder "
                f"{job.name}: give them different settings or seeds."
            )

    def naming_arguments(self) -> list[str]:
        """A list of values is left out, so that a longer list adds jobs to the same folder."""
        lists = {override.input_line for override in self.parse() if override.is_sweep_override()}
        return [argument for argument in self.arguments if argument not in lists]
