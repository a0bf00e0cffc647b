"""How long a run is, and when it scores dev."""

import math
from dataclasses import dataclass

from qa_lightning.config.settings import TrainerSettings


@dataclass(frozen=True)
class Schedule:
    """Counted in optimizer steps, each of which takes `accumulate` batches."""

    accumulate: int
    steps_per_epoch: int
    steps: int
    check_every: int | None
    """None where the user's Trainer arguments say when to score dev."""

    @classmethod
    def of(cls, options: TrainerSettings, full_epoch: int) -> "Schedule":
        """`full_epoch` is the number of steps that covers all the training data."""
        extra, steps_per_epoch = options.extra, full_epoch
        accumulate = extra.get("accumulate_grad_batches", 1)
        if limit := extra.get("overfit_batches") or extra.get("limit_train_batches"):
            batches = limit if isinstance(limit, int) else int(limit * full_epoch * accumulate)
            steps_per_epoch = min(full_epoch, max(1, math.ceil(batches / accumulate)))
        steps = min(steps_per_epoch * options.max_epochs, options.max_steps or math.inf)
        own_checks = {"val_check_interval", "check_val_every_n_epoch"} & set(extra)
        check_every = math.ceil(steps_per_epoch / options.checks_per_epoch)
        return cls(accumulate, steps_per_epoch, int(steps), None if own_checks else check_every)

    def ends_with_check(self, step: int) -> bool:
        """Whether a pass over dev is known to follow this step."""
        return step == self.steps or bool(self.check_every and step % self.check_every == 0)
