"""Collects one pass over dev, under every decoding rule at once."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from qa_lightning.data.encoded import Encoded
from qa_lightning.spans.decoding import RULES
from qa_lightning.spans.scores import Distributions, SpanScores


class AnswerSheet:
    """Token spans by question, (-1, -1) until answered."""

    def __init__(self, encoded: Encoded, rules: Sequence[str], max_tokens: int) -> None:
        self.encoded, self.max_tokens = encoded, max_tokens
        self.spans = {rule: np.full((len(encoded), 2), -1) for rule in rules}
        self.guesses: dict[int, list[list[int]]] = {}
        """By question, the highest start and end at each of the decoder's iterations."""
        self.losses = np.full(len(encoded), np.nan)

    def add(self, questions: np.ndarray, scores: SpanScores) -> None:
        found = Distributions.of(scores)
        for rule, spans in self.spans.items():
            spans[questions] = RULES[rule](found, self.max_tokens).cpu().numpy()
        guesses = torch.stack([scores.start.argmax(2), scores.end.argmax(2)], 2)
        self.guesses.update(zip(questions.tolist(), guesses.tolist(), strict=True))
        gold = torch.from_numpy(self.encoded.gold[questions])
        both: Tensor = torch.stack([found.start, found.end], 1).cpu()
        losses = -both.gather(2, gold.clamp_min(0)[..., None]).sum((1, 2))
        self.losses[questions] = torch.where(gold[:, 0] >= 0, losses, torch.nan).numpy()

    def merge(self, gather: Callable[[tuple], list[tuple]]) -> None:
        """Takes in the answers of other processes, which scored other questions."""
        for spans, guesses, losses in gather((self.spans, self.guesses, self.losses)):
            self.spans = {rule: np.maximum(self.spans[rule], spans[rule]) for rule in spans}
            self.guesses.update(guesses)
            self.losses = np.fmax(self.losses, losses)

    def texts(self, rule: str) -> list[str]:
        return self.encoded.texts(self.spans[rule])

    @property
    def loss(self) -> float:
        known = self.losses[~np.isnan(self.losses)]
        return float(known.mean()) if len(known) else np.nan
