"""Smooths Hydra's command line: paths as people type them, and errors in one sentence."""

import argparse
import difflib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from qa_lightning.config import CONF_DIR, SWEEPS_DIR
from qa_lightning.config.settings import PATHS, flatten
from qa_lightning.errors import UserError


def quoted(text: str) -> str:
    """`text` as one string in Hydra's grammar."""
    literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)
    return "'" + re.sub(r"(\\*)('|$)", lambda m: 2 * m[1] + (m[2] and "\\'"), literal) + "'"


def quote_paths(arguments: list[str]) -> list[str]:
    """Unquoted, Hydra rejects accents, brackets, `=` and `~`, and reads `007` as a number."""
    multirun = bool({"-m", "--multirun"} & set(arguments))

    def mend(argument: str) -> str:
        key, _, value = argument.partition("=")
        if key not in (*PATHS, "out") or value in ("", "null") or value[0] in "'\"":
            return argument
        choices = value.split(",") if multirun and key != "out" else [value]
        return f"{key}={','.join(map(quoted, choices))}"

    return list(map(mend, arguments))


def overrides_first(arguments: list[str]) -> list[str]:
    """Hydra rejects overrides on both sides of a flag, as in `model=mpcm -m seed=0,1`."""
    overrides, flags = [], []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        is_folder = before in ("--config-dir", "-cd", "--config-path", "-cp")
        if re.match(r"~|[^-].*=", argument) and not is_folder:
            overrides.append(argument)
        else:
            flags.append(argument)
    return [*overrides, *flags]


def sweep_arguments(name: str) -> list[str]:
    """Hydra's flags for a sweep that ships with the package, or for the user's own file."""
    if (path := Path(name)).suffix == ".yaml" and path.is_file():
        return ["-m", "--config-dir", str(path.resolve().parent), "--config-name", path.stem]
    if name not in (shipped := sorted(path.stem for path in SWEEPS_DIR.glob("*.yaml"))):
        raise UserError(
            f"There is no sweep {name}: choose from {', '.join(shipped)}, or a .yaml file."
        )
    return ["-m", "--config-name", name]


def _known_keys() -> set[str]:
    keys = {"table1"}
    for path in CONF_DIR.rglob("*.yaml"):
        is_global = path.parent == CONF_DIR or "@package _global_" in path.read_text()
        values: Any = OmegaConf.to_container(OmegaConf.load(path))
        keys |= {path.parent.name, *flatten(values, "" if is_global else f"{path.parent.name}.")}
    return keys


def _sentence(error: Exception) -> str:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = str(error.missing_cfg_file).rpartition("/")
        return f"There is no {group}={choice}: choose from {', '.join(error.options)}."
    if isinstance(error, OverrideParseException):
        return f"Can't read {error.override!r}: write key=value, and quote unusual values."
    if found := re.search(r"Could not override '([^']+)'", str(error)):
        key, known = found[1], _known_keys()
        if key in known:
            return f"The chosen {key.partition('.')[0]} has no setting {key}."
        guesses = difflib.get_close_matches(key, sorted(known), 1)
        return f"There is no setting {key}" + (f"; did you mean {guesses[0]}?" if guesses else ".")
    if found := re.search(r"Ambiguous value for argument '(.+)'", str(error)):
        return f"{found[1]} lists several values: add -m to run them all."
    return str(error).strip().splitlines()[0].rstrip(".") + "."


def allow_hydras_help() -> None:
    """Hydra 1.3 gives one flag a lazy object as its help text, which argparse's check refuses."""
    argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]


@contextmanager
def plain_hydra_errors() -> Iterator[None]:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra would print the error itself, and exit
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(_sentence(error)) from None
