"""CSV and TSV, as spreadsheets save them."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from qa_lightning.data.records import (
    ANSWER_KEYS,
    DOCUMENT_KEYS,
    ID_KEYS,
    PASSAGE_KEYS,
    Record,
    first_of,
    to_record,
)
from qa_lightning.errors import UserError

_HEADER_WITHIN = 30  # lines; titles and notes may stand above the header
_KNOWN = {*PASSAGE_KEYS, *ANSWER_KEYS, *ID_KEYS, *DOCUMENT_KEYS, "question", "answer_start"}
_PLURALS = {"contexts": "context", "passages": "passage", "questions": "question"}


def _names(cells: list[str]) -> list[str]:
    names = ["_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells]
    return [_PLURALS.get(name, name) for name in names]


def _find_header(lines: Iterator[str], name: str) -> tuple[int, str, bool, list[str]]:
    """The header's line number, its delimiter, whether a space follows that, and its names."""
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN), 1):
        for delimiter in ",;\t|":
            names = _names(next(csv.reader([line], delimiter=delimiter), []))
            if "question" in names and set(names) & set(PASSAGE_KEYS):
                for repeated in (key for key in sorted(_KNOWN) if names.count(key) > 1):
                    raise UserError(f'{name}, line {number}: two columns are named "{repeated}".')
                return number, delimiter, f"{delimiter} " in line, names
    raise UserError(f'{name}: found no header row with "context" and "question" columns.')


def read_table_records(text: str, name: str) -> Iterator[Record]:
    csv.field_size_limit(2**31 - 1)
    lines = io.StringIO(text, newline="")
    header_line, delimiter, spaced, names = _find_header(lines, name)
    while not names[-1]:
        names.pop()
    rows = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=spaced)
    while True:
        place = f"{name}, line {header_line + rows.line_num + 1}"
        try:
            cells = next(rows, None)
        except csv.Error as error:
            raise UserError(f"{place}: a quotation mark is out of place ({error}).") from None
        if cells is None:
            return
        if not "".join(cells).strip() or _is_header(cells, names):
            continue
        if "".join(cells[len(names) :]).strip():
            raise UserError(
                f"{place}: the row has {len(cells)} cells and the header {len(names)}; "
                f"a cell that holds {delimiter!r} needs quotation marks."
            )
        entry: dict[str, Any] = dict(zip(names, cells, strict=False))
        if (passage := first_of(entry, PASSAGE_KEYS)) is None or "question" not in entry:
            raise UserError(f"{place}: the row has {len(cells)} of the {len(names)} cells.")
        for key in ANSWER_KEYS:
            if re.match(r"\s*\[?\{.*answer_start", entry.get(key, ""), re.DOTALL):
                entry[key] = _nested(entry[key], place)
        yield to_record(entry, passage, first_of(entry, DOCUMENT_KEYS), place)


def _is_header(cells: list[str], names: list[str]) -> bool:
    """Files joined end to end repeat it."""
    return max(map(len, cells)) < 100 and _names(cells[: len(names)]) == names


def _nested(cell: str, place: str) -> Any:
    try:
        return json.loads(cell)
    except ValueError:
        raise UserError(
            f"{place}: the answer cell holds a printed Python object; "
            "save the data as JSON Lines, or put the answer's text alone in the cell."
        ) from None
