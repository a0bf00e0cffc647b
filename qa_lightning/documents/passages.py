"""Cuts a document into passages about as long as the paragraphs that readers are trained on.

A passage ends with a paragraph, once it is long enough, and a heading stays with what follows it.
A longer paragraph is cut between sentences, and the next passage repeats the last of them.
"""

import bisect
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from qa_lightning.data.sentences import sentence_starts
from qa_lightning.documents.extraction import Extracted

SHORTEST = 400  # characters
LONGEST = 1_200
_LONGEST_HEADING = 80
_LONGEST_SENTENCE = LONGEST // 2  # so that any two fit in a passage


class Passage(NamedTuple):
    text: str
    start: int
    """Where it begins in its document's text."""
    page: int | None
    """The page on which it begins, from 1."""
    page_breaks: list[int]
    """Where each further page begins within it."""

    def page_at(self, offset: int) -> int | None:
        return self.page and self.page + bisect.bisect(self.page_breaks, offset)


def cut_into_passages(document: Extracted) -> Iterator[Passage]:
    text, pages = document.text, document.page_starts
    for start, end in _ranges(text):
        if own := text[start:end].rstrip():
            page = bisect.bisect(pages, start)
            breaks = [at - start for at in pages[page : bisect.bisect_left(pages, end)]]
            yield Passage(own, start, page or None, breaks)


def _ranges(text: str) -> Iterator[tuple[int, int]]:
    first = previous = 0  # where the passage begins, and where its last sentence does
    for start, end in _sentences(text):
        if end - first > LONGEST:
            yield first, start
            first = previous
        previous, sentence = start, text[start:end]
        if end - first >= SHORTEST and _ends_paragraph(sentence):
            yield first, end
            first = previous = end
    yield first, len(text)


def _ends_paragraph(sentence: str) -> bool:
    words = sentence.rstrip()
    is_heading = len(words) < _LONGEST_HEADING and not words.endswith(tuple(".!?。"))
    return "\n" in sentence[len(words) :] and not is_heading


def _sentences(text: str) -> Iterator[tuple[int, int]]:
    """Ranges that cover the text. One that is too long for a sentence is cut at a space."""
    for start, end in itertools.pairwise([0, *sentence_starts(text), len(text)]):
        while end - start > _LONGEST_SENTENCE:
            limit = start + _LONGEST_SENTENCE
            cut = max(text.rfind(space, start + 1, limit) for space in " \n") + 1 or limit
            yield start, cut
            start = cut
        yield start, end
