"""CSV in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and re.match(r"[\t\r]|\s*[=+\-@]", cell)
        return f"'{cell}" if is_formula else cell

    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(inert, row) for row in rows)
    return buffer.getvalue()
