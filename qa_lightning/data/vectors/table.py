"""Vectors with a fixed vocabulary: GloVe, or the user's own file."""

import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import save

from qa_lightning.data.vectors.base import StoredVectors, mapped_arrays, word_hashes
from qa_lightning.data.vectors.text_file import read_vector_file
from qa_lightning.storage import cached, digest, fingerprint, write_bytes

_PLAIN = str.maketrans("‘’“”–—−", "''\"\"---")


def _unaccented(word: str) -> str:
    decomposed = unicodedata.normalize("NFKD", word.lower().translate(_PLAIN))
    return "".join(c for c in decomposed if not unicodedata.combining(c))


# A word takes the first of its spellings that the table has, which suits cased and uncased tables.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    lambda word: word,
    lambda word: unicodedata.normalize("NFC", word),
    lambda word: unicodedata.normalize("NFC", word.lower()),
    _unaccented,
)


class TableVectors(StoredVectors):
    """Words are found by binary search on their hashes, so opening a table reads none of it."""

    def __init__(self, path: Path, recipe: dict[str, Any]) -> None:
        arrays = mapped_arrays(path)
        self.hashes, self.rows, self.table = arrays["hashes"], arrays["rows"], arrays["table"]
        super().__init__(path, {**recipe, "dim": self.table.shape[1], "has_unknown": True})

    @classmethod
    def build(cls, source: Path, recipe: dict[str, Any]) -> Self:
        def convert() -> bytes:
            words, table = read_vector_file(source)
            hashes, rows = np.unique(word_hashes(words), return_index=True)
            return save({"hashes": hashes, "rows": rows.astype(np.int32), "table": table})

        recipe = {**recipe, "fingerprint": fingerprint(source)}
        return cached(cls.cache_name(recipe["fingerprint"]), convert, lambda p: cls(p, recipe))

    def lookup(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        vectors = np.zeros((len(words), self.dim), np.float16)
        known = np.zeros(len(words), bool)
        for spell in _SPELLINGS:
            missing = np.flatnonzero(~known)
            hashes = word_hashes(spell(words[index]) for index in missing.tolist())
            places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
            found = self.hashes[places] == hashes
            vectors[missing[found]] = self.table[self.rows[places[found]]]
            known[missing[found]] = True
        return vectors, known

    def covers(self, script: str, words: Sequence[str]) -> bool:
        _, known = self.lookup([word for word in words if word.isalpha()])
        return not len(known) or known.mean() >= 0.5

    def export(self, folder: Path, max_words: int | None = None) -> dict[str, Any]:
        if max_words is None:
            return super().export(folder)
        kept = self.rows < max_words
        arrays = {"hashes": self.hashes[kept], "rows": self.rows[kept]}
        key = digest(self.recipe["fingerprint"], max_words)
        write_bytes(
            folder / self.cache_name(key), save({**arrays, "table": self.table[:max_words]})
        )
        return {**self.recipe, "fingerprint": key, "max_words": max_words}
