"""One model of a `Reader`."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from qa_lightning.data.batches import Source
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.lexicon import describe_words
from qa_lightning.data.scripts import LATIN
from qa_lightning.data.seen import Seen
from qa_lightning.data.tokenizer import tokenize
from qa_lightning.models.network import Network
from qa_lightning.models.predictions import read
from qa_lightning.models.stored import StoredModel
from qa_lightning.spans.scores import Distributions

_SAMPLE = 20_000  # characters of a passage whose words are looked up, to judge its script


class Member:
    """A subclass runs it on torch or on ONNX Runtime."""

    def __init__(self, stored: StoredModel, model: Network) -> None:
        self.stored, self.model, self.vectors = stored, model, stored.vectors()

    @cached_property
    def seen(self) -> Seen | None:
        from qa_lightning.models.history import presumed_seen

        return self.stored.seen or presumed_seen(self.stored)

    def each[T](
        self, work: Callable[[T], None], batches: Sequence[T], tokens: Sequence[int]
    ) -> None:
        """Calls `work` on every batch, in whatever way keeps this member's device busy."""
        raise NotImplementedError

    def source(self, encoded: Encoded) -> Source:
        words = describe_words(encoded.tokens.words, self.vectors, self.model.tuned_words)
        return Source(encoded, words, self.model.windowing)

    def distributions(self, source: Source, questions: np.ndarray) -> Distributions:
        return Distributions.of(read(self.model, source, questions))

    def can_read(self, passage: str, script: str) -> bool:
        """It reads the scripts that it was trained on, and those that its vocabulary covers."""
        if script in (self.stored.seen.scripts if self.stored.seen else {LATIN}):
            return True
        if (covered := self.model.reads_script(script)) is not None:
            return covered
        if self.vectors.recipe["name"] == "random" and self.seen is None:
            return True  # only its training could tell, and that was not recorded
        return self.vectors.covers(script, tokenize([passage[:_SAMPLE]]).words)
