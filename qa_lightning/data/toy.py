"""A synthetic corpus that any reader should learn in seconds.

Each passage states the same kinds of fact about different people, in a random order, so an answer
can only be found by reading both whom and what the question asks about.

Stored runs hold this corpus's fingerprint, so any change to its text stops them from resuming.
"""

import random

from qa_lightning.data.examples import Example
from qa_lightning.data.toy_hard import hard_passage

_PEOPLE = ["Ada", "Boris", "Clara", "Dev", "Elena", "Farid", "Greta", "Hugo"]
_FACTS = [
    ("{} lives in", "Where does {} live?", ["Oslo", "Lima", "Cairo", "New York", "Cape Town"]),
    ("{} arrived in", "When did {} arrive?", ["1952", "1987", "2004", "June 1961", "May 1999"]),
    ("{} sells", "What does {} sell?", ["tea", "maps", "boots", "olive oil", "old brass lamps"]),
]
_PEOPLE_PER_PASSAGE = _FACTS_PER_PASSAGE = 2
_PASSAGES_PER_DOCUMENT = 3


def toy_corpus(
    train_passages: int, dev_passages: int, hard: bool = False
) -> tuple[list[Example], list[Example]]:
    """Train and dev examples, four to a passage, with no passage in common.

    `hard` gives the corpus of `toy_hard` in place of this one.
    """
    new_passage = hard_passage if hard else _passage
    generator = random.Random(0)
    passages: dict[str, list[Example]] = {}
    while len(passages) < train_passages + dev_passages:
        examples = new_passage(generator, len(passages))
        passages.setdefault(examples[0].passage, examples)
    grouped = list(passages.values())
    train, dev = grouped[dev_passages:], grouped[:dev_passages]
    return [e for group in train for e in group], [e for group in dev for e in group]


def _passage(generator: random.Random, number: int) -> list[Example]:
    people = generator.sample(_PEOPLE, _PEOPLE_PER_PASSAGE)
    facts = [
        (statement.format(person), question.format(person), value)
        for statement, question, values in generator.sample(_FACTS, _FACTS_PER_PASSAGE)
        for person, value in zip(people, generator.sample(values, len(people)), strict=True)
    ]
    generator.shuffle(facts)
    passage = " ".join(f"{statement} {value}." for statement, _, value in facts)
    document = f"synthetic-{number // _PASSAGES_PER_DOCUMENT}"
    examples = []
    for index, (statement, question, value) in enumerate(facts):
        start = passage.index(statement) + len(statement) + 1
        span = (start, start + len(value))
        name = f"synthetic-{number}-{index}"
        examples.append(Example(name, question, passage, document, (value,), (span,)))
    return examples
