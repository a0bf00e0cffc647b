"""Parses GloVe and word2vec text files."""

import codecs
import gzip
import itertools
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qa_lightning.errors import UserError

_CHUNK_LINES = 20_000
_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    # Bytes, because words may hold characters that text methods take for spaces or line ends.
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if number == 1:
                    line = line.removeprefix(codecs.BOM_UTF8)
                if line := line.rstrip().replace(b"\t", b" "):
                    yield number, line
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path}: the gzip file is damaged ({error}).") from None


def _width(line: bytes) -> int:
    return sum(1 for _ in itertools.takewhile(_NUMBER.fullmatch, reversed(line.split()[1:])))


def _split(line: bytes, dim: int, place: str) -> tuple[bytes, bytes]:
    """The word, which may hold spaces, and its numbers."""
    if line.count(b" ") == dim and b"  " not in line:
        word, _, numbers = line.partition(b" ")
        return word, numbers
    word, *fields = line.rsplit(None, dim)
    surplus = any(b"." in piece and _NUMBER.fullmatch(piece) for piece in word.split()[1:])
    if len(fields) != dim or surplus:
        raise UserError(f"{place}: expected a word and {dim} numbers, and found {_width(line)}.")
    return word.strip(), b" ".join(fields)


def _parse(rows: list[bytes]) -> np.ndarray | None:
    try:
        table = np.loadtxt(rows, np.float32, comments=None, ndmin=2)
    except ValueError:
        return None
    return table.astype(np.float16) if (abs(table) <= np.finfo(np.float16).max).all() else None


def read_vector_file(path: Path) -> tuple[list[str], np.ndarray]:
    lines = _lines(path)
    head = list(itertools.islice(lines, 50))
    promised = None
    if head and (header := re.fullmatch(rb" *(\d+) +(\d+)", head[0][1])):  # word2vec's first line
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
        if (table := _parse([numbers for _, numbers in pairs])) is None:
            bad = next(i for i, (_, numbers) in enumerate(pairs) if _parse([numbers]) is None)
            raise UserError(
                f"{path}, line {chunk[bad][0]}: expected {dim} finite numbers within ±65,504."
            )
        tables.append(table)
        words += [word.decode("utf-8", "surrogateescape") for word, _ in pairs]
    if promised not in (None, len(words)):
        raise UserError(f"{path} promises {promised:,} words on line 1, and holds {len(words):,}.")
    return words, np.concatenate(tables)
