"""A trained model as a folder that needs nothing else, and that names none of the user's files."""

from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

import safetensors.torch

from qa_lightning.errors import UserError
from qa_lightning.formats import EXPORT_FORMAT
from qa_lightning.imports import require_ours
from qa_lightning.models.card import model_card
from qa_lightning.models.exported import GRAPH, SEEN, checksum
from qa_lightning.models.history import presumed_seen
from qa_lightning.models.stored import BUILTIN_PREFIX, MANIFEST, WEIGHTS, StoredModel
from qa_lightning.storage import (
    atomic_folder,
    digest,
    write_bytes,
    write_json,
    write_text,
)

WITHHELD = "(withheld)"
_PRIVATE_KEYS = ("path", "exported_to", "out", "train", "dev", "init_from", "teacher")
_PUBLIC_SETTINGS = (
    "seed",
    "row",
    "init_from",
    "teacher",
    "model",
    "embeddings",
    "loss",
    "decode",
    "optim",
)
_PUBLIC_DATA = ("name", "passages", "hard", "holdout", "question_type", "batch_size")


def export_reader(
    reader: str | PathLike,
    folder: Path,
    max_words: int | None = None,
    trust: bool = False,
    onnx: bool = False,
) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty: export to a new folder.")
    stored = StoredModel.load(reader, trust).with_weights()
    if not trust:
        require_ours(stored.model_class, reader)  # which an ONNX reader did not need to load
    vectors, seen = stored.vectors(), stored.seen or presumed_seen(stored)
    if max_words and not vectors.recipe["has_unknown"]:
        raise UserError(f"{vectors.recipe['name']} vectors have no list of words to shorten.")
    export = vectors.export_small if onnx else vectors.export
    with atomic_folder(folder) as partial:
        arguments = {**stored.arguments, "vectors": export(partial, max_words)}
        graph = _write_graph(stored, partial / GRAPH) if onnx else None
        if not (graph and graph["reads_pieces"]):  # small weights stay, for fine-tuning
            # Clones, as safetensors refuses weights that share their memory.
            weights = {name: weight.contiguous().clone() for name, weight in stored.weights.items()}
            write_bytes(partial / WEIGHTS, safetensors.torch.save(weights))
        if seen:
            write_bytes(
                partial / SEEN, safetensors.torch.save({"hashes": seen.state()["seen_passages"]})
            )
        manifest: dict[str, Any] = {
            "format": EXPORT_FORMAT,
            "model_class": stored.model_class,
            "arguments": _without_files(arguments),
            "precision": stored.precision,
            "about": _public(stored.about),
            "calibration": stored.calibration and asdict(stored.calibration),
            "scripts": seen and sorted(seen.scripts),
            "onnx": graph,
        }
        checksums = {path.name: checksum(path) for path in sorted(partial.iterdir())}
        checksums[MANIFEST] = digest(manifest)
        write_json(partial / MANIFEST, {**manifest, "checksums": checksums}, 1)
        write_text(partial / "README.md", model_card(manifest))


def _write_graph(stored: StoredModel, path: Path) -> dict[str, Any]:
    from qa_lightning.models.onnx_export import write_graph

    model = stored.model()
    reads_pieces = write_graph(model, stored.vectors(), path)
    return {"windowing": model.windowing, "reads_pieces": reads_pieces, "checksum": checksum(path)}


def _public(about: dict[str, Any]) -> dict[str, Any]:
    """Of the run's settings, only what the card and `init_from` need."""
    if not (settings := about.get("settings")):
        return about
    kept = {key: settings.get(key) for key in _PUBLIC_SETTINGS}
    kept["data"] = {key: settings["data"].get(key) for key in _PUBLIC_DATA}
    return {**about, "settings": _without_files(kept)}


def _without_files(value: Any, key: str = "") -> Any:
    """Withholds each setting that is a path. A hub model's name is public, and stays."""
    if isinstance(value, dict) and key != "definition":
        return {name: _without_files(item, name) for name, item in value.items()}
    if not isinstance(value, str) or key in ("name", "_target_", "decode", "fingerprint"):
        return value
    if value.startswith(BUILTIN_PREFIX):
        return value
    names_a_model = key in ("model", "pretrained") or value.startswith("hf:")
    if names_a_model:
        return value if _is_hub_name(value.removeprefix("hf:")) else WITHHELD
    looks_like_path = "/" in value or Path(value).suffix[1:].isalpha()
    return WITHHELD if key in _PRIVATE_KEYS or looks_like_path else value


def _is_hub_name(name: str) -> bool:
    """A relative path can look like one, so only a name that was really downloaded counts."""
    from huggingface_hub import constants

    return (Path(constants.HF_HUB_CACHE) / f"models--{name.replace('/', '--')}" / "refs").is_dir()
