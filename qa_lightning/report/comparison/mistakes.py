"""Where an answer lies in its passage, and which kind of mistake it is."""

import bisect
import enum
import functools

from qa_lightning.data.examples import Example
from qa_lightning.data.files import Prediction
from qa_lightning.data.locate import locate
from qa_lightning.data.sentences import sentence_starts

Span = tuple[int, int]


class Outcome(enum.Enum):
    """From the best to the worst, among those that depend on an answer's place."""

    CORRECT = "correct"
    BOUNDARY = "wrong boundary"
    SAME_SENTENCE = "wrong span in the right sentence"
    OTHER_SENTENCE = "wrong sentence"
    DECLINED = "declined"
    NOT_DECLINED = "should have declined"
    UNPLACED = "not in the passage"
    MISSING = "no prediction"


def judge(
    example: Example, prediction: Prediction | None, exact: bool
) -> tuple[Outcome, Span | None]:
    """Where a prediction has no offsets, its text is taken where it is nearest to being right."""
    if prediction is None:
        return Outcome.MISSING, None
    if not prediction.text.strip():
        return Outcome.CORRECT if exact else Outcome.DECLINED, None
    places = _places(example, prediction)
    order = list(Outcome)
    place = min(places, key=lambda span: order.index(_by_place(example, span)), default=None)
    if exact or example.unanswerable:
        return Outcome.CORRECT if exact else Outcome.NOT_DECLINED, place
    return _by_place(example, place) if place else Outcome.UNPLACED, place


def _places(example: Example, prediction: Prediction) -> list[Span]:
    """Its own offsets if they are right; or else the occurrence nearest to each reference."""
    passage, (text, start, *_) = example.passage, prediction
    if start is not None:
        return [span] if (span := locate(passage, text, start)) else []
    if same := [span for span in example.spans if passage[span[0] : span[1]] == text]:
        return same[:1]
    starts = dict.fromkeys(start for start, _ in example.spans) or [None]
    return [span for start in starts if (span := locate(passage, text, start))]


def _by_place(example: Example, span: Span) -> Outcome:
    if not example.spans:
        return Outcome.UNPLACED
    if any(start < span[1] and span[0] < end for start, end in example.spans):
        return Outcome.BOUNDARY
    first, last = _sentences(example.passage, span)
    references = (_sentences(example.passage, reference) for reference in example.spans)
    shared = any(low <= last and first <= high for low, high in references)
    return Outcome.SAME_SENTENCE if shared else Outcome.OTHER_SENTENCE


_sentence_starts = functools.lru_cache(maxsize=4096)(sentence_starts)


def _sentences(passage: str, span: Span) -> tuple[int, int]:
    """The numbers of the first and last sentence that the span touches."""
    starts = _sentence_starts(passage)
    return bisect.bisect(starts, span[0]), bisect.bisect(starts, span[1] - 1)
