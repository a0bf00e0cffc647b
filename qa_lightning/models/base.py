"""The LightningModule that every reader extends."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
import torch
from lightning import LightningModule
from pydantic import Field
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint as recomputing

from qa_lightning.data.batches import Batch
from qa_lightning.errors import UserError
from qa_lightning.layers import kernels
from qa_lightning.layers.embedding import WordEmbedding, spread
from qa_lightning.layers.ops import at_least_float32, attend, masked
from qa_lightning.models.answer_sheet import AnswerSheet
from qa_lightning.models.optimizers import Optimization
from qa_lightning.models.windowed import read
from qa_lightning.spans.decoding import RULES
from qa_lightning.spans.losses import length_loss, span_loss
from qa_lightning.spans.metric import SquadMetric
from qa_lightning.spans.scores import SpanScores

CHECKPOINT_FORMAT = 1
_CPU_TOKENS = 28_000

# A config is checked against a reader's annotations before the reader is built.
Size = Annotated[int, Field(gt=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]


class SpanModel(LightningModule):
    """A subclass builds its layers and implements `forward`, passing `**common` on to here.

    Every argument must be a plain value, so that checkpoints load with `weights_only=True`.
    `vectors` is a `WordVectors.recipe`; `optim` holds fields of `Optimization`; `question_type`
    marks a specialist, to which an ensemble sends the questions of that type.
    """

    def __init__(
        self,
        vectors: dict[str, Any],
        tuned_words: Sequence[str] = (),
        loss: str = "cumulative",
        negatives: int = 10,
        optim: dict[str, Any] | None = None,
        decode: str = "best_span",
        max_answer_tokens: int = 30,
        question_type: str | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.word_dim: int = vectors["dim"]
        self.embedding = WordEmbedding(self.word_dim, vectors["has_unknown"], len(tuned_words))
        self.optimization = Optimization(**optim or {})
        self.predicts_length = decode == "length_prior"
        self.rules = [rule for rule in RULES if rule != "length_prior" or self.predicts_length]
        self.sheet: AnswerSheet | None = None
        self.training_tokens = 0.0
        self._unchecked: list[tuple[Tensor, tuple[str, ...]]] = []
        self._recent: list[Tensor] = []

    def forward(self, batch: Batch) -> SpanScores:
        raise NotImplementedError

    def word_table(self, batch: Batch) -> Tensor:
        """Vectors of the batch's distinct words, (V, d)."""
        return self.embedding(batch.words, self.dtype)

    def embed(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Word vectors of the passage (B, N, d) and of the question (B, M, d)."""
        table = self.word_table(batch)
        return spread(table, batch.passage), spread(table, batch.question)

    def length_head(self, width: int) -> nn.Module | None:
        """The head for `decode=length_prior`, on passage states of this width, if it is needed."""
        if not self.predicts_length:
            return None
        return nn.Sequential(nn.Linear(width, 64), nn.Tanh(), nn.Linear(64, 1))

    @staticmethod
    def single_guess(start: Tensor, end: Tensor, batch: Batch) -> SpanScores:
        """For a reader that scores each token once: `start` and `end` are (B, N)."""
        start, end = (masked(at_least_float32(s), batch.passage_mask) for s in (start, end))
        return SpanScores(start[:, None], end[:, None])

    @staticmethod
    def with_length(
        scores: SpanScores, head: nn.Module | None, states: Tensor, batch: Batch
    ) -> SpanScores:
        """Adds the head's prediction, from the states where the answer probably starts."""
        if head is None:
            return scores
        pooled = attend(scores.start[:, -1:].detach(), states, batch.passage_mask)[:, 0]
        return scores._replace(log_length=at_least_float32(head(pooled)[:, 0]))

    def on_train_start(self) -> None:
        per_step = getattr(self.trainer.train_dataloader, "tokens_per_step", 0)
        self.training_tokens = per_step * self.trainer.estimated_stepping_batches

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        # Randomness depends on the step alone, so a resumed run repeats an unbroken one.
        entropy = [self.hparams["seed"], self.global_step, self.global_rank]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _losses(self, batch: Batch) -> Tensor:
        """The objective and the last guess's cross-entropy, summed over the rows."""
        with kernels.for_job(self.training_tokens):
            scores = self(batch)
        objective, entropy = span_loss(
            self.hparams["loss"], scores, batch.gold, batch.partial, self.hparams["negatives"]
        )
        if scores.log_length is not None:
            objective = objective + length_loss(scores.log_length, batch.gold)
        return torch.stack([objective, entropy]) * len(batch.ids)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        # The rare batch of very long passages would set the run's peak memory. It goes in parts,
        # all but the last of which are computed again for their gradients, one at a time.
        *earlier, last = batch.parts(_CPU_TOKENS) if self.device.type == "cpu" else [batch]
        recomputed = [recomputing(self._losses, part, use_reentrant=False) for part in earlier]
        losses = sum(recomputed, self._losses(last)) / len(batch.ids)
        self._unchecked.append((losses.detach(), batch.ids))
        if self.device.type == "cpu":  # elsewhere, looking at the loss would stall the device
            self.check_losses()
        step = self.global_step + 1
        every = getattr(self.trainer, "log_every_n_steps", 50)
        if step % every == 0 or step == self.trainer.max_steps:
            self._record_training(step)
        return losses[0]

    def check_losses(self) -> None:
        """Stops the run if any loss since the last call was not finite."""
        unchecked, self._unchecked = self._unchecked, []
        if not unchecked:
            return
        losses = torch.stack([pair for pair, _ in unchecked]).cpu()
        for pair, (_, ids) in zip(losses, unchecked, strict=True):
            if not pair.isfinite().all():
                raise UserError(
                    f"The loss is not finite, so training stopped at step {self.global_step}; "
                    f"a lower optim.lr may help. The batch's questions: {', '.join(ids)}."
                )
        self._recent += losses

    def _record_training(self, step: int) -> None:
        self.check_losses()
        objective, entropy = torch.stack(self._recent).mean(0).tolist()
        self._recent = []
        rate = self.trainer.optimizers[0].param_groups[0]["lr"]
        self._record({"train/objective": objective, "train/loss": entropy, "train/lr": rate}, step)

    def _record(self, metrics: dict[str, float], step: int) -> None:
        # Lightning would number these by batches seen, one behind the optimizer's step.
        self.log_dict(metrics, logger=False, batch_size=1, sync_dist=self.trainer.world_size > 1)
        for logger in self.loggers:
            logger.log_metrics(metrics, step)

    def on_validation_epoch_start(self) -> None:
        self.check_losses()
        self._dev = self.trainer.val_dataloaders.source  # type: ignore[union-attr]
        self.sheet = AnswerSheet(self._dev.encoded, self.rules, self.hparams["max_answer_tokens"])

    def validation_step(self, questions: np.ndarray, batch_idx: int) -> None:
        assert self.sheet is not None
        if len(questions):
            self.sheet.add(questions, read(self, self._dev, questions))

    def on_validation_epoch_end(self) -> None:
        assert self.sheet is not None
        if self.trainer.sanity_checking:
            return
        if self.trainer.world_size > 1:
            self.sheet.merge(self._gather)
        metric = SquadMetric(sync_on_compute=False)
        references = [example.references for example in self.sheet.encoded.examples]
        metric.update(self.sheet.texts(self.hparams["decode"]), references)
        scores = {f"dev/{name}": float(value) for name, value in metric.compute().items()}
        self._record({**scores, "dev/loss": self.sheet.loss}, self.global_step)

    def _gather(self, own: tuple) -> list[tuple]:
        gathered: list[Any] = [None] * self.trainer.world_size
        torch.distributed.all_gather_object(gathered, own)
        return gathered

    def configure_optimizers(self) -> Any:
        optimizer = self.optimization.optimizer(self)
        total = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: self.optimization.rate_factor(step, total)
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        # Lightning's own clipping refuses fused optimizers under mixed precision.
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        nn.utils.clip_grad_norm_(parameters, self.optimization.clip, foreach=True)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.check_losses()
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise UserError(f"The weights are not finite at step {self.global_step}.")
        checkpoint["qa_lightning"] = {
            "format": CHECKPOINT_FORMAT,
            "class": f"{type(self).__module__}.{type(self).__qualname__}",
            "precision": self.trainer.precision,
            "recent_losses": self._recent,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._recent = list(checkpoint["qa_lightning"]["recent_losses"])
