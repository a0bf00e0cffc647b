"""Reads the passages that compete to answer each question, but only those that could win."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from qa_lightning.answering.answer import Answer
from qa_lightning.answering.skim import Marked, Pairs, Rival, answer_marked
from qa_lightning.documents.answer import DocumentAnswer
from qa_lightning.documents.index import Hit

SECOND_LOOK = 0.05  # a best score below this suggests that skimming left the answer out


class Contest(NamedTuple):
    """A question with its passages, the best match first."""

    question: str
    hits: list[Hit]
    weights: list[float]


def pairs_and_rivals(contests: Sequence[Contest]) -> tuple[Pairs, list[Rival]]:
    pairs = [(own.question, hit.passage.text) for own in contests for hit in own.hits]
    return pairs, [Rival(n, weight) for n, own in enumerate(contests) for weight in own.weights]


def best_answers(
    answer: Callable[[Pairs], list[list[Answer]]],
    contests: Sequence[Contest],
    top_k: int,
    marked: Sequence[Marked] | None,
) -> list[list[DocumentAnswer]]:
    """`marked` is for each of `pairs_and_rivals`, or None to read them whole.

    A reader's score is at most 1, so no passage's answer scores more than the passage's weight.
    Once the best match has been read, a search for one answer skips those of too low a weight.
    """
    pairs, rivals = pairs_and_rivals(contests)
    hits = [hit for own in contests for hit in own.hits]
    found: list[dict[int, list[DocumentAnswer]]] = [{} for _ in contests]  # by pair

    def read(numbers: list[int], skimming: Sequence[Marked] | None) -> None:
        chosen = [pairs[number] for number in numbers]
        if not chosen:
            return
        spans = (
            answer_marked(answer, chosen, [skimming[number] for number in numbers])
            if skimming
            else answer(chosen)
        )
        for number, own in zip(numbers, spans, strict=True):
            (group, weight), hit = rivals[number], hits[number]
            found[group][number] = [
                DocumentAnswer.of(span, hit.passage, hit.file.name, weight) for span in own
            ]

    def best(number: int) -> float:
        """The highest score so far for this pair's question."""
        answers = found[rivals[number].group].values()
        return max((each.score for own in answers for each in own), default=0.0)

    is_first = [hit is own.hits[0] for own in contests for hit in own.hits]
    firsts = [number for number, first in enumerate(is_first) if first]
    others = [number for number, first in enumerate(is_first) if not first]
    read(firsts, marked)
    read([n for n in others if top_k > 1 or rivals[n].weight >= best(n)], marked)
    if marked:
        in_part = [n for n in firsts if marked[n].ranges != [(0, len(pairs[n][1]))]]
        read([n for n in in_part if best(n) < SECOND_LOOK * rivals[n].weight], None)
    return [_distinct([each for own in by.values() for each in own])[:top_k] for by in found]


def _distinct(candidates: list[DocumentAnswer]) -> list[DocumentAnswer]:
    """Best first, without those that repeat or overlap a better one of the same document."""
    kept: list[DocumentAnswer] = []
    for new in sorted(candidates, key=lambda answer: -answer.score):
        if not any(
            old.document == new.document
            and (
                old.text.casefold().split() == new.text.casefold().split()
                or (old.start < new.end and new.start < old.end)
            )
            for old in kept
        ):
            kept.append(new)
    return kept
