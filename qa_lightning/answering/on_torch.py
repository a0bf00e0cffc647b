"""A member that runs on torch."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from qa_lightning import hardware
from qa_lightning.answering.member import Member
from qa_lightning.data.batches import Source
from qa_lightning.models.stored import StoredModel
from qa_lightning.spans.scores import Distributions
from qa_lightning.threads import each_in_parallel


class TorchMember(Member):
    def __init__(self, stored: StoredModel, device: str, precision: str) -> None:
        self._device = hardware.best_device(device, strict=False)
        super().__init__(stored, stored.model().to(self._device))
        if precision == "auto":  # as in the run's own validation, if this machine does that well
            same = stored.precision == hardware.best_precision(self._device)
            precision = stored.precision if same else "32-true"
        self.bf16 = precision == "bf16-mixed"

    def each[T](
        self, work: Callable[[T], None], batches: Sequence[T], tokens: Sequence[int]
    ) -> None:
        if self._device == "cpu":
            return each_in_parallel(work, batches, tokens)
        with hardware.true_float32():
            for batch in batches:
                work(batch)

    @torch.inference_mode()
    def distributions(self, source: Source, questions: np.ndarray) -> Distributions:
        with torch.autocast(self._device, torch.bfloat16, enabled=self.bf16):
            return super().distributions(source, questions)
