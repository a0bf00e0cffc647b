"""A teacher's probabilities for the training questions, computed once and cached."""

from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from qa_lightning.answering.reader import Opinions, Reader
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import Example
from qa_lightning.data.sentences import sentence_around
from qa_lightning.models.predictions import NO_SPAN
from qa_lightning.spans.decoding import best_span
from qa_lightning.status import StatusLine
from qa_lightning.storage import cached, digest

_CHUNK = 2000  # questions to a cache file, so that a stopped run keeps most of the teacher's work


class Teacher:
    """Called with the training set. The reader is loaded only if some of its work is not cached.

    With `sentences`, it reads only the sentence that holds each labelled answer, which takes about
    a third of the time. The labels then say which sentence, if any, and the teacher which words.
    """

    def __init__(
        self, reader: str, fingerprint: str, trust: bool, device: str, sentences: bool = False
    ) -> None:
        self._load = lambda: Reader.load(reader, device=device, trust=trust)
        self._fingerprint, self._sentences = fingerprint, sentences
        self._reader: Reader | None = None

    def __call__(self, train: Encoded) -> tuple[list[np.ndarray], np.ndarray]:
        probabilities, spans, line = [], [], StatusLine()
        for first in range(0, len(train), _CHUNK):
            examples, lengths = (
                train.examples[first : first + _CHUNK],
                train.passage_length[first : first + _CHUNK],
            )
            texts = [(example.question, example.passage) for example in examples]
            labels = [(e.spans[:1], e.unanswerable) for e in examples if self._sentences]
            key = digest(self._fingerprint, texts, lengths.tolist(), labels)

            def build(examples: Any = examples, done: int = first) -> bytes:
                line.show("the teacher reads the training set", done / len(train), None)
                return save(self._read(examples))

            arrays = cached(f"teacher-{key[:24]}.safetensors", build, load_file)
            probabilities += np.split(arrays["probabilities"], lengths.cumsum()[:-1], 1)
            spans.append(arrays["spans"])
        line.close()
        self._reader = None
        return probabilities, np.concatenate(spans)

    def _part(self, example: Example) -> tuple[int, int]:
        """The characters of its passage that the teacher reads."""
        if not (self._sentences and example.labelled):
            return 0, len(example.passage)
        return sentence_around(example.passage, *example.spans[0]) if example.spans else (0, 0)

    def _read(self, examples: list[Example]) -> dict[str, np.ndarray]:
        reader = self._reader = self._reader or self._load()
        parts = list(map(self._part, examples))
        whole = Encoded(examples)
        shown = Encoded(
            [
                Example(example.id, example.question, example.passage[begin:end])
                for example, (begin, end) in zip(examples, parts, strict=True)
            ]
        )
        bounds = np.append(0, whole.passage_length.cumsum())
        probabilities = np.zeros((2, bounds[-1]), np.float16)
        spans = np.full((len(examples), 2), NO_SPAN)

        def keep(questions: np.ndarray, opinions: Opinions) -> None:
            ((member, found),) = opinions.items()
            assert found.presence is not None
            # The rest goes to "no answer", but never all, or nothing would be left to scale up.
            present = np.exp(-np.logaddexp(0, -found.presence)).clip(0.01)
            best = best_span(found, reader.max_answer_tokens)
            for row, question in enumerate(questions):
                own = np.exp([found.start[row], found.end[row]])[
                    :, : shown.passage_length[question]
                ]
                if member.model.declines and not (self._sentences and examples[question].labelled):
                    own *= present[row, :, None]
                first, length = whole.passage_first[question], whole.passage_length[question]
                begins = whole.tokens.offsets[first : first + length, 0]
                skipped = np.searchsorted(begins, parts[question][0])
                place = probabilities[:, bounds[question] + skipped : bounds[question + 1]]
                place[:, : own.shape[1]] = own[:, : place.shape[1]]
                spans[question] = best[row] + skipped

        reader.each_group(shown, keep)
        return {"probabilities": probabilities, "spans": spans}
