"""Multi-perspective matching, as matrix products.

cos(w∘p, w∘q) = p · (w²∘q / |w∘q|) / |w∘p|. All but the last divisor belongs to the question's
side, and that divisor is positive, so it can wait until after the maximum or the mean.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from qa_lightning.layers.ops import pool_max, rows_at

_TINY = 1e-12


def _inverse_norms(states: Tensor, squared_weights: Tensor) -> Tensor:
    """1 / |w∘v| for every state and perspective."""
    return ((states * states) @ squared_weights.T + _TINY).rsqrt()


class PerspectiveMatching(nn.Module):
    """(B, N, 2h) against (B, M, 2h) gives K features for each direction and strategy."""

    def __init__(self, hidden: int, perspectives: int, strategies: Sequence[str]) -> None:
        super().__init__()
        self.strategies = tuple(strategies)
        self.width = 2 * len(strategies) * perspectives
        self.weight = nn.Parameter(torch.empty(2, len(strategies), perspectives, hidden))
        nn.init.uniform_(self.weight, -0.2, 0.2)

    def forward(self, passage: Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        last = question_mask.sum(1, keepdim=True) - 1
        # Padding repeats the first word, which leaves every maximum as it is.
        question = torch.where(question_mask[..., None], question, question[:, :1])
        sides = zip(passage.chunk(2, 2), question.chunk(2, 2), (last, 0 * last), strict=True)
        features = [
            self._one_direction(weight * weight, p.contiguous(), q, question_mask, summary_at)
            for weight, (p, q, summary_at) in zip(self.weight, sides, strict=True)
        ]
        return torch.cat(features, 2)

    def _one_direction(
        self, squared: Tensor, passage: Tensor, question: Tensor, mask: Tensor, summary_at: Tensor
    ) -> Tensor:
        squared = squared.to(passage.dtype)  # (strategies, K, h)
        products = []
        for strategy, weights in zip(self.strategies, squared, strict=True):
            states = rows_at(question, summary_at) if strategy == "full" else question
            scale = _inverse_norms(states, weights)  # (B, M, K)
            if strategy == "max":
                keys = (scale[..., None] @ states[:, :, None] * weights).flatten(1, 2)
                pairs = (passage @ keys.transpose(1, 2)).unflatten(2, scale.shape[1:])
                products.append(pool_max(pairs)[0])  # (B, N, M, K) -> (B, N, K)
                continue
            if strategy == "mean":
                scale = scale * mask[..., None] / mask.sum(1)[:, None, None]
            keys = (scale.transpose(1, 2) @ states) * weights  # (B, K, h)
            products.append(passage @ keys.transpose(1, 2))
        return torch.cat(products, 2) * _inverse_norms(passage, squared.flatten(0, 1))
