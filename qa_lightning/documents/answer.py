"""An answer with its source."""

from dataclasses import dataclass, field
from typing import Any

from qa_lightning.answering.answer import Answer
from qa_lightning.data.sentences import sentence_around
from qa_lightning.documents.passages import Passage

NOT_FOUND = "not found"
CANNOT_DECLINE = (
    "This reader can't decline: it answers even where the documents don't, and its score is not "
    "the chance of being right."
)


@dataclass(frozen=True)
class DocumentAnswer:
    text: str
    start: int
    """With `end`, its place in a text file, or in the text extracted from any other document."""
    end: int
    score: float
    """The reader's score, lowered where another passage matches the question's words better."""
    document: str | None
    page: int | None
    """From 1; only a PDF has pages."""
    sentence: str
    passage: str = field(repr=False)
    """What the reader read."""
    passage_start: int = field(repr=False)

    @classmethod
    def of(
        cls, answer: Answer, passage: Passage, document: str | None, weight: float = 1
    ) -> "DocumentAnswer":
        first, last = sentence_around(passage.text, answer.start, answer.end)
        return cls(
            answer.text,
            passage.start + answer.start,
            passage.start + answer.end,
            weight * answer.score,
            document,
            passage.page_at(answer.start),
            passage.text[first:last],
            passage.text,
            passage.start,
        )

    @classmethod
    def in_text(cls, answer: Answer, text: str, document: str | None) -> "DocumentAnswer":
        """For a text that was read whole."""
        return cls.of(answer, Passage(text, 0, None, []), document)

    @property
    def in_passage(self) -> tuple[int, int]:
        return self.start - self.passage_start, self.end - self.passage_start

    def as_json(self) -> dict[str, Any]:
        names = ("start", "end", "score", "document", "page", "sentence")
        return {"answer": self.text, **{name: getattr(self, name) for name in names}}
