"""A trained model at rest, whether it came from a run, an export or the hub.

An ONNX reader loads without torch, so torch is imported only where it is used.
"""

import hashlib
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import create_model

from qa_lightning.data.seen import Seen
from qa_lightning.data.vectors import WordVectors, reopen_vectors
from qa_lightning.errors import UserError, choose
from qa_lightning.imports import is_ours, require_ours, targets_in
from qa_lightning.models.arguments import argument_fields
from qa_lightning.models.network import Network
from qa_lightning.spans.confidence import Calibration
from qa_lightning.storage import BUILTIN, digest

if TYPE_CHECKING:
    from torch import Tensor

    from qa_lightning.models.base import SpanModel
    from qa_lightning.models.manifest import Graph

MANIFEST, WEIGHTS = "reader.json", "weights.safetensors"
HUB_PREFIX, BUILTIN_PREFIX = "hf:", "builtin:"


@dataclass
class StoredModel:
    model_class: str
    arguments: dict[str, Any]
    precision: str
    about: dict[str, Any]
    """From a run: its `settings`, the `step`, the `dev` scores, and whether `chosen_on_dev`."""
    weights: dict[str, "Tensor"]
    """Empty for an ONNX reader, until `with_weights`."""
    calibration: Calibration | None = None
    seen: Seen | None = None
    """What it was trained on, through every `init_from`; None if that was not recorded."""
    onnx: "Graph | None" = None
    folder: Path | None = field(default=None, compare=False)
    """An export's."""
    source: str = field(default="The reader", compare=False)
    """Where it was loaded from, for messages."""

    @classmethod
    def load(cls, reader: str | PathLike, trust: bool = False) -> "StoredModel":
        """From a run's folder (its final weights), a checkpoint, an export, or a prefixed name.

        Unless `trust` is given, one that needs code from outside this package is refused.
        """
        path = _path_of(reader)
        if str(reader).startswith(HUB_PREFIX):
            from qa_lightning.models.published import load_published

            stored = load_published(str(reader).removeprefix(HUB_PREFIX))
        elif (path / MANIFEST).is_file():
            from qa_lightning.models.exported import load_export

            stored = load_export(path)
        else:
            stored = cls._from_checkpoint(_final_checkpoint(path) if path.is_dir() else path)
        stored.source = str(reader)
        for name in () if trust else stored.imports:
            require_ours(name, reader)
        return stored

    @classmethod
    def _from_checkpoint(cls, path: Path) -> "StoredModel":
        from qa_lightning.models.checkpoint import read_checkpoint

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
        return [*[self.model_class] * (not self.onnx), *targets_in(self.arguments.get("rule"))]

    def with_weights(self) -> "StoredModel":
        """For training or exporting: an ONNX reader as the torch model that it was made from."""
        from qa_lightning.models.exported import read_weights

        if not (self.onnx and self.folder):
            return self
        if not (self.folder / WEIGHTS).exists():
            raise UserError(
                f"{self.source} is an int8 encoder, which can only answer: name the reader that it "
                "was exported from."
            )
        return replace(self, weights=read_weights(self.folder), onnx=None)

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
            self.onnx.checksum if self.onnx else weights_digest(dict(sorted(self.weights.items()))),
        )

    def vectors(self) -> WordVectors:
        return reopen_vectors(self.arguments["vectors"])

    def model(self) -> "SpanModel":
        import torch

        from qa_lightning.models.base import model_class

        kind = model_class(self.model_class)
        try:
            if is_ours(self.model_class):  # exports of format 1 have no checksum to vouch for them
                fields = argument_fields(Network) | argument_fields(kind)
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


def weights_digest(weights: dict[str, "Tensor"]) -> str:
    """`storage.digest` of each tensor's bytes in hex, which runs store, without holding it all."""
    import torch

    hashed = hashlib.sha256(b"[")
    for number, weight in enumerate(weights.values()):
        content = weight.detach().cpu().reshape(-1).view(torch.uint8).numpy().tobytes()
        hashed.update(b'%s"%s"' % (b", " * bool(number), content.hex().encode()))
    hashed.update(b"]")
    return hashed.hexdigest()


def _path_of(reader: str | PathLike) -> Path:
    if not str(reader).startswith(BUILTIN_PREFIX):
        return Path(reader).expanduser()
    shipped = {f"{BUILTIN_PREFIX}{p.parent.name}": p.parent for p in BUILTIN.glob(f"*/{MANIFEST}")}
    return choose("built-in reader", str(reader), shipped)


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
