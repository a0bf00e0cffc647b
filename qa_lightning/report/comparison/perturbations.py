"""The same questions as people really type them, and with an unrelated sentence in the passage.

Each change is drawn from the text that it changes, so every reader and every run meets the same.
"""

import random
from collections.abc import Callable, Iterator, Sequence

import regex

from qa_lightning.data.casual import without_question_mark
from qa_lightning.data.examples import Example
from qa_lightning.storage import digest

_LONG_WORD = regex.compile(r"\p{L}{4,}")
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {
    key: (row[max(place - 1, 0) : place] + row[place + 1 : place + 2])
    for row in _KEY_ROWS
    for place, key in enumerate(row)
}
# Invented, with the names, dates and numbers that a reader looks for, but about nothing real.
_UNRELATED = (
    "Marla Quennell opened a kite shop in Dovenby in 1974.",
    "The ferry to Ostrevik carried 312 bicycles last August.",
    "Because the lift was broken, Tobias Wrenfield carried the harp up nine floors.",
    "The Halloran Chess Club meets on Thursdays above a bakery in Pellam.",
    "A jar of quince jam won second prize at the Ardwell fair on 6 May 2009.",
    "Ines Valdorra paid 45 dollars for a green umbrella.",
    "The lighthouse keeper of Skarnholm kept eleven goats for three winters.",
    "Professor Okonwe-Lind lost her gloves at Brackwater station.",
)


def with_typing_error(question: str) -> str:
    """In one word of four letters or more: a letter dropped, doubled, swapped or struck amiss."""
    words, draw = list(_LONG_WORD.finditer(question)), random.Random(digest(question))
    if not words:
        return question
    word = draw.choice(words)
    place = draw.randrange(word.start() + 1, word.end() - 1)
    letter, following = question[place], question[place + 1]
    slips = [following, letter * 2 + following, following + letter]
    slips += [draw.choice(_NEIGHBOURS.get(letter, letter)) + following]
    slip = draw.choice([slip for slip in slips if slip != letter + following])
    return question[:place] + slip + question[place + 2 :]


def with_unrelated_sentence(passage: str) -> str:
    """Before the passage or after it."""
    draw = random.Random(digest(passage))
    sentence = draw.choice(_UNRELATED)
    return draw.choice((f"{sentence} {passage}", f"{passage} {sentence}"))


_OF_QUESTIONS: dict[str, Callable[[str], str]] = {
    "lower case": str.lower,
    "capitals": str.upper,
    "no question mark": without_question_mark,
    "typing error": with_typing_error,
}


def perturbed(examples: Sequence[Example]) -> Iterator[tuple[str, list[Example]]]:
    """Each change's name, and the examples under it. Their spans are not moved: score by text."""
    for name, change in _OF_QUESTIONS.items():
        yield name, [example._replace(question=change(example.question)) for example in examples]
    longer = {text: with_unrelated_sentence(text) for text in {e.passage for e in examples}}
    yield "unrelated sentence", [e._replace(passage=longer[e.passage]) for e in examples]
