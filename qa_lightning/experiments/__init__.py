"""Configs, run folders, sweeps, W&B and reports."""

import os
from pathlib import Path

os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # before anything here imports wandb

_PACKAGE = Path(__file__).resolve().parent.parent
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent  # a wheel, or a checkout
CONF_DIR, SWEEPS_DIR = _ROOT / "conf", _ROOT / "sweeps"
