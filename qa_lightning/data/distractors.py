"""Questions asked of a passage that lacks their answer, from which a reader learns to decline."""

import random
from collections import defaultdict
from collections.abc import Sequence

from qa_lightning.data.examples import Example


def distractors(examples: Sequence[Example], share: float) -> list[Example]:
    """For about `share` of the answerable questions: the question, and another passage.

    That passage comes from the same document if it has others, since those look most alike. One
    that holds the answer's text is passed over, as it might answer the question too.
    """
    generator = random.Random(0)
    by_document: dict[str, dict[str, None]] = defaultdict(dict)
    for example in examples:
        by_document[example.document][example.passage] = None
    neighbours = {document: list(passages) for document, passages in by_document.items()}
    everywhere = [passage for passages in neighbours.values() for passage in passages]
    made = []
    for example in examples:
        if example.references and generator.random() < share:
            nearby = neighbours[example.document]
            other = generator.choice(nearby if len(nearby) > 1 else everywhere)
            holds_answer = any(text.lower() in other.lower() for text in example.references)
            if other != example.passage and not holds_answer:
                name = f"{example.id}#distractor"
                made.append(Example(name, example.question, other, example.document, (), (), True))
    return made
