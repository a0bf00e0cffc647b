"""Finds the documents under the paths that the user named, without opening any."""

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from qa_lightning.errors import UserError

MAX_FILES = 200_000  # of any kind, under all the paths together
KINDS = {
    **dict.fromkeys((".txt", ".text", ".rst"), "text"),
    **dict.fromkeys((".md", ".markdown"), "Markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    ".pdf": "PDF",
    ".docx": "Word",
}
_NEED_CONVERTING = (".doc", ".docm", ".odt", ".rtf", ".pages", ".epub", ".ppt", ".pptx")


class File(NamedTuple):
    name: str
    """The path as the user would type it."""
    path: str
    """Absolute, with no links in it."""
    kind: str
    version: str
    """Changes whenever the file is written, even if its time of modification is put back."""


@dataclass
class Listing:
    files: list[File] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    """Why each document that is not among `files` can't be read."""
    ignored: list[str] = field(default_factory=list)
    """Files that are not documents, such as pictures."""


def kind_of(path: Path) -> str:
    """A file that the user names is text, unless its suffix says otherwise."""
    return KINDS.get(path.suffix.lower(), "text")


def is_plain_text(path: Path) -> bool:
    """Whether it can be shown to a reader as it is."""
    needs_parser = kind_of(path) not in ("text", "Markdown")
    return not (path.is_dir() or needs_parser or path.suffix.lower() in _NEED_CONVERTING)


def list_documents(roots: Sequence[Path], exclude: Sequence[Path] = ()) -> Listing:
    """Each file once, in the order of the names. Hidden files and folders are passed over."""
    listing, links = Listing(), []
    real_roots = [root.resolve() for root in roots]
    taken = {str(path.resolve()) for path in exclude}

    def add(name: Path, real: Path, named: bool) -> None:
        suffix = name.suffix.lower()
        if str(real) in taken:
            return
        if suffix in _NEED_CONVERTING:
            listing.problems[str(name)] = f"{suffix} files are not read: save it as .docx or PDF"
        elif suffix not in KINDS and not named:
            listing.ignored.append(str(name))
        elif not stat.S_ISREG((status := real.stat()).st_mode):
            listing.problems[str(name)] = "it is not a regular file"
        else:
            taken.add(str(real))
            version = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
            listing.files.append(File(str(name), str(real), kind_of(name), version))

    def try_adding(name: Path, real: Path, named: bool = False) -> None:
        try:
            add(name, real, named)
        except OSError as error:
            listing.problems[str(name)] = str(error.strerror).lower()

    count = 0
    for root, real_root in zip(roots, real_roots, strict=True):
        if not root.is_dir():
            try_adding(root, real_root, named=True)
            continue
        for name, entry in _walk(root, real_root, taken, listing.problems):
            if (count := count + 1) > MAX_FILES:
                raise UserError(f"{root} holds more than the limit of {MAX_FILES:,} files.")
            if entry.is_symlink():
                links.append((name, Path(os.path.realpath(entry))))
            else:
                try_adding(name, Path(entry))
    for name, target in links:  # last, so that a file goes by its own name rather than a link's
        if not any(map(target.is_relative_to, real_roots)):
            listing.problems[str(name)] = "it is a link that leads out of the folder"
        elif not target.is_dir():
            try_adding(name, target)
    listing.files.sort()
    return listing


def _walk(
    root: Path, real_root: Path, exclude: set[str], problems: dict[str, str]
) -> Iterator[tuple[Path, os.DirEntry]]:
    """All but folders, each with its name under `root`. It enters no link."""
    folders = [(root, str(real_root))]
    while folders:
        folder, real = folders.pop()
        try:
            entries = sorted(os.scandir(real), key=lambda entry: entry.name)
        except OSError as error:
            problems[str(folder)] = str(error.strerror).lower()
            continue
        for entry in entries:
            # Word keeps a lock file, ~$NAME, beside an open document.
            if entry.name.startswith((".", "~$", "__MACOSX")) or entry.path in exclude:
                continue
            if entry.is_dir(follow_symlinks=False):
                folders.append((folder / entry.name, entry.path))
            else:
                yield folder / entry.name, entry
