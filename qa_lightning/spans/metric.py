"""The official scores as a torchmetrics metric."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from qa_lightning.data.examples import Example
from qa_lightning.spans.official import score_answers


class SquadMetric(Metric):
    """EM and F1 in percent. Questions are told apart by position, never by id.

    One that is not labelled is left out. torchmetrics' own `SQuAD` crashes on those, merges
    repeated ids, and departs from v1.1 where both sides normalise to nothing.
    """

    higher_is_better = True
    full_state_update = False
    sums: Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        em_f1_and_count = torch.zeros(3, dtype=torch.float64)
        self.add_state("sums", em_f1_and_count, dist_reduce_fx="sum")

    def update(
        self, predictions: Sequence[str | None], examples: Sequence[Example], v2: bool = False
    ) -> None:
        """`v2` takes SQuAD 2.0's rules, which a set with unanswerable questions needs."""
        scores = score_answers(predictions, examples, v2=v2)
        scores = scores[~np.isnan(scores[:, 0])]
        self.sums += torch.from_numpy(np.append(scores.sum(0), len(scores))).to(self.sums)

    def compute(self) -> dict[str, Tensor]:
        em, f1, count = self.sums
        return {"em": em / count, "f1": f1 / count}
