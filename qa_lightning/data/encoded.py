"""Examples as token positions, and the way back to text."""

from collections.abc import Callable, Sequence

import numpy as np

from qa_lightning.data.examples import Example
from qa_lightning.data.tokenizer import Tokens, tokenize


class Encoded:
    """Every array has one entry per example. A passage is tokenized once for all its questions."""

    def __init__(
        self, examples: Sequence[Example], split: Callable[[Sequence[str]], Tokens] = tokenize
    ) -> None:
        self.examples = examples
        texts: dict[str, int] = {}
        passages = np.array([texts.setdefault(e.passage, len(texts)) for e in examples], int)
        questions = np.array([texts.setdefault(e.question, len(texts)) for e in examples], int)
        self.tokens = split(list(texts))
        bounds, lengths = self.tokens.bounds, np.diff(self.tokens.bounds)
        self.passage_first, self.passage_length = bounds[passages], lengths[passages]
        self.question_first, self.question_length = bounds[questions], lengths[questions]
        self.passage_tokens = int(self.passage_length.sum())
        self.readable = (self.passage_length > 0) & (self.question_length > 0)
        self.gold = self._gold_tokens(passages)
        """First and last token of the first located answer; -1 where there is none."""

    def __len__(self) -> int:
        return len(self.examples)

    def _gold_tokens(self, passages: np.ndarray) -> np.ndarray:
        spans = np.array([e.spans[0] if e.spans else (0, 0) for e in self.examples], int)
        spans = spans.reshape(-1, 2)
        # With the text's number in the high bits, offsets rise across all texts.
        lengths = np.diff(self.tokens.bounds)
        text = np.repeat(np.arange(len(lengths)) << 32, lengths)
        spans += passages[:, None] << 32
        first = np.searchsorted(text + self.tokens.offsets[:, 1], spans[:, 0], side="right")
        last = np.searchsorted(text + self.tokens.offsets[:, 0], spans[:, 1], side="left") - 1
        gold = np.stack([first, last], 1) - self.passage_first[:, None]
        return np.where(((first <= last) & self.readable)[:, None], gold, -1)

    def characters(self, questions: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """Character ranges of inclusive token spans; (0, 0) for an absent or reversed one."""
        ranges = np.zeros_like(spans)
        real = (spans[:, 0] >= 0) & (spans[:, 0] <= spans[:, 1])
        tokens = spans[real] + self.passage_first[questions[real], None]
        ranges[real] = self.tokens.offsets[tokens, [0, 1]]
        return ranges

    def texts(self, spans: np.ndarray) -> list[str]:
        """The answers that one token span per example stands for."""
        ranges = self.characters(np.arange(len(self)), spans).tolist()
        return [e.passage[a:b] for e, (a, b) in zip(self.examples, ranges, strict=True)]
