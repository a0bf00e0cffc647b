"""The dynamic pointing decoder and its highway maxout scorers."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from qa_lightning.layers.maxout import SharedProjection, max_linear
from qa_lightning.layers.ops import at_least_float32, masked, rows_at


class HighwayMaxout(nn.Module):
    """Scores every token, given the decoder's state and the previous guess.

    W1 [U_t; r] is split in two: the U_t term is the same at every iteration, and the r term is the
    same at every token.

    What all of a row's tokens share is carried apart, in float32. A softmax ignores it, so in bf16
    its gradient would be rounding noise, which Adam follows until the tokens' differences drown.
    """

    def __init__(self, hidden: int, pool: int) -> None:
        super().__init__()
        self.pool = pool
        self.summary = nn.Linear(5 * hidden, hidden, bias=False)  # W^D
        self.first_token = nn.Linear(2 * hidden, pool * hidden, bias=False)
        self.first_summary = nn.Linear(hidden, pool * hidden)
        self.second = nn.Linear(hidden, pool * hidden)
        self.third = nn.Linear(2 * hidden, pool)

    def prepare(self, encoding: Tensor) -> SharedProjection:
        return SharedProjection(encoding, self.first_token.weight, self.pool)

    def _levelled(self, terms: Tensor) -> tuple[Tensor, Tensor]:
        """A row's terms as their maximum over the pool (B, l), and what is left (B, P, l)."""
        pooled = at_least_float32(terms).unflatten(1, (self.pool, -1))
        level = pooled.amax(1)
        return level, pooled - level[:, None]

    def forward(self, prepared: SharedProjection, state: Tensor, guess: Tensor) -> Tensor:
        summary = self.summary(torch.cat([state, guess], 1)).tanh()  # r
        first_level, shift = self._levelled(self.first_summary(summary))
        first = prepared.max_with(shift)  # m1 - first_level, (B, N, l)
        second_level, shift = self._levelled(self.second(first_level))
        second = max_linear(first, self.second.weight, shift)  # m2 - second_level
        by_token = functional.linear(torch.cat([first, second], 2), self.third.weight)
        by_row = self.third(torch.cat([first_level, second_level], 1))
        return (at_least_float32(by_token) + at_least_float32(by_row)[:, None]).max(2).values


class Guesses(NamedTuple):
    start: Tensor  # (B, H, N) scores, -inf at padding
    end: Tensor  # (B, H, N)
    active: Tensor  # (B, H); a row that has stopped repeats its last scores


class PointingDecoder(nn.Module):
    """Guesses a span `iterations` times, beginning from (first token, last token).

    With `original`, as in Xiong et al., the end scorer sees the new start, and a row stops once
    neither end moves. Otherwise both scorers see the previous guess, and no row stops.
    """

    def __init__(self, hidden: int, pool: int, iterations: int, original: bool) -> None:
        super().__init__()
        self.iterations, self.original = iterations, original
        self.cell = nn.LSTMCell(4 * hidden, hidden)
        self.start_scorer, self.end_scorer = (
            HighwayMaxout(hidden, pool),
            HighwayMaxout(hidden, pool),
        )

    def forward(self, encoding: Tensor, mask: Tensor) -> Guesses:
        def at(start: Tensor, end: Tensor) -> Tensor:
            return rows_at(encoding, torch.stack([start, end], 1)).flatten(1)  # (B, 4l)

        for_start, for_end = self.start_scorer.prepare(encoding), self.end_scorer.prepare(encoding)
        end = mask.sum(1) - 1
        start = torch.zeros_like(end)
        active = torch.ones_like(end, dtype=torch.bool)
        memory = None
        history: list[tuple[Tensor, Tensor, Tensor]] = []
        for _ in range(self.iterations):
            guess = at(start, end)
            memory = self.cell(guess, memory)
            start_scores = masked(self.start_scorer(for_start, memory[0], guess), mask)
            new_start = start_scores.argmax(1)
            if self.original:
                guess = at(new_start, end)
            end_scores = masked(self.end_scorer(for_end, memory[0], guess), mask)
            new_end = end_scores.argmax(1)
            if self.original and history:
                start_scores = torch.where(active[:, None], start_scores, history[-1][0])
                end_scores = torch.where(active[:, None], end_scores, history[-1][1])
            history.append((start_scores, end_scores, active))
            if self.original:
                active = active & ((new_start != start) | (new_end != end))
            start, end = new_start, new_end
        return Guesses(*(torch.stack(column, 1) for column in zip(*history, strict=True)))
