"""The learning curve as a CSV file that continues across restarts, and takes any column."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from qa_lightning.errors import UserError
from qa_lightning.storage import write_text

COLUMNS = (
    "step", "epoch", "train/objective", "train/loss", "train/lr", "dev/loss", "dev/em", "dev/f1",
)  # fmt: skip
Row = Mapping[str, float]


def read_curve(path: Path) -> list[dict[str, float]]:
    if not path.exists():
        return []
    try:
        whole_lines = path.read_text("utf-8").rpartition("\n")[
            0
        ]  # a killed run may leave half a line
        cells = csv.DictReader(io.StringIO(whole_lines))
        rows = [{key: float(value) for key, value in row.items() if value} for row in cells]
    except (ValueError, TypeError, csv.Error):
        raise UserError(f"{path} is damaged: it should be a table of numbers.") from None
    if not all("step" in row and "epoch" in row for row in rows):
        raise UserError(f"{path} is damaged: a row has no step or epoch.")
    return rows


def _lines(columns: Sequence[str], rows: Sequence[Row], header: bool) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    if header:
        writer.writeheader()
    writer.writerows({key: f"{value:.9g}" for key, value in row.items()} for row in rows)
    return text.getvalue()


def _write(path: Path, rows: Sequence[Row]) -> None:
    columns = dict.fromkeys([*COLUMNS, *(key for row in rows for key in row)])
    write_text(path, _lines(list(columns), rows, header=True))


def rewind_curve(path: Path, step: int) -> list[dict[str, float]]:
    """Drops the rows that a run resumed at `step` will write again, and returns the rest."""
    rows = [row for row in read_curve(path) if row["step"] <= step] if step else []
    _write(path, rows)
    return rows


def extend_curve(path: Path, row: Row) -> None:
    with path.open("a+", encoding="utf-8") as file:
        file.seek(0)
        columns = next(csv.reader(file), [])
        if set(row) <= set(columns):
            file.write(_lines(columns, [row], header=False))
            return
    _write(path, [*read_curve(path), row])
