"""Hydra takes plugins from this namespace alone, and imports it in every Hydra program."""

from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.plugins.sweeper import Sweeper

from qa_lightning.config import CONF_DIR, SWEEPS_DIR


class SweepsSearchPath(SearchPathPlugin):
    """`hydra.searchpath` would do, but `glob(*)` does not see it and launches no job."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if any(entry.path == str(CONF_DIR) for entry in search_path.get_path()):
            search_path.append("qa_lightning", f"file://{SWEEPS_DIR}")


@dataclass
class SweeperConfig:
    _target_: str = "hydra_plugins.qa_lightning_plugins.ResumableSweeper"
    params: dict[str, str] = field(default_factory=dict)
    """A grid, as for Hydra's own sweeper."""
    jobs: list[str] = field(default_factory=list)
    """Lines of overrides, each crossed with the grid."""
    jobs_per_gpu: int = 1
    dry_run: bool = False


class ResumableSweeper(Sweeper):
    def __init__(self, **options: Any) -> None:
        """`run_sweep` reads the options from the config."""

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        from qa_lightning.sweep.launch import run_sweep

        assert self.hydra_context is not None and self.config is not None
        run_sweep(self.hydra_context, self.config, arguments)


ConfigStore.instance().store(group="hydra/sweeper", name="qa_lightning", node=SweeperConfig)
