"""Skimming: `builtin:fast` marks where an answer may be, and a slower reader reads only that.

A token is marked if the fast reader finds it at least `SHARE` as likely to begin or end the answer
as the likeliest. The slower reader gets each marked token's sentence, up to `REACH` tokens away.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from qa_lightning.answering.answer import Answer
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import Example
from qa_lightning.data.sentences import sentence_starts
from qa_lightning.errors import UserError

if TYPE_CHECKING:
    from qa_lightning.answering.reader import Opinions, Reader

SHARE, REACH = 0.08, 15
SHARE_AMONG_RIVALS = 0.05  # the fast reader is worse at choosing among passages than within one
_GAP = " "  # stands for what was skipped

Pairs = Sequence[tuple[str, str]]
Ranges = list[tuple[int, int]]


class Rival(NamedTuple):
    """A passage that competes with the others of its group to answer one question."""

    group: int
    weight: float


class Shortcut(NamedTuple):
    """The fast reader's own answers stand where its best scores above `above`."""

    above: float
    top_k: int
    max_answer_tokens: int | None

    @classmethod
    def of(
        cls, above: float | None, skim: bool | None, top_k: int, max_answer_tokens: int | None
    ) -> Self | None:
        if above is None:
            return None
        if not 0 <= above <= 1:
            raise UserError(f"The score for --fast-above must be from 0 to 1, not {above}.")
        if skim is False:
            raise UserError("--fast-above is a way of skimming, so it can't go with --no-skim.")
        return cls(above, top_k, max_answer_tokens)


class Marked(NamedTuple):
    ranges: Ranges
    """The characters that the slower reader reads."""
    answers: list[Answer]
    """The fast reader's, if they stand; there is then nothing to read."""


@functools.cache
def fast_reader() -> "Reader":
    from qa_lightning.answering.reader import Reader

    return Reader.load("builtin:fast")


def answer_marked(
    answer: Callable[[Pairs], list[list[Answer]]], pairs: Pairs, marked: Sequence[Marked]
) -> list[list[Answer]]:
    """What `answer` finds in the marked parts, as slices of the whole passages."""
    excerpts = [
        (question, _GAP.join(passage[begin:end] for begin, end in own.ranges))
        for (question, passage), own in zip(pairs, marked, strict=True)
    ]
    return [
        own.answers or [_in_passage(each, passage, own.ranges) for each in found]
        for found, (_, passage), own in zip(answer(excerpts), pairs, marked, strict=True)
    ]


def mark(
    pairs: Pairs, rivals: Sequence[Rival] = (), shortcut: Shortcut | None = None
) -> list[Marked]:
    """What to read of each passage: all, if the fast reader can't read it."""
    fast, encoded = fast_reader(), Encoded([Example("", *pair) for pair in pairs])
    foreign = set(filter(fast.cannot_read, {passage for _, passage in pairs}))
    encoded.readable &= np.array([passage not in foreign for _, passage in pairs], bool)
    share = SHARE_AMONG_RIVALS if rivals else SHARE
    rivals = rivals or [Rival(number, 1.0) for number in range(len(pairs))]
    chances: dict[int, np.ndarray] = {}  # for each token, of beginning or ending the answer
    sure: dict[int, list[Answer]] = {}

    def keep(questions: np.ndarray, opinions: "Opinions") -> None:
        (found,) = opinions.values()
        assert found.presence is not None
        present = -np.logaddexp(0, -found.presence.mean(1, keepdims=True))
        either = np.exp(np.maximum(found.start, found.end) + present, dtype=float)
        for number, own in zip(questions.tolist(), either, strict=True):
            chances[number] = own[: encoded.passage_length[number]] * rivals[number].weight
        if shortcut:
            above, top_k, longest = shortcut
            answers = fast.answers_in(encoded, questions, opinions, top_k, None, longest, False)
            sure.update({number: own for number, own in answers.items() if own[0].score > above})

    fast.each_group(encoded, keep)
    best: dict[int, float] = defaultdict(float)
    for number, own in chances.items():
        best[rivals[number].group] = max(best[rivals[number].group], own.max())
    starts_of, kept = functools.cache(sentence_starts), list[Ranges]()
    for number, (_, passage) in enumerate(pairs):
        if number in sure:
            kept.append([])
        elif number in chances:
            marked = np.flatnonzero(chances[number] >= share * best[rivals[number].group])
            first, length = encoded.passage_first[number], encoded.passage_length[number]
            offsets = encoded.tokens.offsets[first : first + length]
            kept.append(_around(marked, offsets, starts_of(passage)) if len(marked) else [])
        else:
            kept.append([(0, len(passage))])
    return [Marked(ranges, sure.get(number, [])) for number, ranges in enumerate(kept)]


def _around(marked: np.ndarray, offsets: np.ndarray, sentences: list[int]) -> Ranges:
    """`offsets` are the tokens' characters, and `sentences` begin at those characters."""
    edges = np.searchsorted(offsets[:, 0], [0, *sentences, offsets[-1, 1]])
    sentence = np.searchsorted(edges, marked, "right")
    low = np.maximum(edges[sentence - 1], marked - REACH)
    high = np.minimum(edges[sentence], marked + REACH + 1)
    apart = low[1:] > high[:-1]
    begins, ends = low[np.append(True, apart)], high[np.append(apart, True)]
    return list(zip(offsets[begins, 0].tolist(), offsets[ends - 1, 1].tolist(), strict=True))


def _in_passage(answer: Answer, passage: str, ranges: Ranges) -> Answer:
    """An answer that runs across a gap ends there."""
    start = answer.start
    for begin, end in ranges:
        if start < end - begin:
            first, last = begin + start, min(begin + start + len(answer.text), end)
            return replace(answer, text=passage[first:last], start=first, end=last)
        start -= end - begin + len(_GAP)
    raise AssertionError("The answer lies outside the excerpt.")
