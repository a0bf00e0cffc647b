"""The official scores as a torchmetrics metric."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from qa_lightning.spans.official import score_answer


class SquadMetric(Metric):
    """EM and F1 in percent. Questions are told apart by position, never by id.

    One with no reference is left out. torchmetrics' own `SQuAD` crashes on those, merges repeated
    ids, and departs from v1.1 where both sides normalise to nothing.
    """

    higher_is_better = True
    full_state_update = False
    scores: list[Tensor]

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.add_state("scores", default=[], dist_reduce_fx="cat")

    def update(
        self, predictions: Sequence[str | None], references: Sequence[Sequence[str]]
    ) -> None:
        pairs = zip(predictions, references, strict=True)
        scores = [score_answer(text, targets) for text, targets in pairs if targets]
        self.scores.append(
            torch.tensor(scores, dtype=torch.float64, device=self.device).view(-1, 2)
        )

    def compute(self) -> dict[str, Tensor]:
        em, f1 = dim_zero_cat(self.scores).mean(0)
        return {"em": em, "f1": f1}
