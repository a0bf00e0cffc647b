"""The LightningModule that trains and validates any `SpanModel`."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint as recomputing
from torchmetrics import MeanMetric, Metric

from qa_lightning.data.batches import Batch
from qa_lightning.data.order import Questions
from qa_lightning.errors import UserError, choose
from qa_lightning.formats import CHECKPOINT_FORMAT
from qa_lightning.layers import kernels
from qa_lightning.models.base import SpanModel, logging_to
from qa_lightning.models.cuda_graphs import CudaGraphs
from qa_lightning.models.loss_window import LossWindow
from qa_lightning.models.optimizers import Optimization
from qa_lightning.models.predictions import predict, span_texts
from qa_lightning.spans.losses import LOSSES, Last, Loss, distillation_loss, length_loss
from qa_lightning.spans.metric import SquadMetric


class SpanModule(LightningModule):
    """Works under any `Trainer`, with a `SquadDataModule`.

    loss: a `spans.losses.Loss`, or the name of a built-in one.
    metrics: by name, metrics whose `update` takes the answers and each one's list of references.
    teacher_weight: distillation's share of the loss, where the data has a teacher.
    job_tokens: the passage tokens that this process will train on, which decide whether compiling
        kernels pays; by default, a guess from the first batch.
    cuda_graphs: on one GPU, replay each step, with Triton's kernels in it; `models.cuda_graphs`
        says when that is safe.
    """

    def __init__(
        self,
        model: SpanModel,
        loss: Loss | str = "cumulative",
        optimization: Optimization | None = None,
        metrics: Mapping[str, Metric] | None = None,
        *,
        seed: int = 0,
        teacher_weight: float = 0.75,
        job_tokens: float | None = None,
        cuda_graphs: bool = False,
    ) -> None:
        super().__init__()
        refuse_lightning_hooks(type(model))
        self.model, self.seed = model, seed
        self.loss = choose("loss", loss, LOSSES)() if isinstance(loss, str) else loss
        self.optimization = optimization or Optimization()
        self.teacher_weight, self.job_tokens = teacher_weight, job_tokens
        self.official, self.dev_loss = SquadMetric(), MeanMetric(nan_strategy="disable")
        self.metrics = nn.ModuleDict(metrics)
        self.window, self.cuda_graphs = LossWindow(), cuda_graphs
        self._graphs: CudaGraphs | None = None
        self._rate, self._batch_size = 0.0, 1

    def forward(self, batch: Batch) -> Any:
        return self.model(batch)

    def log(self, name: str, value: Any, *arguments: Any, **options: Any) -> None:
        """Lightning can't tell the size of our batches, by which it weighs an epoch's mean."""
        options["batch_size"] = options.get("batch_size") or self._batch_size
        super().log(name, value, *arguments, **options)

    def on_train_start(self) -> None:
        if self.cuda_graphs and self.device.type == "cuda" and self.trainer.world_size == 1:
            self._graphs = CudaGraphs(self._summed_losses, list(self.parameters()))

    def on_train_end(self) -> None:
        self._graphs = None  # they point to the weights, which Lightning is about to move

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self._batch_size = len(batch.ids)
        # Randomness depends on the step alone, so a resumed run repeats an unbroken one.
        turn = batch_idx % self.trainer.accumulate_grad_batches
        entropy = [self.seed, self.global_step, self.global_rank, turn]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        if self.job_tokens is None:
            self.job_tokens = batch.passage.numel() * self._steps
        self._rate = self.trainer.optimizers[0].param_groups[0]["lr"]

    @cached_property
    def _steps(self) -> int:
        return int(self.trainer.estimated_stepping_batches)

    def _summed_losses(self, batch: Batch) -> Tensor:
        with kernels.for_job(self.job_tokens or 0, on_gpu=self.cuda_graphs):
            scores = self.model(batch)
        objective = self.loss(scores, batch)
        if batch.teacher is not None:
            objective = objective.lerp(distillation_loss(scores, batch), self.teacher_weight)
        if scores.log_length is not None:
            objective = objective + length_loss(scores.log_length, batch.gold)
        if scores.penalty is not None:
            objective = objective + scores.penalty
        with torch.no_grad():
            entropy = Last()(scores, batch)
        return torch.stack([objective, entropy]) * len(batch.ids)

    def losses(self, batch: Batch) -> Tensor:
        """What is minimised, and the last guess's cross-entropy, which compares across losses.

        The rare batch of very long passages would set the run's peak memory, so it goes in parts.
        All but the last keep no activations, and are computed again for their gradients.
        """
        *earlier, last = batch.parts(self.model.tokens_per_pass)
        if self._graphs and not earlier:
            return self._graphs(batch) / len(batch.ids)
        parts = [recomputing(self._summed_losses, part, use_reentrant=False) for part in earlier]
        return sum(parts, self._summed_losses(last)) / len(batch.ids)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        with logging_to(self.log):
            losses = self.losses(batch)
        self.window.add(losses.detach(), batch.ids, self.global_step)
        return losses[0]

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        trainer, every = self.trainer, getattr(self.trainer, "log_every_n_steps", 0)
        stepped = (batch_idx + 1) % trainer.accumulate_grad_batches == 0
        if stepped and ((every and self.global_step % every == 0) or trainer.should_stop):
            objective, entropy = self.window.take_means()
            values = {"train/objective": objective, "train/loss": entropy, "train/lr": self._rate}
            self.log_dict(values)

    def on_validation_start(self) -> None:
        self.window.check()

    def validation_step(self, batch: Questions, batch_idx: int) -> Any:
        """Returns `Predictions`, which callbacks receive."""
        encoded, self._batch_size = batch.source.encoded, max(1, len(batch.indices))
        with logging_to(self.log):
            predictions = predict(self.model, batch.source, batch.indices, batch.v2)
        examples = [encoded.examples[index] for index in batch.indices]
        texts = span_texts(encoded, batch.indices, predictions.spans[self.model.decode])
        self.official.update(texts, examples, batch.v2)
        self.dev_loss.update(torch.from_numpy(predictions.losses).to(self.device))
        labelled = [
            (t, list(e.references) or [""])
            for t, e in zip(texts, examples, strict=True)
            if e.labelled
        ]
        for metric in self._own_metrics.values() if labelled else ():
            metric.update(*map(list, zip(*labelled, strict=True)))
        return predictions

    @property
    def _own_metrics(self) -> dict[str, Any]:
        return dict(self.metrics.items())

    def on_validation_epoch_end(self) -> None:
        values = {**self.official.compute(), "loss": self.dev_loss.compute()}
        for name, metric in self._own_metrics.items():
            result = metric.compute()
            parts = result if isinstance(result, Mapping) else {"": result}
            values |= {f"{name}/{key}".rstrip("/"): value for key, value in parts.items()}
        self.log_dict({f"dev/{name}": value for name, value in values.items()})
        for metric in (self.official, self.dev_loss, *self._own_metrics.values()):
            metric.reset()

    def configure_optimizers(self) -> Any:
        self.__dict__.pop("_steps", None)  # another Trainer may have fitted it before
        optimizer, steps = self.optimization.optimizer(self), self._steps
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: self.optimization.rate_factor(step, steps)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: Any = None, gradient_clip_algorithm: Any = None
    ) -> None:
        """The Trainer's limit wins. Its own clipping refuses fused optimizers under autocast."""
        limit = self.optimization.clip if gradient_clip_val is None else gradient_clip_val
        by_value = gradient_clip_algorithm == "value"
        clip: Any = nn.utils.clip_grad_value_ if by_value else nn.utils.clip_grad_norm_
        if limit:
            clip(
                [p for group in optimizer.param_groups for p in group["params"]],
                limit,
                foreach=True,
            )

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.window.check()
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise UserError(f"The weights are not finite at step {self.global_step}.")
        kind, calibration = type(self.model), self.model.calibration
        checkpoint["qa_lightning"] = {
            "format": CHECKPOINT_FORMAT,
            "class": f"{kind.__module__}.{kind.__qualname__}",
            "arguments": self.model.arguments,
            "calibration": asdict(calibration) if calibration else None,
            "precision": self.trainer.precision,
            "recent_losses": self.window.checked,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.window.checked = list(checkpoint["qa_lightning"]["recent_losses"])


def refuse_lightning_hooks(kind: type[SpanModel]) -> None:
    """Nothing would call them, and the run would look as if it had used them."""
    for name in dir(LightningModule):
        is_hook = name.startswith(("on_", "configure_")) or name.endswith("_step")
        if is_hook and hasattr(kind, name):
            raise UserError(
                f"{kind.__name__} defines {name}, but a SpanModel is only the network: put that in "
                "a callback, a loss or an optimizer (see docs/extending.md)."
            )
