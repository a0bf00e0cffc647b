"""Attention in both directions between the passage and the question."""

import torch
from torch import Tensor

from qa_lightning.layers.ops import attend


def coattend(
    passage: Tensor, question: Tensor, passage_mask: Tensor, question_mask: Tensor
) -> Tensor:
    """The coattention context C^D: (B, N, l) and (B, M, l) give (B, N, 2l)."""
    affinity = passage @ question.transpose(1, 2)  # L, (B, N, M)
    # A^Q sums to one over the passage, and A^D over the question.
    summaries = attend(affinity.transpose(1, 2), passage, passage_mask)  # C^Q, (B, M, l)
    return attend(affinity, torch.cat([question, summaries], 2), question_mask)
