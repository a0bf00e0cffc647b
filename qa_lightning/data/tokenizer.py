"""Splits text into clean, GloVe-like words, keeping each one's place in the unaltered text."""

import json
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import regex
from safetensors.numpy import load_file, save

from qa_lightning.data.cleaning import RULES, clean
from qa_lightning.storage import cached, digest

# Hyphens and slashes split words, because many answers begin or end at one.
_TOKEN = regex.compile(
    r"""
      [a-zA-Z]++ (?=[ ,])                             # the common case, tried first for speed
    | (?: \p{L}\. ){2,}+ (?!\p{L})                    # U.S.
    | \d++ (?: [.,:]\d++ )++                          # 1,000  3.5  07:30
    | [a-zA-Z]{1,8} (?= (?i:n['’]t)\b )               # did|n't
    | (?i: n['’]t | (?<=[\w.])['’] (?:s|re|ve|ll|d|m) ) \b
    | [[\p{L}\p{M}\p{Nd}]--[\p{Han}\p{Hiragana}\p{Katakana}]]++
    | [^\s\p{Cf}\p{Cc}] \p{M}*+
    """,
    regex.VERBOSE | regex.VERSION1,
)
_WORTH_CACHING = 1_000_000  # characters


@dataclass(frozen=True)
class Tokens:
    """Many texts end to end: text i owns tokens `bounds[i]` to `bounds[i + 1]`."""

    words: list[str]
    """The distinct tokens, which `ids` index."""
    ids: np.ndarray
    offsets: np.ndarray
    """Each token's first character and the one after its last, within its own text."""
    bounds: np.ndarray


def tokenize(texts: Sequence[str]) -> Tokens:
    vocabulary: dict[str, int] = {}
    ids, offsets, bounds = array("i"), array("i"), [0]
    origins: dict[int, np.ndarray] = {}
    for number, text in enumerate(texts):
        cleaned, origin = clean(text)
        if origin is not None:
            origins[number] = origin
        for match in _TOKEN.finditer(cleaned):
            ids.append(vocabulary.setdefault(match[0], len(vocabulary)))
            offsets.extend(match.span())
        bounds.append(len(ids))
    ranges = np.array(offsets).reshape(-1, 2)
    for number, origin in origins.items():
        own = ranges[bounds[number] : bounds[number + 1]]
        own[:] = origin[own - [0, 1]] + [0, 1]
    return Tokens(list(vocabulary), np.array(ids), ranges, np.array(bounds))


def tokenize_cached(texts: Sequence[str]) -> Tokens:
    if sum(map(len, texts)) < _WORTH_CACHING:
        return tokenize(texts)

    def build() -> bytes:
        tokens = tokenize(texts)
        words = np.frombuffer(json.dumps(tokens.words).encode(), np.uint8)
        return save({**vars(tokens), "words": words})

    def load(path: Path) -> Tokens:
        arrays = load_file(path)
        words = json.loads(arrays["words"].tobytes())
        return Tokens(words, arrays["ids"], arrays["offsets"], arrays["bounds"])

    key = digest(_TOKEN.pattern, RULES, texts)
    return cached(f"tokens-{key[:24]}.safetensors", build, load)
