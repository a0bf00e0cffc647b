"""What the commands that read documents share. All but their results goes to standard error."""

import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from qa_lightning.errors import UserError, printable

if TYPE_CHECKING:
    from qa_lightning.answering.reader import Reader
    from qa_lightning.documents.collection import Documents

_QUIET_SECONDS = 2  # a shorter job shows no progress
_MOST_NAMED = 5


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr)


@contextmanager
def progress_of(things: str, already: int = 0) -> Iterator[Callable[[int, int], None]]:
    from qa_lightning.status import StatusLine

    began, status = time.monotonic(), None

    def show(done: int, total: int) -> None:
        nonlocal status
        if (seconds := time.monotonic() - began) >= _QUIET_SECONDS:
            status = status or StatusLine()
            left = seconds * (total - done) / (done - already)
            status.show(f"{done:,} of {total:,} {things}", done / total, left)

    with redirect_stdout(sys.stderr):
        try:
            yield show
        finally:
            if status:
                status.close()


def open_documents(
    paths: Sequence[Path], encoding: str | None, exclude: Sequence[Path] = ()
) -> "Documents":
    from qa_lightning.documents.collection import Documents, DocumentWarning

    with warnings.catch_warnings(), progress_of("files read") as progress:
        warnings.simplefilter("ignore", DocumentWarning)
        documents = Documents.open(*paths, encoding=encoding, exclude=exclude, progress=progress)
    for name, problem in documents.problems.items():
        tell(f"{'Partly read' if name in documents.names else 'Not read'}: {name}: {problem}.")
    if ignored := documents.ignored:
        names = ", ".join(ignored[:_MOST_NAMED]) + ", ..." * (len(ignored) > _MOST_NAMED)
        tell(f"Ignored {len(ignored):,} file(s) of other kinds: {names}")
    return documents


def tell_limits(reader: "Reader", documents: "Documents") -> None:
    from qa_lightning.documents.answer import CANNOT_DECLINE

    for name, reason in documents.unreadable_by(reader).items():
        tell(f"{name}: {reason}")
    if not reader.declines:
        tell(CANNOT_DECLINE)


def check_outside(output: Path, folders: Sequence[Path]) -> None:
    for folder in (path.expanduser() for path in folders):
        if folder.is_dir() and any(
            parent.exists() and parent.samefile(folder) for parent in output.resolve().parents
        ):
            raise UserError(
                f"{output} is inside {folder}, and nothing is written among the documents: "
                "name a file outside it."
            )
