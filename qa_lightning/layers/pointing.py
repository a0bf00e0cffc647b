"""The dynamic pointing decoder and its highway maxout scorers."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from qa_lightning.layers.maxout import SharedProjection, max_linear
from qa_lightning.layers.ops import at_least_float32, masked, rows_at
from qa_lightning.layers.streams import side_by_side


class HighwayMaxout(nn.Module):
    """Scores every token t, given the decoder's state and the previous guess.

    In the paper's terms, with each maximum taken over a pool of P linear maps:

        r     = tanh(W^D [state; guess])    the summary, one for the whole passage
        m1    = max(W1 [U_t; r] + b1)
        m2    = max(W2 m1 + b2)
        score = max(W3 [m1; m2] + b3)

    Two rearrangements leave these values as they are. W1 is split in two, so that its U_t term is
    computed once for all guesses, and its r term once for all tokens.

    And m1 and m2 are each kept as a level, which all of a passage's tokens share, plus each token's
    difference from it. The softmax over tokens ignores the level, so in bf16 the level's gradient
    would be rounding noise, which Adam follows until the differences are lost in it. Kept apart,
    the level's gradient is summed in float32.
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
        """W1's U_t term, which every guess uses."""
        return SharedProjection(encoding, self.first_token.weight, self.pool)

    def _split_level(self, terms: Tensor) -> tuple[Tensor, Tensor]:
        """Splits (B, P * l) into its maximum over the pool (B, l), and the rest (B, P, l)."""
        pooled = at_least_float32(terms).unflatten(1, (self.pool, -1))
        level = pooled.amax(1)
        return level, pooled - level[:, None]

    def forward(self, prepared: SharedProjection, state: Tensor, guess: Tensor) -> Tensor:
        summary = self.summary(torch.cat([state, guess], 1)).tanh()  # r
        first_level, shift = self._split_level(self.first_summary(summary))
        first = prepared.max_with(shift)  # m1 - first_level, (B, N, l)
        second_level, shift = self._split_level(self.second(first_level))
        second = max_linear(first, self.second.weight, shift)  # m2 - second_level
        by_token = functional.linear(torch.cat([first, second], 2), self.third.weight)
        by_row = self.third(torch.cat([first_level, second_level], 1))
        return (at_least_float32(by_token) + at_least_float32(by_row)[:, None]).max(2).values


class DistanceBias(nn.Module):
    """A learned score for how far a span's end lies after its start, zero at first.

    Each distance up to `FARTHEST` has its own. Longer spans share one, and so do reversed spans.
    """

    FARTHEST = 30

    def __init__(self) -> None:
        super().__init__()
        self.scores = nn.Parameter(torch.zeros(self.FARTHEST + 3))

    def forward(self, start: Tensor, end: Tensor) -> Tensor:
        index = (end - start).clamp(-1, self.FARTHEST + 1) + 1
        return self.scores.index_select(0, index.flatten()).view_as(index)


class Guesses(NamedTuple):
    start: Tensor  # (B, H, N) scores, -inf at padding
    end: Tensor  # (B, H, N)
    active: Tensor  # (B, H); a row that has stopped repeats its last scores


class PointingDecoder(nn.Module):
    """Guesses a span `iterations` times, beginning from (first token, last token).

    With `original`, as in Xiong et al., the end scorer sees the new start, and a row stops once
    neither end moves. Otherwise both scorers see the previous guess, and no row stops.

    `distance_bias` is in neither paper. From the second guess on, it adds to each token's score a
    `DistanceBias` between that token and the guess's other end.
    """

    def __init__(
        self, hidden: int, pool: int, iterations: int, original: bool, distance_bias: bool = False
    ) -> None:
        super().__init__()
        self.iterations, self.original = iterations, original
        self.cell = nn.LSTMCell(4 * hidden, hidden)
        self.start_scorer = HighwayMaxout(hidden, pool)
        self.end_scorer = HighwayMaxout(hidden, pool)
        self.biased = distance_bias and iterations > 1
        if self.biased:
            self.start_bias, self.end_bias = DistanceBias(), DistanceBias()

    def forward(self, encoding: Tensor, mask: Tensor) -> Guesses:
        def states_at(start: Tensor, end: Tensor) -> Tensor:
            return rows_at(encoding, torch.stack([start, end], 1)).flatten(1)  # (B, 4l)

        def scored(side: int, start: Tensor, end: Tensor, guess: Tensor, state: Tensor) -> Tensor:
            """The start's scores for side 0, and the end's for side 1."""
            scorer = self.end_scorer if side else self.start_scorer
            if side not in prepared:  # here, so that it is on the stream that uses it
                prepared[side] = scorer.prepare(encoding)
            scores = masked(scorer(prepared[side], state, guess), mask)
            if not (self.biased and history):
                return scores
            if side:
                return scores + self.end_bias(start[:, None], tokens)
            return scores + self.start_bias(tokens, end[:, None])

        prepared: dict[int, SharedProjection] = {}
        tokens = torch.arange(mask.shape[1], device=mask.device)
        end = mask.sum(1) - 1
        start = torch.zeros_like(end)
        active = torch.ones_like(end, dtype=torch.bool)
        memory = None
        history: list[tuple[Tensor, Tensor, Tensor]] = []
        for _ in range(self.iterations):
            guess = states_at(start, end)
            memory = self.cell(guess, memory)
            seen = (start, end, guess, memory[0])
            if self.original:
                start_scores = scored(0, *seen)
                new_start = start_scores.argmax(1)
                end_scores = scored(1, new_start, end, states_at(new_start, end), memory[0])
            else:
                start_scores, end_scores = side_by_side(
                    partial(scored, 0, *seen), partial(scored, 1, *seen), encoding
                )
                new_start = start_scores.argmax(1)
            new_end = end_scores.argmax(1)
            if self.original and history:
                start_scores = torch.where(active[:, None], start_scores, history[-1][0])
                end_scores = torch.where(active[:, None], end_scores, history[-1][1])
            history.append((start_scores, end_scores, active))
            if self.original:
                active = active & ((new_start != start) | (new_end != end))
            start, end = new_start, new_end
        return Guesses(*(torch.stack(column, 1) for column in zip(*history, strict=True)))
