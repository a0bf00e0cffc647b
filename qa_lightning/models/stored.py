"""Trained models on disk: checkpoints, and exported folders that need nothing else."""

import pickle
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from qa_lightning.data.vectors import WordVectors, reopen_vectors
from qa_lightning.errors import UserError
from qa_lightning.models.base import CHECKPOINT_FORMAT, SpanModel
from qa_lightning.storage import read_json, require_format

EXPORT_FORMAT = 1
MANIFEST, WEIGHTS = "reader.json", "weights.safetensors"


def model_class(name: str) -> type[SpanModel]:
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"Can't import the model class {name} ({error}).") from None
    if not (isinstance(found, type) and issubclass(found, SpanModel)):
        raise UserError(f"{name} is not a subclass of SpanModel.")
    return found


def read_checkpoint(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, KeyError, IndexError):
            checkpoint = None
    if not isinstance(checkpoint, dict) or "qa_lightning" not in checkpoint:
        raise UserError(f"{path} is damaged, or is not a qa_lightning checkpoint.")
    require_format(checkpoint["qa_lightning"]["format"], CHECKPOINT_FORMAT, path)
    return checkpoint


@dataclass
class StoredModel:
    model_class: str
    arguments: dict[str, Any]
    precision: str
    about: dict[str, Any]
    """From a run: its `settings`, the `step`, the `dev` scores, and whether `chosen_on_dev`."""
    weights: dict[str, Tensor]

    @classmethod
    def load(cls, path: Path) -> "StoredModel":
        """From a run's folder (its final weights), a checkpoint or an exported reader."""
        path = path.expanduser()
        if (path / MANIFEST).is_file():
            return cls._from_export(path)
        if path.is_dir():
            if not (path / "last.ckpt").exists():
                raise UserError(f"{path} is neither a trained run nor an exported reader.")
            if not (path / "metrics.json").exists():
                raise UserError(
                    f"The run in {path} has not finished: resume it, or name "
                    f"{path / 'last.ckpt'} to use its weights so far."
                )
            path /= "last.ckpt"
        checkpoint = read_checkpoint(path)
        header = checkpoint["qa_lightning"]
        return cls(
            header["class"],
            dict(checkpoint["hyper_parameters"]),
            header["precision"],
            checkpoint.get("about", {}),
            checkpoint["state_dict"],
        )

    @classmethod
    def _from_export(cls, folder: Path) -> "StoredModel":
        manifest = read_json(folder / MANIFEST)
        require_format(manifest.pop("format", None), EXPORT_FORMAT, folder / MANIFEST)
        manifest["arguments"]["vectors"]["exported_to"] = str(folder.resolve())
        try:
            return cls(**manifest, weights=safetensors.torch.load((folder / WEIGHTS).read_bytes()))
        except safetensors.SafetensorError as error:
            raise UserError(f"{folder / WEIGHTS} is damaged ({error}).") from None

    def vectors(self) -> WordVectors:
        return reopen_vectors(self.arguments["vectors"])

    def model(self) -> SpanModel:
        with torch.random.fork_rng(devices=[]):  # leaves the caller's random stream alone
            model = model_class(self.model_class)(**self.arguments)
        model.load_state_dict(self.weights)
        return model.eval()
