"""Questions as people really type them, so that a reader needs no capital or question mark."""

import random
from collections.abc import Sequence

from qa_lightning.data.examples import Example


def without_question_mark(question: str) -> str:
    return question.rstrip().rstrip("?？ ")


def typed_casually(examples: Sequence[Example], share: float) -> list[Example]:
    """About `share` of the questions are put in lower case, and as many lose their mark."""
    generator, changed = random.Random(0), []
    for example in examples:
        question = example.question
        for change in (str.lower, without_question_mark):
            question = change(question) if generator.random() < share else question
        changed.append(example._replace(question=question))
    return changed
