"""What a data file says about one question, before any repair."""

import re
from typing import Any, NamedTuple

from qa_lightning.errors import UserError

PASSAGE_KEYS = ("context", "passage", "paragraph")
ANSWER_KEYS = ("answers", "answer", "answer_text")
ID_KEYS = ("id", "qid", "question_id")
DOCUMENT_KEYS = ("title", "document_id", "document")


class Record(NamedTuple):
    place: str
    id: str
    document: str
    passage: str
    question: str
    answers: list[tuple[str, int | None]]
    """Each answer's text, and the character offset claimed for it."""
    references: list[str] | None
    """Texts to score against, where the file keeps them apart from the located answers."""
    unanswerable: bool


def first_of(entry: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := entry.get(key)) is not None:
            return value
    return None


def as_text(value: Any, what: str, place: str) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    raise UserError(f"{place}: the {what} should be text, not {type(value).__name__}.")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _as_offset(value: Any, place: str) -> int | None:
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    try:
        offset = float(value)
        return int(offset) if offset >= 0 else None
    except (TypeError, ValueError, OverflowError):
        raise UserError(f"{place}: the answer's offset {value!r} is not a number.") from None


def _answers(value: Any, offsets: Any, place: str) -> list[tuple[str, int | None]]:
    """Reads a text, {text, answer_start}, a list of either, or Hugging Face's parallel lists."""
    found: list[tuple[str, int | None]] = []
    starts = iter(_as_list(offsets))
    for item in _as_list(value):
        if not isinstance(item, dict):
            if (text := as_text(item, "answer", place)).strip():
                found.append((text, _as_offset(next(starts, None), place)))
        elif "text" in item:
            found += _answers(item["text"], item.get("answer_start"), place)
        elif item:
            raise UserError(f'{place}: an answer has no "text".')
    return found


def _detected(item: Any, passage: str, place: str) -> list[tuple[str, int | None]]:
    """MRQA's answer is its inclusive span, which may differ from its text in case or stops."""
    answers = _answers(item, None, place)
    match item, answers:
        case {"char_spans": [[int(start), int(end)], *_]}, [(text, _)] if start >= 0:
            spanned = passage[start : end + 1]
            same = re.findall(r"\w", spanned.lower()) == re.findall(r"\w", text.lower())
            return [(spanned if same and spanned.strip() else text, start)]
    return answers


def to_record(entry: dict[str, Any], passage: Any, document: Any, place: str) -> Record:
    if "question" not in entry:
        raise UserError(f'{place}: there is no "question".')
    answers = _answers(first_of(entry, ANSWER_KEYS), entry.get("answer_start"), place)
    passage, references = as_text(passage, "passage", place), None
    if "detected_answers" in entry:
        references = [text for text, _ in answers] or None
        detected = _as_list(entry["detected_answers"])
        answers = [a for item in detected for a in _detected(item, passage, place)] or answers
    elif "references" in entry:
        references = [text for text, _ in _answers(entry["references"], None, place)]
    flag, given = str(entry.get("is_impossible")).lower(), first_of(entry, ANSWER_KEYS)
    empty = (given.get("text") if isinstance(given, dict) else given) == []
    unanswerable = flag == "true" or (empty and flag != "false" and not (answers or references))
    if unanswerable:
        answers, references = [], None
    return Record(
        place,
        as_text(first_of(entry, ID_KEYS), "id", place).strip(),
        as_text(document, "title", place).strip(),
        passage,
        as_text(entry["question"], "question", place),
        answers,
        references,
        unanswerable,
    )
