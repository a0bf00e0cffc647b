"""Settings, the names that they give a run, the command line, and the papers' figures."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
_ROOT = _PACKAGE if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent  # a wheel, or a checkout
CONF_DIR, SWEEPS_DIR = _ROOT / "conf", _ROOT / "sweeps"
