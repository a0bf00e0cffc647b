"""Questions with their passages and answers, whatever file they came from."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from qa_lightning.errors import UserError
from qa_lightning.storage import digest

MAX_PASSAGE_CHARACTERS = 10_000_000
MAX_QUESTION_CHARACTERS = 2_000
QUESTION_TYPES = ("what", "how", "who", "when", "which", "where", "why", "other")
_QUESTION_WORD = re.compile(r"\b(what|how|who|when|which|where|why)(?:(?<=who)(?:m|se))?\b")


class Example(NamedTuple):
    id: str
    question: str
    passage: str
    document: str = ""
    references: tuple[str, ...] = ()
    """What a prediction is scored against; empty if unanswerable or not labelled."""
    spans: tuple[tuple[int, int], ...] = ()
    """Character ranges of the answers that occur in the passage. The first is trained on."""
    unanswerable: bool = False
    """The file says that the passage holds no answer. A question with no label says nothing."""

    @property
    def labelled(self) -> bool:
        return self.unanswerable or bool(self.references)

    @property
    def not_found(self) -> bool:
        """It has answers, and none of them occurs in the passage."""
        return bool(self.references) and not self.spans


@dataclass
class Corpus:
    examples: list[Example]
    notes: dict[str, list[str]]
    """For each kind of repair or gap, the questions that it applies to."""
    misread: str | None = None
    """Why the answers can't be trusted, if they can't."""


def check_limits(question: str, passage: str, place: str) -> None:
    for name, text, limit in (
        ("question", question.strip(), MAX_QUESTION_CHARACTERS),  # one of SQuAD's is mostly spaces
        ("passage", passage, MAX_PASSAGE_CHARACTERS),
    ):
        if len(text) > limit:
            raise UserError(
                f"{place}: the {name} has {len(text):,} characters, and the limit is {limit:,}."
            )


def surroundings(passage: str, start: int, end: int, reach: int = 200) -> tuple[str, str]:
    """The text before and after a slice, with an ellipsis where more is left out."""
    before, after = passage[max(0, start - reach) : start], passage[end : end + reach]
    if start > reach:
        before = "… " + before.split(" ", 1)[-1]
    if end + reach < len(passage):
        after = after.rsplit(" ", 1)[0] + " …"
    return before.lstrip(), after.rstrip()


def question_type(question: str) -> str:
    """The first question word; "whom" and "whose" count as "who"."""
    found = _QUESTION_WORD.search(question.lower())
    return found[1] if found else "other"


def split_by_document(
    examples: Sequence[Example], share: float, *, exclude: Callable[[str], bool] | None = None
) -> tuple[list[Example], list[Example]]:
    """Train and dev sets with no document or passage in common, whatever the order or seed.

    A document stays in train if `exclude` is true for any of its passages.
    """
    first_document: dict[str, str] = {}
    for example in examples:
        first_document.setdefault(example.passage, example.document)
    keys = [first_document[example.passage] for example in examples]
    if len(set(keys)) < 2:  # one title over a whole file names the data set, not a document
        keys = [example.passage for example in examples]
    documents = sorted(set(keys), key=digest)
    if len(documents) < 2:
        raise UserError("A dev set can't be split off a single passage: give data.dev as well.")
    count = min(max(1, round(share * len(documents))), len(documents) - 1)
    if exclude:
        key_of = {example.passage: key for example, key in zip(examples, keys, strict=True)}
        excluded = {key for passage, key in key_of.items() if exclude(passage)}
        if not (documents := [key for key in documents if key not in excluded]):
            raise UserError(
                "The starting reader was trained on every document of this data, so none can be "
                "held out: give data.dev."
            )
    held_out = set(documents[:count])
    train = [example for example, key in zip(examples, keys, strict=True) if key not in held_out]
    dev = [example for example, key in zip(examples, keys, strict=True) if key in held_out]
    return train, dev


def to_squad(examples: Sequence[Example]) -> dict[str, Any]:
    """Official SQuAD JSON, which reads back as the same examples.

    References that are not slices of the passage go in an extra key. A question with no label has
    no answers, and `is_impossible` false.
    """
    documents: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for example in examples:
        answers = [{"text": example.passage[a:b], "answer_start": a} for a, b in example.spans]
        entry: dict[str, Any] = {"id": example.id, "question": example.question, "answers": answers}
        if tuple(answer["text"] for answer in answers) != example.references:
            entry["references"] = list(example.references)
        if not example.references:
            entry["is_impossible"] = example.unanswerable
        documents.setdefault(example.document, {}).setdefault(example.passage, []).append(entry)
    return {
        "version": "v2.0" if any(example.unanswerable for example in examples) else "1.1",
        "data": [
            {"title": title, "paragraphs": [{"context": c, "qas": q} for c, q in passages.items()]}
            for title, passages in documents.items()
        ],
    }
