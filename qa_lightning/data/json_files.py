"""Nested SQuAD JSON, flat JSON, JSON Lines and MRQA."""

import json
import re
from collections.abc import Iterator
from typing import Any

from qa_lightning.data.records import DOCUMENT_KEYS, PASSAGE_KEYS, Record, first_of, to_record
from qa_lightning.errors import UserError

_NOT_SPACE = re.compile(r"\S")


def read_json_records(text: str, name: str) -> Iterator[Record]:
    """A file is one JSON value or several in a row, whatever its suffix."""
    decoder = json.JSONDecoder(strict=False)
    position, line, counted = 0, 1, 0
    while found := _NOT_SPACE.search(text, position):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise UserError(
                f"{name}, line {error.lineno}, column {error.colno}: not valid JSON ({cause})."
            ) from None
        except RecursionError:
            raise UserError(f"{name}, line {line}: the JSON is nested too deeply.") from None
        whole_file = line == 1 and not _NOT_SPACE.search(text, position)
        yield from _walk(value, None, name if whole_file else f"{name}, line {line}")


def _objects(value: Any, place: str) -> Iterator[tuple[dict[str, Any], str]]:
    if not isinstance(value, list):
        raise UserError(f"{place}: expected a list.")
    for index, item in enumerate(value):
        if not isinstance(item, dict):
            raise UserError(f"{place}[{index}]: expected an object.")
        yield item, f"{place}[{index}]"


def _walk(value: Any, document: Any, place: str) -> Iterator[Record]:
    if isinstance(value, list):
        for item, item_place in _objects(value, place):
            yield from _walk(item, document, item_place)
        return
    if not isinstance(value, dict):
        raise UserError(f"{place}: expected an object or a list.")
    document = document or first_of(value, DOCUMENT_KEYS)
    for key in ("data", "paragraphs"):
        if key in value:
            yield from _walk(value[key], document, f"{place}, {key}")
            return
    if set(value) == {"header"}:  # MRQA's first line
        return
    if not any(key in value for key in PASSAGE_KEYS):
        raise UserError(f'{place}: there is no "context".')
    passage = first_of(value, PASSAGE_KEYS)
    if "qas" in value:
        for entry, entry_place in _objects(value["qas"], f"{place}, qas"):
            yield to_record(entry, passage, document, entry_place)
    elif isinstance(passage, list) and isinstance(value.get("question"), list):
        columns = {key: column for key, column in value.items() if isinstance(column, list)}
        if len({len(column) for column in columns.values()}) > 1:
            raise UserError(f"{place}: the columns differ in length.")
        rows = zip(*columns.values(), strict=True)
        yield from _walk([dict(zip(columns, row, strict=True)) for row in rows], None, place)
    else:
        yield to_record(value, passage, document, place)
