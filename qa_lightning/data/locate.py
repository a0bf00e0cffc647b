"""Finds an answer in its passage when the offset is wrong or missing."""

import functools
import re
import unicodedata
from collections.abc import Iterator

import numpy as np

from qa_lightning.data.cleaning import clean

_PLAIN = str.maketrans("‘’“”‐‑–—−", "''\"\"-----")


@functools.lru_cache(maxsize=65536)
def _fold_character(character: str) -> str:
    if unicodedata.category(character) == "Cf":
        return ""
    return "".join(unicodedata.normalize("NFKD", character).casefold().translate(_PLAIN).split())


@functools.lru_cache(maxsize=8)
def _fold_passage(passage: str, cleaned: bool) -> tuple[str, np.ndarray]:
    """The text without case, spacing or Unicode form, and where each character came from."""
    text, origin = clean(passage) if cleaned else (passage, None)
    pieces = list(map(_fold_character, text))
    origin = np.arange(len(pieces)) if origin is None else origin
    return "".join(pieces), np.repeat(origin, list(map(len, pieces)))


def has_word(passage: str, word: str, any_case: bool = True) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", passage, re.I if any_case else 0))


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

    # An answer may have been copied with a line-end hyphen of the passage, or typed without it.
    ways = (False, True) if "\n" in passage or "\r" in passage else (False,)
    spans = (span for cleaned in ways for span in _occurrences(passage, text, cleaned))
    return min(spans, key=rank, default=None)


def _occurrences(passage: str, text: str, cleaned: bool) -> Iterator[tuple[int, int]]:
    folded, origin = _fold_passage(passage, cleaned)
    wanted = "".join(map(_fold_character, text))
    found = folded.find(wanted) if wanted else -1
    while found >= 0:
        yield int(origin[found]), int(origin[found + len(wanted) - 1]) + 1
        found = folded.find(wanted, found + 1)
