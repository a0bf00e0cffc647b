"""Opens an export, and checks it."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import ValidationError

from qa_lightning.data.seen import Seen
from qa_lightning.errors import UserError
from qa_lightning.formats import upgrade_export
from qa_lightning.models.manifest import Manifest
from qa_lightning.models.stored import MANIFEST, WEIGHTS, StoredModel
from qa_lightning.storage import digest, read_json

SEEN, GRAPH = "seen.safetensors", "model.onnx"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_export(folder: Path) -> StoredModel:
    path = folder / MANIFEST
    written = read_json(path)
    try:
        manifest = Manifest.model_validate_json(
            json.dumps(upgrade_export(dict(written), path)), strict=True
        )
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise UserError(f"{path} is damaged: {place}: {problem['msg'].lower()}.") from None
    except UserError:
        raise
    except (TypeError, ValueError, KeyError, AttributeError):
        raise UserError(f"{path} is damaged: it does not describe a reader.") from None
    if manifest.checksums is not None:
        expected = dict(manifest.checksums)
        rest = {key: value for key, value in written.items() if key != "checksums"}
        if digest(rest) != expected.pop(MANIFEST, None):
            raise UserError(f"{path} is damaged: it does not match its checksum.")
        for name, wanted in expected.items():
            if not (file := folder / Path(name).name).is_file():
                raise UserError(f"{file} is missing, or {path} is damaged.")
            if checksum(file) != wanted:
                raise UserError(f"{file} is damaged: it does not match its checksum.")
    arguments = manifest.arguments.model_dump()
    arguments["vectors"]["exported_to"] = str(folder.resolve())
    seen = None
    if manifest.scripts is not None:
        hashes = _read(safetensors.numpy.load, folder / SEEN).get("hashes", np.zeros(0))
        seen = Seen(frozenset(hashes.tolist()), frozenset(manifest.scripts))
    return StoredModel(
        manifest.model_class, arguments, manifest.precision, written["about"],
        {} if manifest.onnx else read_weights(folder), manifest.calibration, seen, manifest.onnx,
        folder,
    )  # fmt: skip


def read_weights(folder: Path) -> dict[str, Any]:
    from safetensors.torch import load

    return _read(load, folder / WEIGHTS)


def _read(load: Callable[[bytes], dict[str, Any]], path: Path) -> dict[str, Any]:
    try:
        return load(path.read_bytes())
    except (safetensors.SafetensorError, KeyError) as error:
        raise UserError(f"{path} is damaged ({error}).") from None
