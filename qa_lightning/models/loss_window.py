"""The training losses since they were last logged."""

import torch
from torch import Tensor

from qa_lightning.errors import UserError


class LossWindow:
    """Reading a loss back would stall a GPU, so there they are checked only when needed."""

    def __init__(self) -> None:
        self.checked: list[Tensor] = []
        self._unchecked: list[tuple[Tensor, tuple[str, ...], int]] = []

    def add(self, losses: Tensor, ids: tuple[str, ...], step: int) -> None:
        self._unchecked.append((losses, ids, step))
        if losses.device.type == "cpu":
            self.check()

    def check(self) -> None:
        """Stops the run if a loss was not finite, which Lightning would not."""
        unchecked, self._unchecked = self._unchecked, []
        if not unchecked:
            return
        values = torch.stack([losses for losses, _, _ in unchecked]).cpu()
        for losses, (_, ids, step) in zip(values, unchecked, strict=True):
            if not losses.isfinite().all():
                raise UserError(
                    f"The loss is not finite, so training stopped at step {step}; "
                    f"a lower optim.lr may help. The batch's questions: {', '.join(ids)}."
                )
        self.checked += values

    def take_means(self) -> list[float]:
        self.check()
        losses, self.checked = self.checked, []
        return torch.stack(losses).mean(0).tolist()
