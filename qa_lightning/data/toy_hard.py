"""The harder synthetic corpus's passages: a reader trained for seconds gets only part of it right.

A passage states facts about a few people. The questions range from easy to hard:

- Some ask for the only fact of its kind in the passage, and need no matching of names.
- Others have rivals, the same kind of fact about other people or a denied one about the same.
- A fact may name its person before the answer, after it, or only in an earlier sentence.

Stored runs hold this corpus's fingerprint, so any change to its text stops them from resuming.
"""

import random
import re
from typing import NamedTuple

from qa_lightning.data.examples import Example


class _Kind(NamedTuple):
    """A kind of fact. In its patterns, `(a|b)` stands for one of the choices, drawn at random."""

    question: str
    person_first: str
    answer_first: str
    answer: str


_KINDS = [
    _Kind(
        "Where does {person} live?",
        "{person} lives in {answer}",
        "A house in {answer} is home to {person}",
        "(|||northern |the old part of )(Oslo|Lima|Cairo|Quito|Hanoi|New York|Cape Town)",
    ),
    _Kind(
        "When did {person} arrive?",
        "{person} arrived in {answer}",
        "In {answer} the town welcomed {person}",
        "(||May |June |the winter of )19(5|6|7|8|9)(1|4|7)",
    ),
    _Kind(
        "What does {person} sell?",
        "{person} sells {answer}",
        "People buy {answer} from {person}",
        "(|||old |cheap brass )(maps|lamps|clocks|bells|keys)(||| and boots| and olive oil)",
    ),
    _Kind(
        "Who trained {person}?",
        "{person} was trained by {answer}",
        "It was {answer} who taught {person}",
        "(||Doctor |Captain )(Okafor|Lindqvist|Moreau|Tanaka|Silva|van der Berg)",
    ),
    _Kind(
        "How much does {person} owe?",
        "{person} owes {answer}",
        "A debt of {answer} worries {person}",
        "(||about |more than )(two|five|nine|twelve) (|hundred )(crowns|pesos|dinars)",
    ),
    _Kind(
        "Which ship did {person} build?",
        "{person} built the {answer}",
        "The {answer} was launched by {person}",
        "(||Silver |Northern )(Heron|Star|Otter|Arrow|Comet)",
    ),
    _Kind(
        "Why did {person} retire?",
        "{person} retired because {answer}",
        "Because {answer}, work ended for {person}",
        "the (mill|harbour|school) (closed|burned down|was sold)"
        "(| after a long dispute| in the year of the great flood)",
    ),
    _Kind(
        "Name the instrument that {person} plays.",
        "{person} plays the {answer}",
        "Nobody masters the {answer} like {person}",
        "(||bass |electric )(flute|cello|harp|guitar|drum)",
    ),
]
_PRONOUNS = {
    **dict.fromkeys(["Ada", "Clara", "Elena", "Greta", "Ines", "Keiko", "Mira", "Olga"], "She"),
    **dict.fromkeys(["Boris", "Dev", "Farid", "Hugo", "Jonas", "Luis", "Nils", "Pavel"], "He"),
}
_ENDING = "(||||| after all|, people say)."
# People, kinds of fact and facts in a passage, and how common such passages are.
_SIZES = {(2, 3, 4): 85, (3, 3, 6): 9, (3, 6, 12): 4, (4, 8, 19): 2}
_ANSWER_FIRST_SHARE, _PRONOUN_SHARE, _DENIAL_SHARE = 0.3, 0.5, 0.08
_QUESTIONS_PER_PASSAGE = 4
_PASSAGES_PER_DOCUMENT = 6


def hard_passage(generator: random.Random, number: int) -> list[Example]:
    """The questions on one new passage."""

    def draw(pattern: str) -> str:
        return re.sub(r"\((.*?)\)", lambda found: generator.choice(found[1].split("|")), pattern)

    people, kinds, count = generator.choices(list(_SIZES), list(_SIZES.values()))[0]
    cast, topics = generator.sample(list(_PRONOUNS), people), generator.sample(_KINDS, kinds)
    facts = generator.sample([(person, kind) for person in cast for kind in topics], count)
    passage, previous_person, stated = "", None, []
    for person, kind in facts:
        answer, wrong_answer = draw(kind.answer), draw(kind.answer)
        pattern, subject = kind.person_first, person
        if generator.random() < _ANSWER_FIRST_SHARE:
            pattern = kind.answer_first
        elif person == previous_person and generator.random() < _PRONOUN_SHARE:
            subject = _PRONOUNS[person]
        before, after = pattern.replace("{person}", subject).split("{answer}")
        stated.append((kind.question.format(person=person), answer, len(passage + before)))
        passage += f"{before}{answer}{after}{draw(_ENDING)} "
        if generator.random() < _DENIAL_SHARE and not {*answer.split()} & {*wrong_answer.split()}:
            denied = kind.person_first.format(person=person, answer=wrong_answer)
            passage += f"It is not true that {denied}. "
        previous_person = person
    passage, document = passage.rstrip(), f"synthetic-{number // _PASSAGES_PER_DOCUMENT}"
    examples: list[Example] = []
    for question, answer, start in generator.sample(stated, _QUESTIONS_PER_PASSAGE):
        name, span = f"synthetic-{number}-{len(examples)}", (start, start + len(answer))
        examples.append(Example(name, question, passage, document, (answer,), (span,)))
    return examples
