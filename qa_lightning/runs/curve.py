"""The learning curve as a CSV file that continues across restarts."""

import csv
from collections.abc import Mapping
from pathlib import Path

from qa_lightning.storage import write_text

COLUMNS = (
    "step",
    "epoch",
    "train/objective",
    "train/loss",
    "train/lr",
    "dev/loss",
    "dev/em",
    "dev/f1",
)


def read_curve(path: Path) -> list[dict[str, float]]:
    if not path.exists():
        return []
    whole_lines = path.read_text().rpartition("\n")[0]  # a killed run may leave half a line
    rows = csv.DictReader(whole_lines.splitlines())
    return [{key: float(value) for key, value in row.items() if value} for row in rows]


def _line(row: Mapping[str, float]) -> str:
    return ",".join(f"{row[key]:.9g}" if key in row else "" for key in COLUMNS) + "\n"


def rewind_curve(path: Path, step: int) -> list[dict[str, float]]:
    """Drops the rows that a run resumed at `step` will write again, and returns the rest."""
    rows = [row for row in read_curve(path) if row["step"] + ("dev/f1" in row) <= step]
    write_text(path, ",".join(COLUMNS) + "\n" + "".join(map(_line, rows)))
    return rows


def extend_curve(path: Path, row: Mapping[str, float]) -> None:
    with path.open("a") as file:
        file.write(_line(row))
