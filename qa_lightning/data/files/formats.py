"""Chooses a file's parser: by its first bytes, then by its suffix."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qa_lightning.data.files.content import decode, read_bytes
from qa_lightning.data.files.delimited import delimited_rows
from qa_lightning.data.files.fields import Fields
from qa_lightning.data.files.json_files import json_values
from qa_lightning.errors import UserError


def parse(path: Path, fields: Fields, encoding: str | None) -> Iterable[tuple[Any, str]]:
    """The file's rows or JSON values, each with its place."""
    content, name = read_bytes(path), str(path)
    suffix = Path(re.sub(r"\.(gz|xz)$", "", path.name.lower())).suffix
    if content.startswith(b"PAR1") or suffix == ".parquet":
        from qa_lightning.data.files.parquet import parquet_rows

        return parquet_rows(content, fields, name)
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(
            f"{name} is an Excel 97-2003 file, or has a password: save it as a plain .xlsx file."
        )
    if content.startswith(b"PK\x03\x04"):
        from qa_lightning.data.files.excel import excel_rows

        return excel_rows(content, fields, name)
    text = decode(content, name, encoding)
    if not text or text.isspace():
        return ()
    if suffix in (".json", ".jsonl") or (
        suffix not in (".csv", ".tsv") and re.match(r"\s*[{\[]", text)
    ):
        return json_values(text, name)
    if suffix == ".txt" and not (fields.need_passage or fields.named):
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if "?" in lines[0] or not fields.hold_questions(re.split(r"[,;\t|]", lines[0])):
            return [(lines, name)]  # a question on each line, with no header
    return delimited_rows(text, fields, name)
