"""Which of a model's own units, such as characters or word pieces, overlap which tokens.

Spans are always counted in the package's tokens, so that decoding, ensembles and distillation work
across models, whatever each one's tokenizer. A token takes the highest score among its units.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qa_lightning.data.batches import BatchOf

UNCOVERED = -30.0  # the score of a token that no unit overlaps
_INSIDE = 1.0  # taken from a token that starts or ends within a unit, so that edges win ties


def overlaps(
    offsets: Sequence[np.ndarray], units: int, batch: BatchOf, rows: Sequence[int] | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each overlap: the unit among (sequences x `units`), the token among (B x N), and what
    the token's start and end lose from the unit's scores. `layers.units` describes the arguments.
    """
    length, sources, targets, inside = batch.passage.shape[1], [], [], []
    for sequence, ranges in enumerate(offsets):
        row = sequence if rows is None else rows[sequence]
        tokens, (begin, end) = batch.texts[row].offsets, ranges.T
        first: Any = np.searchsorted(tokens[:, 1], begin, "right")
        counts = (np.searchsorted(tokens[:, 0], end, "left") - first).clip(0) * (end > begin)
        unit = np.repeat(np.arange(len(ranges)), counts)
        nth = np.arange(len(unit)) - (counts.cumsum() - counts)[unit]
        sources.append(sequence * units + unit)
        targets.append(row * length + first[unit] + nth)
        inside.append(np.stack([nth > 0, nth < counts[unit] - 1], 1))
    penalty = _INSIDE * np.concatenate(inside).astype(np.float32)
    return np.concatenate(sources), np.concatenate(targets), penalty
