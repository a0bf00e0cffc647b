"""From scores of a model's own units, such as characters or word pieces, to scores of tokens.

Spans are always counted in the package's tokens, so that decoding, ensembles and distillation work
across models, whatever each one's tokenizer.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from qa_lightning.data.batches import Batch

_UNCOVERED = -30.0  # the score of a token that no unit overlaps
_INSIDE = 1.0  # taken from a token that starts or ends within a unit, so that edges win ties


def token_scores(
    scores: Tensor, offsets: Sequence[np.ndarray], batch: Batch, rows: Sequence[int] | None = None
) -> tuple[Tensor, Tensor]:
    """Start and end scores (B, N). Each token takes the highest among the units that overlap it.

    scores: (sequences, units, 2), for the start and the end.
    offsets: for each sequence, (units, 2): where each unit begins and ends in its row's
        `batch.texts[row].passage`. A unit with an empty range, such as a question's, is left out.
    rows: each sequence's row of the batch, if a row was cut into several sequences.
    """
    (count, length), sources, targets, inside = batch.passage.shape, [], [], []
    for sequence, ranges in enumerate(offsets):
        row = sequence if rows is None else rows[sequence]
        tokens, (begin, end) = batch.texts[row].offsets, ranges.T
        first: Any = np.searchsorted(tokens[:, 1], begin, "right")
        overlaps = (np.searchsorted(tokens[:, 0], end, "left") - first).clip(0) * (end > begin)
        unit = np.repeat(np.arange(len(ranges)), overlaps)
        nth = np.arange(len(unit)) - (overlaps.cumsum() - overlaps)[unit]
        sources.append(sequence * scores.shape[1] + unit)
        targets.append(row * length + first[unit] + nth)
        inside.append(np.stack([nth > 0, nth < overlaps[unit] - 1], 1))
    source, target, penalty = (
        torch.from_numpy(np.concatenate(part)).to(scores.device)
        for part in (sources, targets, inside)
    )
    values = scores.flatten(0, 1).index_select(0, source).float() - _INSIDE * penalty
    best = values.new_full((count * length, 2), _UNCOVERED).scatter_reduce(
        0, target[:, None].expand_as(values), values, "amax", include_self=False
    )
    start, end = best.view(count, length, 2).unbind(2)
    return start, end
