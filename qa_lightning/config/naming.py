"""Folders are named after settings, so that the same command finds them again."""

import re
from collections.abc import Sequence
from pathlib import Path

from qa_lightning.config.settings import PATHS, is_operational
from qa_lightning.storage import digest

_NAME_LIMIT = 120
_NAMED_APART = ("table1", "model", "seed")


def by_key(overrides: Sequence[str]) -> dict[str, str]:
    pairs = (override.partition("=") for override in overrides)
    return {key.lstrip("+~"): value for key, _, value in pairs}


def naming_terms(overrides: dict[str, str]) -> list[str]:
    """`key=value` for each override that affects the result, but for the row, model and seed."""
    terms = []
    for key in sorted(overrides):
        value = overrides[key].strip("'\"")
        if key in PATHS:
            path = Path(value).expanduser()
            value = f"{path.name}-{digest(str(path.resolve()) if path.exists() else value)[:6]}"
        if key not in _NAMED_APART and not is_operational(key):
            terms.append(f"{key}={value}")
    return terms


def folder_name(terms: Sequence[str]) -> str:
    """Safe in a shell and in Hydra's grammar."""
    plain = (re.sub(r"[^\w.]+", "-", term.replace("+", ""), flags=re.ASCII) for term in terms)
    name = "_".join(term.strip("-") for term in plain)
    return name if len(name) <= _NAME_LIMIT else f"{name[: _NAME_LIMIT - 9]}-{digest(terms)[:8]}"
