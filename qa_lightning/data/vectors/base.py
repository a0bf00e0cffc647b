"""What every source of word vectors provides."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError

from qa_lightning.storage import cache_dir, write_bytes

VECTOR_LENGTH = 5.5  # about GloVe's


def word_hashes(words: Iterable[str]) -> np.ndarray:
    """64 bits per word, the same in every process."""
    encoded = (word.encode("utf-8", "surrogatepass") for word in words)
    joined = b"".join(hashlib.blake2b(word, digest_size=8).digest() for word in encoded)
    return np.frombuffer(joined, "<i8")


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


class StoredVectors(WordVectors):
    """Vectors in one memory-mapped file, which has the same layout in the cache and an export."""

    def __init__(self, path: Path, recipe: dict[str, Any]) -> None:
        self.path, self.recipe = path, recipe

    @staticmethod
    def cache_name(fingerprint: str) -> str:
        return f"vectors-1-{fingerprint[:24]}.safetensors"

    @classmethod
    def from_disk(cls, recipe: dict[str, Any]) -> Self | None:
        for folder in filter(None, (recipe.get("exported_to"), cache_dir())):
            with suppress(FileNotFoundError, SafetensorError):
                return cls(Path(folder, cls.cache_name(recipe["fingerprint"])), recipe)
        return None

    def export(self, folder: Path, max_words: int | None = None) -> dict[str, Any]:
        write_bytes(folder / self.cache_name(self.recipe["fingerprint"]), self.path.read_bytes())
        return self.recipe
