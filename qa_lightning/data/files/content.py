"""A file's bytes and text: unpacked, decoded, and refused early if there is too much."""

import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from qa_lightning.data.layout import option
from qa_lightning.errors import UserError

MAX_BYTES = 1_000_000_000
MAX_GROWTH = 200  # times its packed size, for a file that unpacks to more than SMALL_BYTES
SMALL_BYTES = 50_000_000
MAX_DEPTH = 100
_PACKINGS: dict[bytes, tuple[str, Callable[[IO[bytes]], Any]]] = {
    b"\x1f\x8b": ("gzip", gzip.open),
    b"\xfd7zXZ": ("xz", lzma.open),
}


def check_size(name: str | Path, size: int, packed: int = 0, limit: int = MAX_BYTES) -> None:
    """`size` is the bytes that the file is known to hold so far, and `packed` its size on disk."""
    if size > limit:
        raise UserError(f"{name} holds more than the limit of {limit // 10**6:,} MB.")
    if packed and size > max(SMALL_BYTES, MAX_GROWTH * packed):
        raise UserError(
            f"{name} unpacks to more than the limit of {MAX_GROWTH} times its size; "
            "if it is sound, give it as a plain text file."
        )


def too_deep(place: str) -> UserError:
    return UserError(f"{place}: the data is nested too deeply (the limit is {MAX_DEPTH} levels).")


def _pieces(file: IO[bytes], path: Path, packed: int, limit: int) -> Iterator[bytes]:
    size = 0
    while piece := file.read(1 << 20):
        check_size(path, size := size + len(piece), packed, limit)
        yield piece


@contextmanager
def open_unpacked(path: Path, limit: int = MAX_BYTES) -> Iterator[IO[bytes]]:
    """The content of a plain, gzip or xz file, once it is known to be within the limits."""
    with path.open("rb") as opened:
        file: IO[bytes] = opened
        if not path.is_file():  # a pipe can be read only once
            file = io.BytesIO()
            file.writelines(_pieces(opened, path, 0, limit))
        check_size(path, size := file.seek(0, io.SEEK_END), limit=limit)
        file.seek(0)
        opening = file.read(5)
        file.seek(0)
        packing, unpack = _PACKINGS.get(opening) or _PACKINGS.get(opening[:2]) or ("", None)
        if unpack is None:
            yield file
            return
        with unpack(file) as unpacked:
            try:
                for _ in _pieces(unpacked, path, size, limit):  # measures it, and keeps nothing
                    pass
            except (EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError) as error:
                raise UserError(f"{path}: the {packing} file is damaged ({error}).") from None
            unpacked.seek(0)
            yield unpacked


def read_bytes(path: Path) -> bytes:
    with open_unpacked(path) as file:
        return file.read()


def decode(content: bytes, name: str, encoding: str | None = None, *, advice: str = "") -> str:
    advice = advice or (
        'save it as UTF-8 (in a spreadsheet, "CSV UTF-8"), or name its encoding, such as cp1252 '
        f"or utf-16, with {option('encoding', 'NAME')}"
    )
    line = 1
    try:
        text = content.decode(encoding or "utf-8").removeprefix("\ufeff")
        if "\0" not in text[:4]:  # UTF-16 with no byte-order mark passes for UTF-8
            return text
    except UnicodeDecodeError as error:
        line += content.count(b"\n", 0, error.start)
    except (LookupError, ValueError):
        raise UserError(
            f"{name}: {encoding!r} is not a known encoding; try cp1252, latin-1 or utf-16."
        ) from None
    raise UserError(f"{name}, line {line}: this is not {encoding or 'UTF-8'} text; {advice}.")


def read_text(path: Path, encoding: str | None = None) -> str:
    """A text file, packed or not, with its line ends as they are. It is UTF-8 unless named."""
    return decode(read_bytes(path), str(path), encoding)
