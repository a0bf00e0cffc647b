"""Everything that a model may know about a word, apart from its context."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from qa_lightning.data.vectors import WordVectors

if TYPE_CHECKING:
    from torch import Tensor


WORD_CHARACTERS = 16
ALPHABET = 512
_SUFFIX = re.compile(r"(?<=\w{3})(?:ations?|ions?|ing|ers?|ors?|ies|ied|ed|es|ly|s|e|y)$")
_YEAR = re.compile(r"(?:1\d|20)\d\ds?")


class Words[Array: "np.ndarray | Tensor"](NamedTuple):
    """One row for each of V distinct words."""

    vectors: Array  # (V, d), zero for an unknown word
    unknown: Array  # (V,)
    tuned: Array  # (V,) row in the model's trainable table; 0 for a frozen word
    characters: Array  # (V, WORD_CHARACTERS); 0 is padding
    forms: Array  # (V, 2) equal for words with the same lower case; with the same stem
    shapes: Array  # (V, 3) capitalised, holds a digit, is a year

    def at(self, rows: np.ndarray) -> "Words[Array]":
        return Words(*(cast(Array, column[rows]) for column in self))


def _numbered(keys: Sequence[str]) -> list[int]:
    numbers: dict[str, int] = {}
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def describe_words(
    words: Sequence[str], vectors: WordVectors, tuned: Sequence[str]
) -> Words[np.ndarray]:
    table, known = vectors.lookup(words)
    tuned_rows = {word: row for row, word in enumerate(tuned, 1)}
    lower = [word.lower() for word in words]
    code_points = np.array(words, f"U{WORD_CHARACTERS}").view(np.int32).reshape(-1, WORD_CHARACTERS)
    shapes = [
        [word[0].isupper() for word in words],
        ((code_points >= ord("0")) & (code_points <= ord("9"))).any(1),
        [_YEAR.fullmatch(word) is not None for word in words],
    ]
    forms = [_numbered(lower), _numbered([_SUFFIX.sub("", word) for word in lower])]
    return Words(
        table,
        ~known,
        np.array([tuned_rows.get(word, 0) for word in lower], np.int64),
        np.where(code_points > 0, code_points % (ALPHABET - 1) + 1, 0),
        np.array(forms, np.int64).T.copy(),
        np.array(shapes, bool).T.copy(),
    )
