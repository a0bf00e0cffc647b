"""Vectors that carry no meaning, only a word's identity."""

from collections.abc import Sequence

import numpy as np

from qa_lightning.data.vectors.base import VECTOR_LENGTH, WordVectors, word_hashes
from qa_lightning.storage import digest


class RandomVectors(WordVectors):
    """Each vector is seeded by its lower-cased word, so it is the same in every corpus."""

    def __init__(self, dim: int) -> None:
        fingerprint = digest("random", dim)
        self.recipe = {
            "name": "random", "dim": dim, "fingerprint": fingerprint, "has_unknown": False,
        }  # fmt: skip

    def lookup(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        table = np.empty((len(words), self.dim), np.float16)
        seeds = word_hashes(word.lower() for word in words).view(np.uint64).tolist()
        for row, seed in enumerate(seeds):
            # NumPy keeps a bit generator's raw stream stable across releases, unlike its samplers.
            uniform = np.random.PCG64(seed).random_raw(self.dim) / 2.0**64 - 0.5
            table[row] = uniform * (VECTOR_LENGTH / np.linalg.norm(uniform))
        return table, np.ones(len(words), bool)
