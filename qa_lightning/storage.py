"""The data folder, atomic writes, fingerprints and derived caches."""

import gzip
import hashlib
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock
from safetensors import SafetensorError

from qa_lightning.errors import UserError

BUILTIN = Path(__file__).parent / "builtin"
"""Holds the exports that ship in the package."""


def data_dir() -> Path:
    named = os.environ.get("QA_DATA_DIR")
    return Path(named).expanduser() if named else platformdirs.user_cache_path("qa_lightning")


def cache_dir() -> Path:
    """Derived files live beside the data, or in the user's cache if that folder is read-only."""
    folder = data_dir()
    if folder.exists() and not os.access(folder, os.W_OK):
        folder = platformdirs.user_cache_path("qa_lightning")
    return folder / "cache"


def _scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which replaces `path` only once it is whole and on disk."""
    partial = _scratch_beside(path)
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """The same for a new folder. An empty one at `path` is replaced."""
    path = path.resolve()
    partial = _scratch_beside(path)
    partial.mkdir()
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if str(error.filename).startswith(str(partial)):
            error.filename = str(path)
        raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write_bytes(path: Path, content: bytes) -> None:
    # A pipe or device must not be replaced, nor the file that /dev/stdout may lead to.
    if path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))):
        with path.open("ab") as stream:
            stream.write(content)
        return
    with atomic(path.resolve() if path.is_symlink() else path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    # JSON input can hold half a surrogate pair; this writes it back as the same JSON escape.
    content = text.encode("utf-8", "backslashreplace")
    write_bytes(path, gzip.compress(content, 3, mtime=0) if path.suffix == ".gz" else content)


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    content = path.read_bytes()
    try:
        return json.loads(gzip.decompress(content) if path.suffix == ".gz" else content)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, RecursionError) as error:
        raise UserError(f"{path} is not readable JSON: {error}.") from None


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def fingerprint(path: Path) -> str:
    """The file's SHA-256. A large file's is remembered until the file is touched."""

    def compute() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    stat = path.stat()
    if stat.st_size < 100_000_000:
        return compute()
    key = digest(str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return cached(f"sha256-{key[:24]}.json", lambda: json.dumps(compute()).encode(), read_json)


def cached[T](name: str, build: Callable[[], bytes], load: Callable[[Path], T]) -> T:
    """Loads a derived file, building it first if it is missing or damaged.

    `name` must cover the content and settings that it derives from. Of several processes that
    start together, one builds and the others wait.
    """
    path = cache_dir() / name
    unusable = (FileNotFoundError, SafetensorError, ValueError, KeyError)
    try:
        return load(path)
    except unusable:
        path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{name}.lock")):
        try:
            return load(path)
        except unusable:
            write_bytes(path, build())
    return load(path)
