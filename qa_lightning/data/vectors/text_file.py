"""Parses GloVe and word2vec text files."""

import codecs
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qa_lightning.data.files.content import open_unpacked
from qa_lightning.errors import UserError

MAX_BYTES = 20_000_000_000  # GloVe 840B has 5.6 GB
MAX_LINE_BYTES = 1_000_000
_CHUNK_LINES = 20_000
_WORD2VEC_HEADER = re.compile(rb" *(\d{1,12}) +(\d{1,9})")  # the count of words, and of numbers
_NUMBER = re.compile(rb"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?")


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    # Bytes, because words may hold characters that text methods take for spaces or line ends.
    with open_unpacked(path, MAX_BYTES) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
            if len(line) > MAX_LINE_BYTES:
                raise UserError(
                    f"{path}, line {number}: longer than the limit of {MAX_LINE_BYTES:,} bytes."
                )
            if line := line.removeprefix(codecs.BOM_UTF8 * (number == 1)).rstrip():
                yield number, line.replace(b"\t", b" ")


def _width(line: bytes) -> int:
    return sum(1 for _ in itertools.takewhile(_NUMBER.fullmatch, reversed(line.split()[1:])))


def _split(line: bytes, dim: int, place: str) -> tuple[bytes, bytes]:
    """The word, which may hold spaces, and its numbers."""
    if line.count(b" ") == dim and b"  " not in line:
        word, _, numbers = line.partition(b" ")
        return word, numbers
    word, *fields = line.rsplit(None, dim)
    surplus = any(b"." in piece and _NUMBER.fullmatch(piece) for piece in word.split()[1:])
    if surplus and b"\r" in line:
        raise UserError(f"{place}: lines end in a carriage return alone: save it with line feeds.")
    if len(fields) != dim or surplus:
        raise UserError(f"{place}: expected a word and {dim} numbers, and found {_width(line)}.")
    return word.strip(), b" ".join(fields)


def _parse(rows: list[bytes], dim: int) -> np.ndarray | None:
    try:
        table = np.loadtxt(rows, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    sound = table.shape == (len(rows), dim) and (abs(table) <= np.finfo(np.float16).max).all()
    return table.astype(np.float16) if sound else None


def read_vector_file(path: Path) -> tuple[list[str], np.ndarray]:
    lines = _lines(path)
    head = list(itertools.islice(lines, 50))
    promised = None
    if head and (header := _WORD2VEC_HEADER.fullmatch(head[0][1])):
        promised, dim = int(header[1]), int(header[2])
        del head[0]
    else:
        widths = [_width(line) for _, line in head]
        dim = max(widths, key=widths.count, default=0)
    if not head or not dim:
        raise UserError(
            f"{path} is not a GloVe or word2vec text file: each line should be UTF-8 text with a "
            "word and its numbers, separated by spaces, with decimal points."
        )
    words: list[str] = []
    tables = []
    remaining = itertools.chain(head, lines)
    while chunk := list(itertools.islice(remaining, _CHUNK_LINES)):
        pairs = [_split(line, dim, f"{path}, line {number}") for number, line in chunk]
        if (table := _parse([numbers for _, numbers in pairs], dim)) is None:
            bad = next(i for i, (_, numbers) in enumerate(pairs) if _parse([numbers], dim) is None)
            raise UserError(
                f"{path}, line {chunk[bad][0]}: expected {dim} finite numbers within ±65,504."
            )
        tables.append(table)
        words += [word.decode("utf-8", "surrogateescape") for word, _ in pairs]
    if promised not in (None, len(words)):
        raise UserError(f"{path} promises {promised:,} words on line 1, and holds {len(words):,}.")
    return words, np.concatenate(tables)
