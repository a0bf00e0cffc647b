"""The versions of what users store, and the migrations that bring older ones up to date.

A migration works on what was read from disk, and never rewrites the user's file.
`tests/fixtures/` keeps a sample of every released version.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qa_lightning.errors import UserError

CHECKPOINT_FORMAT, EXPORT_FORMAT, RUN_FORMAT = 2, 2, 1
Stored = dict[str, Any]


def _model_arguments_1_to_2(arguments: Stored) -> Stored:
    """A model no longer holds its training settings. Older ones keep answering as they did."""
    training = ("loss", "negatives", "optim", "seed")
    kept = {key: value for key, value in arguments.items() if key not in training}
    return {**kept, "bare_punctuation": True}


def _checkpoint_1_to_2(checkpoint: Stored) -> None:
    """The weights moved into a module that trains them."""
    header = checkpoint["qa_lightning"]
    header["arguments"] = _model_arguments_1_to_2(checkpoint.pop("hyper_parameters"))
    header["calibration"] = None
    checkpoint["state_dict"] = {f"model.{k}": v for k, v in checkpoint["state_dict"].items()}
    callbacks = checkpoint.get("callbacks", {})
    if old := callbacks.pop("Checkpoints", None):
        callbacks["BestCheckpoint"] = {"scores": old["best"]}


def _export_1_to_2(manifest: Stored) -> None:
    manifest["arguments"] = _model_arguments_1_to_2(manifest["arguments"])
    manifest.update(calibration=None, scripts=None, checksums=None)


def require_format(found: Any, current: int, path: Path) -> None:
    if type(found) is not int or found < 1:
        raise UserError(f"{path} is damaged: it has no format version.")
    if found > current:
        raise UserError(
            f"{path} has format version {found}, and this release reads up to version {current}: "
            "upgrade qa_lightning."
        )


def _upgrade(
    stored: Stored, found: Any, path: Path, current: int, *steps: Callable[[Stored], None]
) -> Stored:
    require_format(found, current, path)
    for step in steps[found - 1 :]:
        step(stored)
    return stored


def upgrade_checkpoint(checkpoint: Stored, path: Path) -> Stored:
    found = checkpoint["qa_lightning"].get("format")
    return _upgrade(checkpoint, found, path, CHECKPOINT_FORMAT, _checkpoint_1_to_2)


def upgrade_export(manifest: Stored, path: Path) -> Stored:
    return _upgrade(manifest, manifest.get("format"), path, EXPORT_FORMAT, _export_1_to_2)


def upgrade_run(manifest: Stored, path: Path) -> Stored:
    """A new setting needs no migration: stored settings are read through today's defaults."""
    return _upgrade(manifest, manifest.get("format"), path, RUN_FORMAT)
