"""A trained model at rest, whether it came from a run, an export or the hub."""

import hashlib
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from pydantic import create_model
from torch import Tensor

from qa_lightning.data.seen import Seen
from qa_lightning.data.vectors import WordVectors, reopen_vectors
from qa_lightning.errors import UserError
from qa_lightning.imports import is_ours, require_ours, targets_in
from qa_lightning.models.arguments import argument_fields
from qa_lightning.models.base import SpanModel, model_class
from qa_lightning.models.checkpoint import read_checkpoint
from qa_lightning.spans.confidence import Calibration
from qa_lightning.storage import digest

MANIFEST = "reader.json"
HUB_PREFIX = "hf:"


@dataclass
class StoredModel:
    model_class: str
    arguments: dict[str, Any]
    precision: str
    about: dict[str, Any]
    """From a run: its `settings`, the `step`, the `dev` scores, and whether `chosen_on_dev`."""
    weights: dict[str, Tensor]
    calibration: Calibration | None = None
    seen: Seen | None = None
    """What it was trained on, through every `init_from`; None if that was not recorded."""
    source: str = field(default="The reader", compare=False)
    """Where it was loaded from, for messages."""

    @classmethod
    def load(cls, reader: str | PathLike, trust: bool = False) -> "StoredModel":
        """From a run's folder (its final weights), a checkpoint, an export or `hf:NAME`.

        Unless `trust` is given, one that needs code from outside this package is refused.
        """
        path = Path(reader).expanduser()
        if str(reader).startswith(HUB_PREFIX):
            from qa_lightning.models.published import load_published

            stored = load_published(str(reader).removeprefix(HUB_PREFIX))
        elif (path / MANIFEST).is_file():
            from qa_lightning.models.export import load_export

            stored = load_export(path)
        else:
            stored = cls._from_checkpoint(_final_checkpoint(path) if path.is_dir() else path)
        stored.source = str(reader)
        for name in () if trust else stored.imports:
            require_ours(name, reader)
        return stored

    @classmethod
    def _from_checkpoint(cls, path: Path) -> "StoredModel":
        checkpoint = read_checkpoint(path)
        header, data = checkpoint["qa_lightning"], checkpoint.get("SquadDataModule")
        weights = checkpoint["state_dict"].items()
        return cls(
            header["class"],
            header["arguments"],
            header["precision"],
            checkpoint.get("about", {}),
            {key.removeprefix("model."): w for key, w in weights if key.startswith("model.")},
            header["calibration"] and Calibration(**header["calibration"]),
            Seen.from_state(data) if data else None,
        )

    @property
    def imports(self) -> list[str]:
        """What building the model imports."""
        return [self.model_class, *targets_in(self.arguments.get("rule"))]

    def fingerprint(self) -> str:
        """Equal for readers that give the same answers."""
        recipe = self.arguments["vectors"]
        arguments = {**self.arguments, "vectors": recipe["fingerprint"], "pretrained": None}
        calibration = self.calibration and vars(self.calibration)
        return digest(
            self.model_class,
            arguments,
            calibration,
            self.precision,
            weights_digest(dict(sorted(self.weights.items()))),
        )

    def vectors(self) -> WordVectors:
        return reopen_vectors(self.arguments["vectors"])

    def model(self) -> SpanModel:
        kind = model_class(self.model_class)
        try:
            if is_ours(self.model_class):  # exports of format 1 have no checksum to vouch for them
                fields = argument_fields(SpanModel) | argument_fields(kind)
                create_model("arguments", **fields).model_validate(self.arguments, strict=True)
            with torch.random.fork_rng(devices=[]):  # leaves the caller's random stream alone
                model = kind(**self.arguments)
            model.load_state_dict(self.weights)
        except UserError:
            raise
        except (TypeError, ValueError, KeyError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise UserError(
                f"{self.source} is damaged, or {self.model_class} has changed since ({cause})."
            ) from None
        model.calibration = self.calibration
        return model.eval()


def weights_digest(weights: dict[str, Tensor]) -> str:
    """`storage.digest` of each tensor's bytes in hex, which runs store, without holding it all."""
    hashed = hashlib.sha256(b"[")
    for number, weight in enumerate(weights.values()):
        content = weight.detach().cpu().reshape(-1).view(torch.uint8).numpy().tobytes()
        hashed.update(b'%s"%s"' % (b", " * bool(number), content.hex().encode()))
    hashed.update(b"]")
    return hashed.hexdigest()


def _final_checkpoint(run: Path) -> Path:
    if not (run / "last.ckpt").exists():
        hint = (
            f" For a transformers model, write {HUB_PREFIX}{run}." * (run / "config.json").exists()
        )
        raise UserError(f"{run} is neither a trained run nor an exported reader.{hint}")
    if not (run / "metrics.json").exists():
        raise UserError(
            f"The run in {run} has not finished: resume it, or name {run / 'last.ckpt'} to use its "
            "weights so far."
        )
    return run / "last.ckpt"
