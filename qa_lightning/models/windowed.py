"""Scores whole passages of any length with a model that sees one window at a time."""

import numpy as np
import torch
from lightning import LightningModule

from qa_lightning.data import windows
from qa_lightning.data.batches import SCORING_TOKENS, Source, in_slices
from qa_lightning.layers import kernels
from qa_lightning.spans.scores import SpanScores


def read(model: LightningModule, source: Source, questions: np.ndarray) -> SpanScores:
    """Scores one of `scoring_groups`. Validation, `evaluate`, `predict` and `Reader` all do so."""
    with kernels.for_job(source.encoded.passage_tokens):
        if source.encoded.passage_length[questions[0]] > windows.READ_WHOLE:
            return _in_windows(model, source, int(questions[0]))
        return model(source.batch(windows.whole(source.encoded, questions)).to(model.device))


def _in_windows(model: LightningModule, source: Source, question: int) -> SpanScores:
    """Each token keeps its raw score from a window in which it has context on both sides.

    One softmax over the whole passage then makes the probabilities compare.
    """
    length = int(source.encoded.passage_length[question])
    joined, log_length, best = None, None, -torch.inf
    rows = windows.sliding(source.encoded, question)
    for part in in_slices(rows, SCORING_TOKENS // windows.WINDOW):
        scores: SpanScores = model(source.batch(part).to(model.device))
        both = torch.stack([scores.start, scores.end], 1)  # (windows, 2, H, N)
        if joined is None:
            joined = both.new_empty(*both.shape[1:3], length)
        for window, (_, first, size) in zip(both, part.tolist(), strict=True):
            skip = windows.MARGIN if first else 0
            joined[..., first + skip : first + size] = window[..., skip:size]
        if scores.log_length is not None:
            peak, row = both[:, :, -1].amax(2).sum(1).max(0)
            if peak > best:
                best, log_length = float(peak), scores.log_length[row][None]
    assert joined is not None
    return SpanScores(joined[None, 0], joined[None, 1], log_length=log_length)
