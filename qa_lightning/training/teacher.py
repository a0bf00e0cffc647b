"""A teacher's probabilities for the training questions, computed once and cached."""

from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save

from qa_lightning.answering.reader import Opinions, Reader
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import Example
from qa_lightning.models.predictions import NO_SPAN
from qa_lightning.spans.decoding import best_span
from qa_lightning.status import StatusLine
from qa_lightning.storage import cached, digest

_CHUNK = 2000  # questions to a cache file, so that a stopped run keeps most of the teacher's work


class Teacher:
    """Called with the training set. The reader is loaded only if some of its work is not cached."""

    def __init__(self, reader: str, fingerprint: str, trust: bool, device: str) -> None:
        self._load = lambda: Reader.load(reader, device=device, trust=trust)
        self._fingerprint = fingerprint
        self._reader: Reader | None = None

    def __call__(self, train: Encoded) -> tuple[list[np.ndarray], np.ndarray]:
        probabilities, spans, line = [], [], StatusLine()
        for first in range(0, len(train), _CHUNK):
            examples, lengths = (
                train.examples[first : first + _CHUNK],
                train.passage_length[first : first + _CHUNK],
            )
            texts = [(example.question, example.passage) for example in examples]
            key = digest(self._fingerprint, texts, lengths.tolist())

            def build(examples: Any = examples, done: int = first) -> bytes:
                line.show("the teacher reads the training set", done / len(train), None)
                return save(self._read(examples))

            arrays = cached(f"teacher-{key[:24]}.safetensors", build, load_file)
            probabilities += np.split(arrays["probabilities"], lengths.cumsum()[:-1], 1)
            spans.append(arrays["spans"])
        line.close()
        self._reader = None
        return probabilities, np.concatenate(spans)

    def _read(self, examples: list[Example]) -> dict[str, np.ndarray]:
        reader = self._reader = self._reader or self._load()
        encoded = Encoded(examples)
        ends = encoded.passage_length.cumsum()
        probabilities = np.zeros((2, ends[-1]), np.float16)
        spans = np.full((len(examples), 2), NO_SPAN)

        def keep(questions: np.ndarray, opinions: Opinions) -> None:
            ((member, found),) = opinions.items()
            both = torch.stack([found.start, found.end], 1).exp()
            if member.model.declines and found.presence is not None:
                # The rest goes to "no answer", but never all, or nothing would be left to scale up.
                both = both * found.presence.sigmoid().clamp_min(0.01)[:, :, None]
            spans[questions] = best_span(found, reader.max_answer_tokens).cpu().numpy()
            for question, own in zip(questions, both.cpu().numpy(), strict=True):
                length = encoded.passage_length[question]
                probabilities[:, ends[question] - length : ends[question]] = own[:, :length]

        reader.each_group(encoded, keep)
        return {"probabilities": probabilities, "spans": spans}
