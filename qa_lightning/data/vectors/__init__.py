"""Frozen word vectors. They live outside the model, which keeps only a recipe for them."""

from pathlib import Path
from typing import Any

from qa_lightning.data.downloads import GLOVE, glove_file
from qa_lightning.data.vectors.base import WordVectors
from qa_lightning.data.vectors.hub import DEFAULT_MODEL, HubVectors
from qa_lightning.data.vectors.none import NoVectors
from qa_lightning.data.vectors.random import RandomVectors
from qa_lightning.data.vectors.table import TableVectors
from qa_lightning.errors import UserError

__all__ = ["WordVectors", "open_vectors", "reopen_vectors"]


def open_vectors(
    name: str, dim: int = 0, path: str | None = None, model: str = DEFAULT_MODEL
) -> WordVectors:
    """Downloads and converts what is missing. With `name="file"`, the file sets the width."""
    if name == "none":
        return NoVectors()
    if name == "random":
        return RandomVectors(dim)
    if name == "hub":
        return HubVectors.build(model, dim)
    if name in GLOVE:
        source = glove_file(name, dim)
        vectors = TableVectors.build(source, {"name": name})
        if vectors.dim != dim:
            raise UserError(f"{source} holds vectors of width {vectors.dim}, not {dim}.")
        return vectors
    if name != "file":
        raise UserError(f"There are no word vectors named {name!r}.")
    if path is None:
        raise UserError("embeddings=file needs embeddings.path=FILE.")
    source = Path(path).expanduser().resolve()
    return TableVectors.build(source, {"name": name, "path": str(source)})


def reopen_vectors(recipe: dict[str, Any]) -> WordVectors:
    """The vectors that a model was trained with: from its export, the cache or their source."""
    if recipe["name"] in ("random", "none"):
        return open_vectors(recipe["name"], recipe["dim"])
    kind = HubVectors if recipe["name"] == "hub" else TableVectors
    if vectors := kind.from_disk(recipe):
        return vectors
    if folder := recipe.get("exported_to"):  # somebody else's recipe must make us fetch nothing
        raise UserError(
            f"{Path(folder, kind.cache_name(recipe['fingerprint']))} is missing or damaged."
        )
    source = {key: recipe[key] for key in ("name", "dim", "path", "model") if key in recipe}
    rebuilt = open_vectors(**source)
    if rebuilt.recipe["fingerprint"] != recipe["fingerprint"]:
        raise UserError(
            f"The word vectors in {recipe.get('path') or recipe.get('model') or recipe['name']} "
            f"differ from those that this model was trained with (fingerprint "
            f"{rebuilt.recipe['fingerprint'][:12]}, not {recipe['fingerprint'][:12]}). "
            "Restore them, or set QA_DATA_DIR to the folder that training used."
        )
    return rebuilt
