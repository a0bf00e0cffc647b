"""What Optuna is told about a search's trials, and how it prunes one.

The trials' folders are the only record of their scores. Whenever Optuna must draw a trial or judge
one, it gets a new study in memory, filled from those folders. So a search needs no database, and
no kill can leave its record at odds with its runs.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from lightning import Callback, LightningModule, Trainer
from optuna.distributions import BaseDistribution
from optuna.trial import TrialState, create_trial

from qa_lightning.errors import UserError
from qa_lightning.runs.curve import read_curve
from qa_lightning.runs.run import Run
from qa_lightning.sweep.space import Values

_PRUNING = "pruning"
_DIRECTIONS = {"dev/f1": "maximize", "dev/em": "maximize", "dev/loss": "minimize"}


def trial_name(number: int) -> str:
    return f"trial{number:03}"


class Outcome(NamedTuple):
    state: str
    """A run's state, or `pruned`."""
    score: float = math.nan
    checks: tuple[float, ...] = ()
    """The score at each validation pass."""

    @property
    def can_win(self) -> bool:
        return self.state == "finished" and math.isfinite(self.score)


@dataclass
class Objective:
    """The metric by which trials are compared."""

    metric: str
    direction: Any = None
    """`maximize` or `minimize`; by default, the metric's own."""
    _ended: dict[Path, Outcome] = field(default_factory=dict)

    def __post_init__(self) -> None:
        known = _DIRECTIONS.get(self.metric)
        self.direction = self.direction.lower() if self.direction else known
        if not self.metric.startswith("dev/"):
            raise UserError(
                f"hydra.sweeper.metric must be a validation score, such as dev/f1 or dev/loss, "
                f"not {self.metric}."
            )
        if self.direction not in ("maximize", "minimize"):
            raise UserError("Set hydra.sweeper.direction to maximize or minimize.")
        if known and self.direction != known:
            raise UserError(
                f"To {self.direction} {self.metric} would choose the worst trial: leave out "
                "hydra.sweeper.direction, or name another hydra.sweeper.metric."
            )

    def checks(self, run: Run, before_step: float = math.inf) -> list[float]:
        rows = (row for row in read_curve(run.files.curve) if row["step"] < before_step)
        return [row[self.metric] for row in rows if self.metric in row]

    def outcome(self, run: Run) -> Outcome:
        if (state := run.state) != "finished":
            return Outcome(state)
        if run.path not in self._ended:
            if not (checks := self.checks(run)):
                raise UserError(f"{run.files.curve} has no column {self.metric}.")
            pruned = (run.metrics.get("stopped_early") or {}).get("by") == _PRUNING
            in_the_table = {"dev/f1": run.metrics["f1"], "dev/em": run.metrics["em"]}
            score = in_the_table.get(self.metric, checks[-1])
            self._ended[run.path] = Outcome("pruned" if pruned else state, score, tuple(checks))
        return self._ended[run.path]

    def study(
        self,
        trials: Mapping[Path, Values],
        space: Mapping[str, BaseDistribution],
        **sampler_or_pruner: Any,
    ) -> optuna.Study:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        study = optuna.create_study(direction=self.direction, **sampler_or_pruner)
        for folder, values in trials.items():
            outcome = self.outcome(Run(folder))
            if outcome.can_win:
                state = TrialState.COMPLETE
            elif outcome.state in ("finished", "pruned", "failed"):
                state = TrialState.PRUNED  # a sampler would ignore FAIL, and draw the like again
            else:
                state = TrialState.RUNNING
            trial = create_trial(
                state=state,
                value=outcome.score if state == TrialState.COMPLETE else None,
                params=values,
                distributions=dict(space),
                intermediate_values=dict(enumerate(outcome.checks)),
            )
            study.add_trial(trial)
        return study


class Pruning(Callback):
    """Ends a trial at a validation pass, if it lags behind the trials that ran to their end.

    They are compared pass by pass, not step by step, as their batch sizes may differ.
    """

    def __init__(self, run: Run, objective: Objective, pruner: optuna.pruners.BasePruner) -> None:
        self.run, self.objective, self.pruner = run, objective, pruner
        self.stop_reason: str | None = None

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        metric, logged = self.objective.metric, trainer.callback_metrics
        if metric not in logged:
            names = ", ".join(name for name in logged if name.startswith("dev/"))
            raise UserError(f"There is no hydra.sweeper.metric={metric}: choose from {names}.")
        if trainer.state.fn != "fit" or trainer.global_step >= trainer.max_steps:
            return  # it has run to its end
        others: dict[Path, Values] = {path: {} for path in self.run.path.parent.glob("trial[0-9]*")}
        trial = self.objective.study(others, {}, pruner=self.pruner).ask()
        scores = [*self.objective.checks(self.run, trainer.global_step), float(logged[metric])]
        for check, score in enumerate(scores):
            trial.report(score, check)
        if trial.should_prune():
            trainer.should_stop, self.stop_reason = True, _PRUNING
