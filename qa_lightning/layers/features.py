"""Cheap signals about each passage word, for `dcn_fast`."""

import torch
from torch import Tensor

from qa_lightning.data.batches import Batch
from qa_lightning.layers.embedding import look_up

WORD_FEATURES = 7


def word_features(batch: Batch) -> tuple[Tensor, Tensor]:
    """For the passage and the question, (B, T, 7).

    Whether the other text has the word as written, in any case, and by stem; the inverse of its
    count in its own text; whether it is capitalised, holds a digit, and is a year.
    """
    words = batch.words
    distinct = words.forms.shape[0]
    as_written = torch.arange(distinct, device=words.forms.device)
    forms = torch.cat([as_written[:, None], words.forms], 1)
    passage, question = (
        look_up(forms, t).permute(2, 0, 1) for t in (batch.passage, batch.question)
    )
    real = batch.passage_mask[:, :, None] & batch.question_mask[:, None]
    same = (passage.int()[..., None] == question.int()[:, :, None]) & real  # (3, B, N, M)

    def side(tokens: Tensor, mask: Tensor, matched: Tensor) -> Tensor:
        counts = torch.zeros(len(tokens), distinct, device=tokens.device)
        counts = counts.scatter_add_(1, tokens, mask.float()).gather(1, tokens)
        columns = [matched.permute(1, 2, 0), 1 / counts[..., None], look_up(words.shapes, tokens)]
        return torch.cat(columns, 2)

    return (
        side(batch.passage, batch.passage_mask, same.any(3)),
        side(batch.question, batch.question_mask, same.any(2)),
    )
