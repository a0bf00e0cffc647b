"""Finds an answer in its passage when the offset is wrong or missing."""

import functools
import unicodedata
from collections.abc import Iterator

import numpy as np

_PLAIN = str.maketrans("‘’“”‐‑–—−", "''\"\"-----")


@functools.lru_cache(maxsize=65536)
def _fold_character(character: str) -> str:
    if unicodedata.category(character) == "Cf":
        return ""
    return "".join(unicodedata.normalize("NFKD", character).casefold().translate(_PLAIN).split())


@functools.lru_cache(maxsize=8)
def _fold_passage(passage: str) -> tuple[str, np.ndarray]:
    """The text without case, spacing or Unicode form, and where each character came from."""
    pieces = list(map(_fold_character, passage))
    return "".join(pieces), np.repeat(np.arange(len(pieces)), list(map(len, pieces)))


def _readings(passage: str, offset: int) -> Iterator[int]:
    """The offset counted in characters, then in the UTF-16 units or bytes that other tools use."""
    yield offset
    for encoding, width in (("utf-16-le", 2), ("utf-8", 1)):
        prefix = passage[:offset].encode(encoding, "replace")[: offset * width]
        yield len(prefix.decode(encoding, "ignore"))


def locate(passage: str, answer: str, offset: int | None) -> tuple[int, int] | None:
    """The answer's character range: at `offset`, or else as near to it as the text occurs."""
    text = answer.strip()
    if offset is not None:
        offset += len(answer) - len(answer.lstrip())
        for start in _readings(passage, offset):
            if passage.startswith(text, start):
                return start, start + len(text)

    def rank(span: tuple[int, int]) -> tuple[int, ...]:
        start, end = span
        begins_inside_word = start > 0 and passage[start - 1 : start + 1].isalnum()
        ends_inside_word = end < len(passage) and passage[end - 1 : end + 1].isalnum()
        distance = 0 if offset is None else abs(start - offset)
        return begins_inside_word, distance, ends_inside_word, passage[start:end] != text

    return min(_occurrences(passage, text), key=rank, default=None)


def _occurrences(passage: str, text: str) -> Iterator[tuple[int, int]]:
    folded, origin = _fold_passage(passage)
    wanted = "".join(map(_fold_character, text))
    found = folded.find(wanted) if wanted else -1
    while found >= 0:
        yield int(origin[found]), int(origin[found + len(wanted) - 1]) + 1
        found = folded.find(wanted, found + 1)
