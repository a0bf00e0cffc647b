"""Sends this package's multiruns to `qa_lightning.sweep`.

Hydra takes plugins from this namespace alone, and imports it in every Hydra program. So importing
it changes nothing: a user's other programs keep their own `hydra/sweeper=optuna`.
"""

import atexit
import gc
from typing import Any

from hydra.core.config_search_path import ConfigSearchPath
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.plugins.sweeper import Sweeper

from qa_lightning.config import CONF_DIR, SWEEPS_DIR


class SweepConfigs(SearchPathPlugin):
    """Adds `sweeps/`, and the choices of sweeper and launcher, to programs that use our config.

    `hydra.searchpath` could add the folder, but `glob(*)` does not see it and launches no job.
    """

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if any(entry.path == str(CONF_DIR) for entry in search_path.get_path()):
            from qa_lightning.sweep.options import offer_choices

            search_path.append("qa_lightning", f"file://{SWEEPS_DIR}")
            offer_choices()


class ResumableSweeper(Sweeper):
    def __init__(self, **options: Any) -> None:
        """`run_sweep` reads the options from the config."""

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.hydra_context, self.config = hydra_context, config

    def sweep(self, arguments: list[str]) -> None:
        gc.disable()  # imports leave little garbage, and looking for it slows them by a fifth
        try:
            from qa_lightning.sweep.launch import run_sweep
        finally:
            gc.freeze()
            atexit.register(gc.unfreeze)  # or Triton would report its objects as leaked
            gc.enable()

        assert self.hydra_context is not None and self.config is not None
        run_sweep(self.hydra_context, self.config, arguments)
