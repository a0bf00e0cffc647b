"""What a data file says about one question, before any repair."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from qa_lightning.data.files.answers import (
    Answer,
    open_cell,
    read_annotations,
    read_answers,
    read_detected,
)
from qa_lightning.data.files.printed import unprint
from qa_lightning.data.files.values import GAPS, as_flag, as_text, is_gap
from qa_lightning.data.locate import has_word


class Record(NamedTuple):
    place: str
    id: str
    document: str
    passage: str
    question: str
    answers: list[Answer]
    references: list[str] | None
    """Texts to score against, where the file keeps them apart from the located answers."""
    unanswerable: bool
    row_of: str | None
    """For a row that may hold just one of its question's answers: the question's id, or ""."""


def to_record(
    entry: dict[str, Any], passage: str, document: Any, place: str, no_answer: str | None
) -> Record:
    """`entry` is keyed by our fields. An empty list of answers, unlike a gap, means "no answer"."""
    value = open_cell(entry.get("answer"), passage, place)
    given = read_answers(value, entry.get("answer_start"), passage, place)
    empty_list = value is not None and not given
    if "numbered_answers" in entry:
        given += read_answers(entry["numbered_answers"], None, passage, place)
    if "annotations" in entry and not given:
        annotated = read_annotations(unprint(entry["annotations"]), passage, place)
        given, empty_list = annotated or [], empty_list or annotated == []

    marked = False
    if no_answer is not None:
        if no_answer.strip():
            unmarked = [answer for answer in given if not _is_marker(answer[0], no_answer)]
            given, marked = unmarked, len(unmarked) < len(given)
        elif "answer" in entry or "annotation_id" in entry:
            marked = not is_gap(entry.get("annotation_id", 0))  # unless nobody has looked yet
    answers, references = _without_gaps(given, passage), None

    if "detected_answers" in entry or "detected_texts" in entry:
        detected = unprint(entry.get("detected_answers")) or {
            "text": unprint(entry.get("detected_texts")),
            "char_spans": unprint(entry.get("detected_spans")),
        }
        references = [text for text, _ in answers] or None
        answers = _without_gaps(read_detected(detected, passage, place), passage) or answers
    elif isinstance(listed := unprint(entry.get("references")), list | str):
        texts = read_answers(listed, None, passage, place)
        references = [text for text, _ in texts if text.strip()] or None

    impossible = as_flag(entry.get("is_impossible"), "is_impossible", place)
    if impossible:
        answers, references = [], None
    declined = impossible or marked or (empty_list and impossible is None)
    name = as_text(entry.get("id"), "id", place).strip()
    question_id = as_text(entry.get("question_id"), "id", place).strip()
    lists_all = isinstance(value, list) or (
        isinstance(value, dict) and any(isinstance(part, list) for part in value.values())
    )
    return Record(
        place,
        name or question_id,
        as_text(document, "title", place).strip(),
        passage,
        as_text(entry["question"], "question", place),
        answers,
        references,
        unanswerable=declined and not (answers or references),
        row_of=None if lists_all and "annotation_id" not in entry else question_id or name,
    )


def _is_marker(text: str, marker: str) -> bool:
    return text.strip().casefold().removesuffix(".0") == marker.strip().casefold()


def _without_gaps(answers: Iterable[Answer], passage: str) -> list[Answer]:
    """A word such as "nan" or "None" is an answer only where the passage has that very word."""

    def is_real(word: str, offset: int | None) -> bool:
        if offset is None:
            return has_word(passage, word, any_case=False)
        return passage.startswith(word, offset) or has_word(passage, word)

    return [
        (text, offset)
        for text, offset in answers
        if (word := text.strip()) and (word.lower() not in GAPS or is_real(word, offset))
    ]


def join_rows(records: list[Record]) -> list[Record]:
    """Makes one record of the rows that each give one answer to the same question.

    They share a passage, a question and its id. Without ids, rows are joined only if some differ in
    their answers; otherwise the file just repeats itself.
    """
    groups: dict[tuple[str, str, str], list[int]] = {}
    for index, record in enumerate(records):
        if record.row_of is not None:
            groups.setdefault((record.row_of, record.question, record.passage), []).append(index)
    repeats = [group for group in groups.values() if len(group) > 1]
    differ = any(
        records[i].answers != records[group[0]].answers for group in repeats for i in group
    )
    joined: list[Record | None] = list(records)
    for group in repeats:
        first, *_ = rows = [records[index] for index in group]
        answers = [answer for row in rows for answer in row.answers]
        declined = any(row.unanswerable for row in rows)
        if (first.row_of or differ) and (answers or declined):
            for index in group:
                joined[index] = None
            joined[group[0]] = first._replace(
                id=first.row_of or "",
                answers=answers,
                references=[text for row in rows for text in row.references or ()] or None,
                unanswerable=declined and not answers,
            )
    return [record for record in joined if record]
