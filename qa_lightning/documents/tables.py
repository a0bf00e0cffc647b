"""Writes `predict`'s lines as JSON Lines, CSV or Excel, by the output's suffix."""

import codecs
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qa_lightning.documents.answer import NOT_FOUND
from qa_lightning.errors import UserError, printable
from qa_lightning.spreadsheets import csv_text
from qa_lightning.storage import write_bytes, write_text

_COLUMNS = ("id", "question", "document", "page", "rank", "answer", "sentence", "score", "note")
_WIDTHS = {"id": 14, "page": 6, "rank": 6, "sentence": 80, "score": 8}
_EXCEL_ROWS, _EXCEL_COLUMNS = 1_048_576, 16_384

Line = dict[str, Any]
Rows = list[list[Any]]


def is_table(output: Path) -> bool:
    return output.suffix.lower() in (".csv", ".xlsx")


def write_lines(output: Path, lines: Sequence[Line], by_document: bool = False) -> None:
    """`by_document` gives a workbook a second sheet, with a column for each question."""
    if not is_table(output):
        write_text(output, "".join(json.dumps(line) + "\n" for line in lines))
    elif output.suffix.lower() == ".csv":  # Excel takes a file without the mark for cp1252
        write_bytes(output, codecs.BOM_UTF8 + csv_text(_row_per_answer(lines)).encode())
    else:
        sheets = {"Answers": _row_per_answer(lines)}
        if by_document and len((wide := _row_per_document(lines))[0]) <= _EXCEL_COLUMNS:
            sheets["By document"] = wide
        write_bytes(output, _workbook(sheets))


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return printable(" ".join(value.split()))
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _row_per_answer(lines: Sequence[Line]) -> Rows:
    present = {*lines[0], "note"} | ({"rank"} if "others" in lines[0] else set())
    columns = [name for name in _COLUMNS if name in present]
    answers = (
        {"note": None if line["answer"] else NOT_FOUND, **line, **answer, "rank": rank}
        for line in lines
        for rank, answer in enumerate([line, *line.get("others", ())], 1)
    )
    return [columns, *([_cell(answer[name]) for name in columns] for answer in answers)]


def _row_per_document(lines: Sequence[Line]) -> Rows:
    questions = {line["id"]: line["question"] for line in lines}
    rows: dict[str, list[str]] = {}
    for line in lines:
        rows.setdefault(line["document"], []).append(line["answer"] or f"({line['note']})")
    table = [["document", *questions.values()], *([name, *row] for name, row in rows.items())]
    return [list(map(_cell, row)) for row in table]


def _workbook(sheets: dict[str, Rows]) -> bytes:
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as book:
        # With the text format, a cell stays text even after the user edits it.
        text = book.add_format({"num_format": "@"})
        heading = book.add_format({"num_format": "@", "bold": True})
        for title, rows in sheets.items():
            if len(rows) > _EXCEL_ROWS:
                raise UserError(f"Excel holds at most {_EXCEL_ROWS:,} rows: write .csv or .jsonl.")
            sheet = book.add_worksheet(title)
            sheet.freeze_panes(1, 0)
            for column, name in enumerate(rows[0]):
                sheet.set_column(column, column, _WIDTHS.get(name, 36))
            for number, row in enumerate(rows):
                for column, cell in enumerate(row):
                    if isinstance(cell, str):
                        _write_text(sheet, number, column, cell, text if number else heading)
                    elif cell is not None:
                        sheet.write_number(number, column, cell)
    return buffer.getvalue()


def _write_text(sheet: Any, row: int, column: int, cell: str, style: Any) -> None:
    if cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for its own XML
        sheet.write_rich_string(row, column, cell[:1], cell[1:2], cell[2:], style)
    else:
        sheet.write_string(row, column, cell, style)
