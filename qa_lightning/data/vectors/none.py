"""No word vectors, for a model that makes its own inputs."""

from collections.abc import Sequence

import numpy as np

from qa_lightning.data.vectors.base import WordVectors


class NoVectors(WordVectors):
    def __init__(self) -> None:
        self.recipe = {"name": "none", "dim": 0, "fingerprint": "none", "has_unknown": False}

    def lookup(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((len(words), 0), np.float16), np.ones(len(words), bool)
