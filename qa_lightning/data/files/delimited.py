"""CSV and TSV, as spreadsheets save them and as scripts print them."""

import csv
import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from qa_lightning.data.examples import MAX_PASSAGE_CHARACTERS
from qa_lightning.data.files.fields import Fields
from qa_lightning.data.files.tables import HEADER_WITHIN, no_header, table_rows
from qa_lightning.errors import UserError

_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_MAX_HEADER_CHARACTERS = 100_000
_MAX_CELL_CHARACTERS = 2 * MAX_PASSAGE_CHARACTERS  # so that a long passage gets its own message

Rows = list[tuple[list[str], str]]


class _Header(NamedTuple):
    line: int
    delimiter: str
    spaced: bool
    """A space follows the delimiter, as people type it."""
    names: list[str]


def delimited_rows(text: str, fields: Fields, name: str) -> Iterator[tuple[dict[str, str], str]]:
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    header = _find_header(text, fields, name)
    while not header.names[-1].strip():
        header.names.pop()
    lines = _LINE.findall(text)[header.line :]
    if header.delimiter == "\t":
        rows = _tabbed_rows(lines, header, fields, name)
    else:
        rows = _quoted_rows(lines, header, name)
    if len(header.names) == 1:  # a list of questions, whose commas part nothing
        rows = [([header.delimiter.join(cells).rstrip(",")], place) for cells, place in rows]
    for cells, place in rows:
        if any(map(str.strip, cells[len(header.names) :])):
            raise UserError(
                f"{place}: the row has {len(cells)} cells and the header {len(header.names)}; "
                f"a cell that holds {header.delimiter!r} needs quotation marks."
            )
    return table_rows(header.names, rows, fields, f"{name}, line {header.line}")


def _find_header(text: str, fields: Fields, name: str) -> _Header:
    tried = []
    top = _LINE.finditer(text, 0, _MAX_HEADER_CHARACTERS)
    for number, line in enumerate(itertools.islice(top, HEADER_WITHIN), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[0]], delimiter=delimiter, skipinitialspace=True), [])
            if fields.hold_questions(cells):
                return _Header(number, delimiter, f"{delimiter} " in line[0], cells)
            tried.append(cells)
    raise no_header(tried, fields, name)


def _quoted_rows(
    lines: list[str],
    header: _Header,
    name: str,
    is_row: Callable[[str], bool] | None = None,
) -> Rows:
    """`is_row` tells a line that could be a whole row, which no quoted cell may swallow."""
    reader = csv.reader(
        lines, delimiter=header.delimiter, strict=True, skipinitialspace=header.spaced
    )
    rows: Rows = []
    while True:
        first = reader.line_num
        place = f"{name}, line {header.line + first + 1}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            if "limit" in str(error):
                raise UserError(
                    f"{place}: a cell is past the limit of {MAX_PASSAGE_CHARACTERS:,} characters."
                ) from None
            raise UserError(f"{place}: a quotation mark is out of place ({error}).") from None
        if cells is None:
            return rows
        if is_row and any("\t" in cell for cell in cells):
            whole = sum(map(is_row, lines[first : reader.line_num]))
            if whole > 1 or (whole and len(cells) < len(header.names)):
                raise UserError(
                    f"{place}: a quotation mark opens a cell that swallows other cells; "
                    "save the file with every such cell quoted, as a spreadsheet does."
                )
        if cells:
            rows.append((cells, place))


def _tabbed_rows(lines: list[str], header: _Header, fields: Fields, name: str) -> Rows:
    """Spreadsheets quote the cells of a TSV file, and scripts often just join them with tabs.

    The file is of the second kind if its quotation marks make no sense as quoting, and each of its
    lines is a whole row.
    """
    keys = fields.match(header.names)
    needed = [header.names.index(keys[key][0]) for key in ("context", "question") if key in keys]

    def is_row(line: str) -> bool:
        cells = line.rstrip().split("\t")
        return max(needed) < len(cells) <= len(header.names) and all(cells[i] for i in needed)

    try:
        return _quoted_rows(lines, header, name, is_row)
    except UserError:
        if not all(is_row(line) for line in lines if line.strip()):
            raise
    numbered = enumerate(lines, header.line + 1)
    return [(line.rstrip("\r\n").split("\t"), f"{name}, line {n}") for n, line in numbered]
