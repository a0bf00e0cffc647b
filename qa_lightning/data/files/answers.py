"""The many shapes in which files give a question's answers."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from qa_lightning.data.files.fields import simplify
from qa_lightning.data.files.printed import looks_printed, unprint
from qa_lightning.data.files.values import as_list, as_offset, as_text, is_gap
from qa_lightning.errors import UserError

Answer = tuple[str, int | None]
"""A text, which may be blank, and the character offset claimed for it."""

_PRINTED_ANSWER = re.compile(r"""\s*\[?\{.*['"](?:text|answer_start)['"]|\s*\[?\{['"]text""", re.S)
_USUAL_NO_ANSWER = re.compile(
    r"noanswers?|(?:noanswer|answernot|not)found|(?:un|not)answerable|cannotanswer"
)


def sounds_like_no_answer(text: str) -> bool:
    return _USUAL_NO_ANSWER.fullmatch(simplify(text)) is not None


def _keyed(item: dict[str, Any]) -> dict[str, Any]:
    return {simplify(key): value for key, value in item.items()}


def open_cell(value: Any, passage: str, place: str) -> Any:
    """An answer that was printed as a list or dict, unless the passage really holds that text."""
    if not looks_printed(value) or value.strip() in passage:
        return value
    if isinstance(opened := unprint(value), str) and _PRINTED_ANSWER.match(opened):
        raise UserError(f"{place}: the answer is a printed object that is cut short or damaged.")
    return opened


def read_answers(value: Any, offsets: Any, passage: str, place: str) -> list[Answer]:
    """Reads a text, {text, answer_start}, a list of either, or Hugging Face's parallel lists."""
    found: list[Answer] = []
    starts = iter(as_list(unprint(offsets)))
    for item in as_list(value):
        if not isinstance(item, dict):
            found.append((as_text(item, "answer", place), as_offset(next(starts, None), place)))
        elif type(item.get("text")) is str and type(start := item.get("answer_start")) is int:
            found.append((item["text"], start if start >= 0 else None))  # SQuAD's own, for speed
        elif item:
            found += _from_object(_keyed(item), passage, place)
        else:
            found.append(("", None))
    return found


def _from_object(item: dict[str, Any], passage: str, place: str) -> Iterator[Answer]:
    texts = item.get("text", item.get("answertext"))
    if "start" in item and "end" in item and isinstance(texts, str | None):
        # Label Studio may leave the text out, and writes its line ends as the two characters \n.
        start, end = as_offset(item["start"], place), as_offset(item["end"], place)
        spanned = "" if start is None or end is None else passage[start:end]
        yield spanned if texts in (None, spanned.replace("\n", "\\n")) else texts, start
        return
    if "text" not in item and "answertext" not in item:
        raise UserError(f'{place}: an answer has no "text".')
    starts = iter(as_list(item.get("answerstart", item.get("start"))))
    for text in [None] if texts is None else as_list(texts):
        yield as_text(text, "answer", place), as_offset(next(starts, None), place)


def read_detected(detected: Any, passage: str, place: str) -> Iterator[Answer]:
    """MRQA's answer is its inclusive span, which may differ from its text in case or stops.

    The original files list objects, and the hub's copy has one object of parallel lists.
    """
    for item in as_list(detected):
        item = _keyed(item) if isinstance(item, dict) else {"text": item}
        texts, spans = item.get("text"), item.get("charspans")
        pairs = zip_longest(texts, as_list(spans)) if isinstance(texts, list) else [(texts, spans)]
        for value, places in pairs:
            text = as_text(value, "answer", place)
            match places:
                case (
                    [[start, end], *_]
                    | {"start": [start, *_], "end": [end, *_]}
                    | [{"start": start, "end": end}, *_]
                ) if (start := as_offset(start, place)) is not None:
                    spanned = passage[start : (as_offset(end, place) or 0) + 1]
                    same = re.findall(r"\w", spanned.lower()) == re.findall(r"\w", text.lower())
                    yield spanned if same and spanned.strip() else text, start
                case _:
                    yield text, None


def read_annotations(annotations: Any, passage: str, place: str) -> list[Answer] | None:
    """The answers to a Label Studio task: none if someone found none, None if nobody looked."""
    found: list[Answer] = []
    declined = False
    for annotation in [] if is_gap(annotations) else as_list(annotations):
        if not isinstance(annotation, dict) or "result" not in (annotation := _keyed(annotation)):
            continue
        if annotation.get("wascancelled") or annotation.get("skipped"):
            continue
        declined |= not annotation["result"]
        for result in as_list(annotation["result"]):
            value = _keyed(result).get("value") if isinstance(result, dict) else None
            value = _keyed(value) if isinstance(value, dict) else {}
            if "text" in value or "start" in value:
                found += _from_object(value, passage, place)
            choices = [as_text(choice, "choice", place) for choice in as_list(value.get("choices"))]
            declined |= any(map(sounds_like_no_answer, choices))
    return found if found or declined else None
