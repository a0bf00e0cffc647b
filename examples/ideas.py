"""A loss, a decoding rule and a callback from outside the package."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from qa_lightning.data.batches import Batch
from qa_lightning.spans.losses import cross_entropy
from qa_lightning.spans.scores import Distributions, SpanScores


@dataclass
class FocalLoss:
    """Weighs down the questions that the model already gets right."""

    gamma: float = 2.0

    def __call__(self, scores: SpanScores, batch: Batch) -> Tensor:
        entropy = cross_entropy(scores, batch)  # (rows, guesses)
        return ((1 - (-entropy).exp()) ** self.gamma * entropy).mean()


def one_word(found: Distributions, max_tokens: int) -> np.ndarray:
    """Answers with the word that is likeliest to be both the start and the end."""
    best = (found.start + found.end).argmax(1)
    return np.stack([best, best], 1)


class WeightNorm(Callback):
    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, *_: Any) -> None:
        module.log("weights/norm", torch.nn.utils.get_total_norm(module.parameters()))
