"""Where English sentences begin."""

import bisect

import regex

_BETWEEN_SENTENCES = regex.compile(
    r"""
    [.!?]
    (?<! (?<![\w'’]) \p{L} \. )                                         # an initial, U.S., e.g.
    (?<! \b (?: Mrs? | Ms | Dr | St | Mt | No | Prof | Gen | Jr | vs | ca ) \. )
    (?! (?<= \b (?: etc | Inc | Co | Ltd | al | approx ) \. ) \s+ \p{Ll} )
    (?: \s++ | ["'”’)\]]++ \s++ (?!\p{Ll}) )                            # not: "Why?" he asked
    | [。！？] | \n \s* \n
    """,
    regex.VERBOSE,
)
_REACH = 1_000  # characters on each side of an answer, for text that has no full stops


def sentence_starts(text: str) -> list[int]:
    """Of every sentence but the first."""
    return [gap.end() for gap in _BETWEEN_SENTENCES.finditer(text)]


def sentence_around(text: str, start: int, end: int) -> tuple[int, int]:
    """The range of the sentence that holds `start:end`, or of the several that it touches."""
    low = max(0, start - _REACH)
    near = text[low : end + _REACH]
    edges = [low, *(low + edge for edge in sentence_starts(near)), low + len(near)]
    first, last = edges[bisect.bisect(edges, start) - 1], edges[bisect.bisect_left(edges, end)]
    sentence = text[first:last]
    return last - len(sentence.lstrip()), first + len(sentence.rstrip())
