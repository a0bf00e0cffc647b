"""Excel workbooks."""

import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from qa_lightning.data.files.content import check_size
from qa_lightning.data.files.fields import Fields
from qa_lightning.data.files.tables import HEADER_WITHIN, no_header, table_rows
from qa_lightning.errors import UserError

MAX_CELLS = 20_000_000  # from a sheet's first cell to its last, the empty ones too
# Of a cell with content. An empty one is written as <c/> or as <c></c>.
_ADDRESS = re.compile(rb"""\sr=["']([A-Za-z]++)(\d++)[^<>]*+(?<!/)>(?!</)""")
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d+)""")


def excel_rows(content: bytes, fields: Fields, name: str) -> Iterator[tuple[dict[str, str], str]]:
    """The rows of the one visible sheet that has our columns."""
    sheets = _read_sheets(content, name)
    headers = {
        title: found[0]
        for title, rows in sheets.items()
        if (
            found := [n for n, row in enumerate(rows[:HEADER_WITHIN]) if fields.hold_questions(row)]
        )
    }
    if not headers:
        raise no_header((r for rows in sheets.values() for r in rows[:HEADER_WITHIN]), fields, name)
    if len(headers) > 1:
        raise UserError(
            f"{name} has questions on several sheets ({', '.join(headers)}): "
            "hide the others, or save the one to read as a file of its own."
        )
    ((title, top),) = headers.items()
    placed = ((row, f"{name}, row {n}") for n, row in enumerate(sheets[title], 1) if n > top + 1)
    return table_rows(sheets[title][top], placed, fields, f"{name}, row {top + 1}")


def _read_sheets(content: bytes, name: str) -> dict[str, list[list[str]]]:
    try:
        _check_limits(content, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {
            sheet.name: _cells(book.get_sheet_by_name(sheet.name, load_merged_cells=True))
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }
    except (UserError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in calamine, which is written in Rust, is no Exception
        raise UserError(f"{name}: the Excel file is damaged ({error}).") from None


def _cells(sheet: CalamineSheet) -> list[list[str]]:
    """Every cell as text. A merged cell, such as one passage beside its questions, is repeated."""
    rows = [list(map(_as_shown, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for above, row in itertools.pairwise(rows[top : bottom + 1]):
            row[left : left + 1] = above[left : left + 1]
    return rows


def _as_shown(cell: Any) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)  # Excel keeps 15 digits


def _check_limits(content: bytes, name: str) -> None:
    """Works out what calamine would hold in memory, as it can't be stopped once it has begun.

    It keeps a sheet as a full rectangle, and copies a shared text into each cell that uses it.
    """
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = archive.infolist()
        if not any(part.filename.lower().endswith("xl/workbook.xml") for part in parts):
            raise UserError(f"{name} is a zip file, but not .xlsx: unpack it, or save it as .xlsx.")
        check_size(name, sum(part.file_size for part in parts), len(content))
        shared, uses, cells = [], [], 0
        for part in parts:
            with archive.open(part) as file:
                xml = file.read(part.file_size + 1)  # no more than it claims to hold
            if part.filename.lower().endswith("sharedstrings.xml"):
                shared = [len(text) for text in re.split(rb"<(?:\w+:)?si\b", xml)[1:]]
            elif addresses := _ADDRESS.findall(xml):
                width = max(map(_column_number, {letters for letters, _ in addresses}))
                cells += width * max(int(row) for _, row in addresses)
                uses += _SHARED_TEXT.findall(xml)
    if cells > MAX_CELLS:
        raise UserError(
            f"{name} spans more than the limit of {MAX_CELLS:,} cells: "
            "delete any stray cell far below or beside the table."
        )
    check_size(name, sum(shared[int(index)] for index in uses))


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**n for n, letter in enumerate(letters.upper()[::-1][:5]))
