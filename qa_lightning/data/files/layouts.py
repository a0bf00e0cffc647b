"""Finds the questions in a parsed value: SQuAD's nesting, flat rows, MRQA and Label Studio."""

from collections.abc import Iterator
from typing import Any

from qa_lightning.data.files.content import MAX_DEPTH, too_deep
from qa_lightning.data.files.fields import Fields, simplify
from qa_lightning.data.files.printed import unprint
from qa_lightning.data.files.records import Record, to_record
from qa_lightning.data.files.values import as_text
from qa_lightning.errors import UserError


def find_records(
    value: Any, fields: Fields, place: str, document: Any = None, depth: int = 0
) -> Iterator[Record]:
    """`document` is the title that an enclosing object gave, if any."""
    if depth > MAX_DEPTH:
        raise too_deep(place.partition(", ")[0])
    if isinstance(value, list):
        if not fields.need_passage:  # a plain list of questions
            key = fields.named.get("question", "question")
            value = [{key: item} if isinstance(item, str) else item for item in value]
        for item, item_place in _objects(value, place):
            yield from find_records(item, fields, item_place, document, depth + 1)
        return
    if not isinstance(value, dict):
        raise UserError(f"{place}: expected an object or a list.")
    entry = fields.pick(value)
    document = document or entry.get("title")
    if (rows := _table_rows(value, entry, place)) is not None:
        yield from find_records(rows, fields, place, None, depth + 1)
    elif "context" in entry and "qas" in entry:
        passage = as_text(entry["context"], "passage", place)
        for item, item_place in _objects(unprint(entry["qas"]), f"{place}, qas"):
            if "question" not in (asked := fields.pick(item, nested=True)):
                raise fields.lacking(item, item_place, "question")
            record = to_record(asked, passage, document, item_place, fields.no_answer)
            yield record if record.row_of is None else record._replace(row_of=None)  # not a row
    elif isinstance(entry.get("question"), list) and not fields.need_passage:
        yield from find_records(entry["question"], fields, place, document, depth + 1)
    elif "question" in entry and ("context" in entry or not fields.need_passage):
        passage = as_text(entry.get("context"), "passage", place)
        yield to_record(entry, passage, document, place, fields.no_answer)
    elif "data" in entry:
        key = fields.match(value)["data"][0]
        if isinstance(inner := unprint(entry["data"]), dict):  # Label Studio: the task's own fields
            task = {name: entry[name] for name in ("id", "annotations") if name in entry}
            inner = {**task, **inner}
        yield from find_records(inner, fields, f"{place}, {key}", document, depth + 1)
    elif "qas" in entry:
        raise fields.lacking(value, place, "context")
    elif not _is_mrqa_header(value):
        raise fields.lacking(value, place)


def _is_mrqa_header(value: dict[str, Any]) -> bool:
    return [simplify(key) for key in value] == ["header"]


def _objects(value: Any, place: str) -> Iterator[tuple[dict[str, Any], str]]:
    if not isinstance(value, list):
        raise UserError(f"{place}: expected a list.")
    for index, item in enumerate(value):
        if not isinstance(item, dict):
            raise UserError(f"{place}[{index}]: expected an object.")
        yield item, f"{place}[{index}]"


def _table_rows(value: dict[str, Any], entry: dict[str, Any], place: str) -> list[Any] | None:
    """The rows of a table that is stored as one object, in any of the ways that pandas does it."""
    try:
        match entry.get("context", entry.get("id")), entry.get("question"):
            case list(), list():  # {column: [cell]}
                columns = {name: cells for name, cells in value.items() if isinstance(cells, list)}
                rows = zip(*columns.values(), strict=True)
                return [dict(zip(columns, row, strict=True)) for row in rows]
            case dict(passages), dict():  # {column: {row: cell}}
                keyed = {name: cells for name, cells in value.items() if isinstance(cells, dict)}
                return [{name: cells.get(row) for name, cells in keyed.items()} for row in passages]
        match value:
            case {"columns": list(names), "data": [list(), *_] as data}:
                return [dict(zip(map(str, names), row, strict=True)) for row in data]
    except (ValueError, TypeError):
        raise UserError(f"{place}: the columns differ in length.") from None
    by_row = not entry and value and all(isinstance(row, dict) for row in value.values())
    if by_row and not _is_mrqa_header(value):  # {row: {column: cell}}
        return list(value.values())
    return None
