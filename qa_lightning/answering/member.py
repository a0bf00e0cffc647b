"""One model of a `Reader`, ready on its device."""

from functools import cached_property

import numpy as np
import torch

from qa_lightning import hardware
from qa_lightning.data.batches import Source
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.lexicon import describe_words
from qa_lightning.data.scripts import LATIN
from qa_lightning.data.seen import Seen
from qa_lightning.data.tokenizer import tokenize
from qa_lightning.models.history import presumed_seen
from qa_lightning.models.predictions import read
from qa_lightning.models.stored import StoredModel
from qa_lightning.spans.scores import Distributions

_SAMPLE = 20_000  # characters of a passage whose words are looked up, to judge its script


class Member:
    def __init__(self, stored: StoredModel, device: str, precision: str) -> None:
        self.stored, self.model, self.vectors = stored, stored.model().to(device), stored.vectors()
        if precision == "auto":  # as in the run's own validation, if this machine does that well
            same = stored.precision == hardware.best_precision(device)
            precision = stored.precision if same else "32-true"
        self.bf16 = precision == "bf16-mixed"

    @cached_property
    def seen(self) -> Seen | None:
        return self.stored.seen or presumed_seen(self.stored)

    def source(self, encoded: Encoded) -> Source:
        words = describe_words(encoded.tokens.words, self.vectors, self.model.tuned_words)
        return Source(encoded, words, self.model.windowing)

    @torch.inference_mode()
    def distributions(self, source: Source, questions: np.ndarray) -> Distributions:
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.bf16):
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
