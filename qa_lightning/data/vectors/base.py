"""What every source of word vectors provides."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError, safe_open

from qa_lightning.storage import BUILTIN, cache_dir, write_bytes

VECTOR_LENGTH = 5.5  # about GloVe's


def word_hashes(words: Iterable[str]) -> np.ndarray:
    """64 bits per word, the same in every process."""
    encoded = (word.encode("utf-8", "surrogatepass") for word in words)
    joined = b"".join(hashlib.blake2b(word, digest_size=8).digest() for word in encoded)
    return np.frombuffer(joined, "<i8")


def mapped_arrays(path: Path) -> dict[str, np.ndarray]:
    """A safetensors file's arrays, which are read from disk only where they are used."""
    with safe_open(path, "np") as file:  # which checks the header, but would copy each array
        types = {name: file.get_slice(name)[:1].dtype for name in file.keys()}  # noqa: SIM118
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    body = 8 + int(content[:8].view("<u8")[0])
    header = json.loads(content[8:body].tobytes())
    return {
        name: content[body:][slice(*header[name]["data_offsets"])]
        .view(dtype)
        .reshape(header[name]["shape"])
        for name, dtype in types.items()
    }


class WordVectors(ABC):
    recipe: dict[str, Any]
    """Plain values: `name`, `dim`, `fingerprint`, `has_unknown`, and where the vectors are from."""

    @property
    def dim(self) -> int:
        return self.recipe["dim"]

    @abstractmethod
    def lookup(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """A float16 row per word (zero if unknown), and which words are known."""

    def covers(self, script: str, words: Sequence[str]) -> bool:
        """Whether the vectors carry meaning for a passage of these words, in this script."""
        return False

    def export(self, folder: Path, max_words: int | None = None) -> dict[str, Any]:
        """Writes all that the vectors need into `folder`, and returns their recipe."""
        return self.recipe

    def export_small(self, folder: Path, max_words: int | None = None) -> dict[str, Any]:
        """`export` for an int8 reader, which can afford coarser vectors."""
        return self.export(folder, max_words)


class StoredVectors(WordVectors):
    """Vectors in one memory-mapped file, which has the same layout in the cache and an export."""

    def __init__(self, path: Path, recipe: dict[str, Any]) -> None:
        self.path, self.recipe = path, recipe

    @staticmethod
    def cache_name(fingerprint: str) -> str:
        return f"vectors-1-{fingerprint[:24]}.safetensors"

    @classmethod
    def from_disk(cls, recipe: dict[str, Any]) -> Self | None:
        for folder in filter(None, (recipe.get("exported_to"), cache_dir(), BUILTIN / "fast")):
            with suppress(FileNotFoundError, SafetensorError, KeyError):
                return cls(Path(folder, cls.cache_name(recipe["fingerprint"])), recipe)
        return None

    def export(self, folder: Path, max_words: int | None = None) -> dict[str, Any]:
        write_bytes(folder / self.cache_name(self.recipe["fingerprint"]), self.path.read_bytes())
        return self.recipe
