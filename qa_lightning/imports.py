"""Classes and functions that a config or a stored reader names by their import path."""

import pkgutil
import re
from collections.abc import Iterator
from typing import Any

from qa_lightning.errors import UserError

_OURS = re.compile(r"qa_lightning\.(models|spans)\.\w+\.\w+|torch\.optim\.[A-Z]\w+")


def import_named(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise UserError(f"Can't import {name} ({error}).") from None


def targets_in(config: Any) -> Iterator[str]:
    """Every `_target_`, however deeply it is nested."""
    if isinstance(config, dict):
        if config.get("_target_") is not None:
            yield str(config["_target_"])
        config = list(config.values())
    if isinstance(config, list | tuple):
        for item in config:
            yield from targets_in(item)


def is_ours(name: str) -> bool:
    return _OURS.fullmatch(name) is not None


def require_ours(name: str, source: object) -> None:
    """Importing a module runs it, so a stored reader may name outside code only if trusted."""
    if not is_ours(name):
        raise UserError(
            f"{source} needs {name}, which is not part of qa_lightning, and importing it runs its "
            "code. If you trust it, add --trust (trust=True in Python, trust=true when training)."
        )
