"""From scores of a model's own units, such as characters or word pieces, to scores of tokens."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from qa_lightning.data.batches import Batch
from qa_lightning.data.units import UNCOVERED, overlaps


def token_scores(
    scores: Tensor, offsets: Sequence[np.ndarray], batch: Batch, rows: Sequence[int] | None = None
) -> tuple[Tensor, Tensor]:
    """Start and end scores (B, N). Each token takes the highest among the units that overlap it.

    scores: (sequences, units, 2), for the start and the end.
    offsets: for each sequence, (units, 2): where each unit begins and ends in its row's
        `batch.texts[row].passage`. A unit with an empty range, such as a question's, is left out.
    rows: each sequence's row of the batch, if a row was cut into several sequences.
    """
    count, length = batch.passage.shape
    source, target, penalty = (
        torch.from_numpy(part).to(scores.device)
        for part in overlaps(offsets, scores.shape[1], batch, rows)
    )
    values = scores.flatten(0, 1).index_select(0, source).float() - penalty
    best = values.new_full((count * length, 2), UNCOVERED).scatter_reduce(
        0, target[:, None].expand_as(values), values, "amax", include_self=False
    )
    start, end = best.view(count, length, 2).unbind(2)
    return start, end
