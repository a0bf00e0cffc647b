"""What the API takes and gives. /openapi.json is made from these classes."""

from pydantic import BaseModel, ConfigDict, Field

from qa_lightning.data.examples import MAX_QUESTION_CHARACTERS

MAX_PASSAGE_CHARACTERS = 100_000
MAX_TOP_K = 10


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    question: str = Field(max_length=MAX_QUESTION_CHARACTERS)
    passage: str | None = Field(
        None,
        max_length=MAX_PASSAGE_CHARACTERS,
        description="The text to answer from, never a path. Without it, the documents are asked.",
    )
    readers: list[str] | None = Field(
        None, min_length=1, description="Names from /api/info; by default, all."
    )
    top_k: int = Field(1, ge=1, le=MAX_TOP_K)
    always_answer: bool = False


class Answer(BaseModel):
    answer: str
    start: int = Field(description="In Unicode code points, of the passage or the document's text.")
    end: int
    score: float
    document: str | None
    page: int | None
    sentence: str
    before: str = Field(description="The text just before the answer.")
    after: str


class Result(BaseModel):
    reader: str
    answers: list[Answer] = Field(description='Best first. Empty for "not found".')
    note: str | None = Field(description="Why the reader can't read the text, if it can't.")


class Results(BaseModel):
    results: list[Result] = Field(description="One for each reader.")


class ReaderInfo(BaseModel):
    name: str
    declines: bool = Field(description='Whether it can say "not found" of a text that it read.')


class Info(BaseModel):
    readers: list[ReaderInfo]
    documents: int | None = Field(description="How many were read; null if none are served.")
    problems: dict[str, str] = Field(description="Why each of the others could not be read.")


class Error(BaseModel):
    error: str
