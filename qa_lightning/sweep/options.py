"""What `hydra/sweeper=` and `hydra/launcher=` can choose, and the options of each choice."""

from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING


@dataclass
class SweepOptions:
    _target_: str = "hydra_plugins.qa_lightning_plugins.ResumableSweeper"
    _recursive_: bool = False
    params: dict[str, str] = field(default_factory=dict)
    """Overrides by key, as for Hydra's own sweepers."""
    jobs_per_gpu: int | None = None
    """By default, as many as fit."""
    dry_run: bool = False


@dataclass
class GridOptions(SweepOptions):
    jobs: list[str] = field(default_factory=list)
    """Lines of overrides, each crossed with `params`."""


@dataclass
class SearchOptions(SweepOptions):
    defaults: list[Any] = field(default_factory=lambda: [{"sampler": "tpe"}, {"pruner": "median"}])
    n_trials: int = 20
    n_jobs: int | None = None
    """How many trials run at once."""
    metric: str = "dev/f1"
    direction: str | None = None
    """`maximize` or `minimize`. Only a metric of the user's own needs it."""
    study_name: str | None = None
    sampler: Any = MISSING
    pruner: Any = MISSING


@dataclass
class LocalOptions:
    n_jobs: int = -1
    """How many jobs run at once; -1 is as many as fit."""


# A sampler's or pruner's `name` is its class in Optuna, and the rest are that class's arguments.
_CHOICES: dict[str, dict[str, Any]] = {
    "sweeper": {"qa_lightning": GridOptions, "basic": GridOptions, "optuna": SearchOptions},
    "sweeper/sampler": {
        "tpe": {"name": "TPESampler", "seed": 0, "n_startup_trials": 10, "constant_liar": True},
        "random": {"name": "RandomSampler", "seed": 0},
    },
    "sweeper/pruner": {
        "median": {"name": "MedianPruner", "n_startup_trials": 5, "n_warmup_steps": 0},
        "none": {"name": "NopPruner"},
    },
    "launcher": {"local": LocalOptions, "joblib": LocalOptions, "basic": LocalOptions(n_jobs=1)},
}


def offer_choices() -> None:
    """Replaces any plugin's choices of the same names, in this process alone."""
    for group, choices in _CHOICES.items():
        for name, options in choices.items():
            ConfigStore.instance().store(name, options, f"hydra/{group}", provider="qa_lightning")
