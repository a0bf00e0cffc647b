"""The network that every reader extends: a batch in, scores out."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from qa_lightning.data.batches import Arrays, Batch
from qa_lightning.errors import UserError
from qa_lightning.imports import import_named
from qa_lightning.layers import kernels
from qa_lightning.layers.embedding import WordEmbedding, look_up
from qa_lightning.layers.ops import at_least_float32, attend, masked
from qa_lightning.models.network import Network
from qa_lightning.models.network import Size as Size
from qa_lightning.spans.scores import Logits, SpanScores

Rate = Annotated[float, Field(ge=0, lt=1)]

_log: ContextVar[Callable[..., None] | None] = ContextVar("log", default=None)


@contextmanager
def logging_to(log: Callable[..., None]) -> Iterator[None]:
    """Within this, `SpanModel.log` calls `log`."""
    before = _log.set(log)
    try:
        yield
    finally:
        _log.reset(before)


class SpanModel(nn.Module, Network):
    """A subclass builds its layers and implements `forward`, passing `**common` on to here.

    `Network` lists those common arguments.
    `models.module.SpanModule` trains it. Every argument must be a plain value, as checkpoints and
    exports store them to build the model again.
    """

    tokens_per_pass: ClassVar[int] = 28_000
    """A training batch with more passage positions goes in parts, which bounds its memory."""
    loads_pretrained: ClassVar[bool] = False
    """Building it reads weights from elsewhere, so a config is checked without building it."""

    arguments: dict[str, Any]
    """What it was built from. A model may add what it needs to be built again anywhere."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        model = super().__new__(cls)
        _, *parameters = inspect.signature(cls.__init__).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        by_position = dict(zip((p.name for p in parameters), arguments, strict=False))
        model.__dict__["arguments"] = {**defaults, **by_position, **keywords}
        return model

    def __init__(self, **common: Any) -> None:
        nn.Module.__init__(self)
        Network.__init__(self, **common)
        self.arguments["vectors"] = self.vectors
        self.word_dim: int = self.vectors["dim"]
        self.embedding = WordEmbedding(
            self.word_dim, self.vectors["has_unknown"], len(self.tuned_words)
        )
        self.register_buffer("_marker", torch.zeros(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.get_buffer("_marker").device

    @property
    def dtype(self) -> torch.dtype:
        return self.get_buffer("_marker").dtype

    def forward(self, batch: Batch) -> SpanScores:
        raise NotImplementedError

    def logits(self, batch: Arrays, job_tokens: int) -> Logits:
        with kernels.for_job(job_tokens):
            scores: SpanScores = self(batch.to(self.device))

        def array(tensor: Tensor) -> np.ndarray:
            return at_least_float32(tensor.detach()).cpu().numpy()

        sides = array(torch.stack([scores.start, scores.end], 1))
        return Logits(sides, None if scores.log_length is None else array(scores.log_length))

    def log(self, name: str, value: Tensor | float, **options: Any) -> None:
        """Lightning's `self.log`, in training and validation. When answering, it does nothing."""
        if log := _log.get():
            log(name, value, **options)

    def word_table(self, batch: Batch) -> Tensor:
        """Vectors of the batch's distinct words, (V, d)."""
        return self.embedding(batch.words, self.dtype)

    def embed(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Word vectors of the passage (B, N, d) and of the question (B, M, d)."""
        table = self.word_table(batch)
        return look_up(table, batch.passage), look_up(table, batch.question)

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


def model_class(name: str) -> type[SpanModel]:
    found = import_named(name)
    if not (isinstance(found, type) and issubclass(found, SpanModel)):
        raise UserError(f"{name} is not a subclass of SpanModel.")
    return found
