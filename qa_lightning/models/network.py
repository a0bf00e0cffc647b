"""What answering needs of a model, whether torch or ONNX Runtime runs it."""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from qa_lightning.data.batches import Arrays
from qa_lightning.data.vectors import open_vectors
from qa_lightning.data.windows import Windowing
from qa_lightning.errors import UserError, choose
from qa_lightning.imports import import_named
from qa_lightning.spans.confidence import Calibration
from qa_lightning.spans.decoding import RULES, Rule
from qa_lightning.spans.scores import Logits

# A config is checked against a reader's annotations before the reader is built.
Size = Annotated[int, Field(gt=0)]


class Network:
    """Its arguments are those that every model takes.

    vectors: a `WordVectors.recipe`; None for a model that makes its own inputs from `batch.texts`.
    decode: the name of its decoding rule. `rule` holds `_target_` and arguments, for a new one.
    question_type: marks a specialist, to which an ensemble sends the questions of that type.
    declines: it was trained with "no answer" as a choice.
    bare_punctuation: it may answer with punctuation alone, as readers of format 1 do.
    """

    windowing: Windowing = Windowing()

    def __init__(
        self,
        vectors: dict[str, Any] | None = None,
        tuned_words: Sequence[str] = (),
        decode: str = "best_span",
        rule: dict[str, Any] | None = None,
        max_answer_tokens: Size = 30,
        question_type: str | None = None,
        declines: bool = False,
        bare_punctuation: bool = False,
    ) -> None:
        self.vectors = vectors or open_vectors("none").recipe
        self.tuned_words, self.decode = list(tuned_words), decode
        self.max_answer_tokens, self.question_type = max_answer_tokens, question_type
        self.declines, self.bare_punctuation = declines, bare_punctuation
        self.calibration: Calibration | None = None
        self.predicts_length = decode == "length_prior"
        self.rules = {k: v for k, v in RULES.items() if k != "length_prior" or self.predicts_length}
        self.rules[decode] = _own_rule(**rule) if rule else choose("decoding rule", decode, RULES)

    def logits(self, batch: Arrays, job_tokens: int) -> Logits:
        """`job_tokens` counts the passage tokens of the whole job that the batch is part of."""
        raise NotImplementedError

    def reads_script(self, script: str) -> bool | None:
        """For a model with its own tokenizer: whether it can read this script untrained."""
        return None


def _own_rule(_target_: str, **arguments: Any) -> Rule:
    """A class is built from the arguments, and a function is given them at each call."""
    target = import_named(_target_)
    try:
        if isinstance(target, type):
            return target(**arguments)
        inspect.signature(target).bind(None, None, **arguments)
    except TypeError as error:
        raise UserError(
            f"The decoding rule {_target_} does not fit its settings: {error}."
        ) from None
    return partial(target, **arguments)
