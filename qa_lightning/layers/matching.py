"""Multi-perspective matching, as matrix products.

cos(w∘p, w∘q) = p · (w²∘q / |w∘q|) / |w∘p|. All but the last divisor belongs to the question's
side, and that divisor is positive, so it can wait until after the maximum or the mean.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from qa_lightning.layers.ops import rows_at
from qa_lightning.layers.pooling import pool_max, scores_gradient

_TINY = 1e-12


def _inverse_norms(states: Tensor, squared_weights: Tensor) -> Tensor:
    """1 / |w∘v| for every state and perspective."""
    return ((states * states) @ squared_weights.T + _TINY).rsqrt()


class _BestProduct(torch.autograd.Function):
    """max over M of (B, N, h) · (B, M, K, h). Autograd's own gradient comes out transposed."""

    @staticmethod
    def forward(ctx: Any, passage: Tensor, keys: Tensor) -> Tensor:
        pairs = passage @ keys.flatten(1, 2).transpose(1, 2)
        best, winners = pool_max(pairs.unflatten(2, keys.shape[1:3]))
        ctx.save_for_backward(passage, keys, winners)
        return best

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        passage, keys, winners = ctx.saved_tensors
        dense = scores_gradient([(winners, gradient)], keys.shape[1])
        by_keys = dense.transpose(1, 2) @ passage.to(dense.dtype)
        return dense @ keys.flatten(1, 2).to(dense.dtype), by_keys.view_as(keys)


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
                keys = scale[..., None] @ states[:, :, None] * weights  # (B, M, K, h)
                products.append(_BestProduct.apply(passage, keys))
                continue
            if strategy == "mean":
                scale = scale * mask[..., None] / mask.sum(1)[:, None, None]
            keys = (scale.transpose(1, 2) @ states) * weights  # (B, K, h)
            products.append(passage @ keys.transpose(1, 2))
        return torch.cat(products, 2) * _inverse_norms(passage, squared.flatten(0, 1))
