"""Matches a file's own keys and column names to our fields."""

import itertools
import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

from qa_lightning.data.files.values import is_gap
from qa_lightning.data.layout import Layout, option
from qa_lightning.errors import UserError

# Each field's usual names, the best first, as `simplify` spells them.
_NAMES = {
    "context": ("context", "passage", "paragraph", "contexts", "passages"),
    "question": ("question", "questions", "questiontext"),
    "answer": ("answers", "answer", "answertext", "answerstext"),
    "answer_start": ("answerstart", "answersanswerstart", "answeranswerstart", "answersstart"),
    "id": ("id",),
    "title": ("title", "documentid", "document"),
    "question_id": ("qid", "questionid"),
    "is_impossible": ("isimpossible",),
    "references": ("references",),
    "detected_answers": ("detectedanswers",),
    "detected_texts": ("detectedanswerstext",),
    "detected_spans": ("detectedanswerscharspans",),
    "annotations": ("annotations", "completions"),
    "annotation_id": ("annotationid",),
    "data": ("data", "paragraphs"),
    "qas": ("qas",),
}
NAMEABLE = tuple(_NAMES)[:6]
_PARENTS = re.compile(r"^(?:(?:data|paragraphs|qas)\.)+")  # as pandas.json_normalize writes them
_NUMBERED_ANSWER = re.compile(r"answers?\d+(?:text)?")


def simplify(name: str) -> str:
    """A name without its case, spacing or punctuation."""
    name = name.strip().casefold()
    return "".join(filter(str.isalnum, _PARENTS.sub("", name))) or name


def _field_called(name: str) -> str:
    for field in NAMEABLE:
        if simplify(name) in _NAMES[field]:
            return field
    raise UserError(f'There is no field "{name}" to name a column for: use {", ".join(NAMEABLE)}.')


class Fields:
    """The matching for one file. It remembers the names that it has met, for messages."""

    def __init__(self, layout: Layout, need_passage: bool = True) -> None:
        self.need_passage = need_passage
        self.no_answer = layout.no_answer
        self.named = {_field_called(k): str(v) for k, v in layout.columns.items() if v is not None}
        self.met: dict[str, None] = {}
        self.filled: set[str] = set()
        self._matches: dict[tuple[tuple[str, ...], bool], dict[str, list[str]]] = {}

    def match(self, keys: Iterable[str], nested: bool = False) -> dict[str, list[str]]:
        """The keys that may hold each field, the best first.

        A column that the user named takes the place of the usual names. In SQuAD's `nested` layout
        those still serve where it is absent, so that SQuAD can be the dev set of any other file.
        """
        spelled: dict[str, list[str]] = {}
        for key in keys:
            spelled.setdefault(simplify(key), []).append(key)
        found = {
            field: [name] if name in same else same
            for field, name in self.named.items()
            if (same := spelled.get(simplify(name)))
        }
        for name in self.named.values():
            spelled.pop(simplify(name), None)
        nested = nested or "qas" in spelled

        def offer(field: str, *names: str) -> None:
            keys = [key for name in names for key in spelled.get(name, ())]
            if keys and field not in found and (nested or field not in self.named):
                found[field] = keys

        for field, names in _NAMES.items():
            offer(field, *names)
        if "annotation_id" in found:  # Label Studio's default name for the spans
            offer("answer", "label")
        if "answer" not in self.named:
            offer("numbered_answers", *filter(_NUMBERED_ANSWER.fullmatch, list(spelled)))
        # "text" is the answer in a table with one row for each, and the passage in Label Studio.
        if "context" in found or ("answer_start" in found and "answer" not in found):
            offer("answer", "text")
        else:
            offer("context", "text")
        return found

    def pick(self, entry: Mapping[str, Any], nested: bool = False) -> dict[str, Any]:
        """The entry's values under our names. A field with no key is absent."""
        shape = tuple(entry), nested
        if (keys_of := self._matches.get(shape)) is None:
            keys_of = self._matches[shape] = self.match(*shape)
            self.met.update(dict.fromkeys(entry))
            self.filled.update(keys_of)
        picked = {}
        for field, keys in keys_of.items():
            if field == "numbered_answers":
                picked[field] = [entry[key] for key in keys]
            elif len(keys) == 1:
                picked[field] = entry[keys[0]]
            else:
                values = [entry[key] for key in keys]
                picked[field] = next(itertools.filterfalse(is_gap, values), values[0])
        return picked

    def hold_questions(self, keys: Iterable[str]) -> bool:
        found = self.match(keys)
        has_passage = "context" in found or not self.need_passage
        return has_passage and ("question" in found or "qas" in found)

    def lacking(self, keys: Iterable[str], place: str, *wanted: str) -> UserError:
        """The error for a header or an object without some field: by default, an essential one."""
        keys = list(keys)
        found = self.match(keys)
        essential = ("context", "question") if self.need_passage else ("question",)
        wanted = wanted or tuple(field for field in essential if field not in found)
        names = " or ".join(f'"{self.named.get(field, field)}"' for field in wanted)
        return UserError(f"{place}: there is no {names}; {advice(keys, *wanted)}.")


def advice(keys: Iterable[str], *fields: str) -> str:
    """Lists the columns that were found, and says how to name the one for each field."""
    names = [reprlib.repr(key) for key in keys if key.strip()]
    listed = ", ".join(names[:30]) + ", ..." * (len(names) > 30) or "none"
    options = " and ".join(option(f"columns.{field}", "NAME") for field in fields)
    return f"the columns found are {listed}: name yours with {options}"
