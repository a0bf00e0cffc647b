"""The network that every reader extends: a batch in, scores out."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from qa_lightning.data.batches import Batch
from qa_lightning.data.vectors import open_vectors
from qa_lightning.data.windows import Windowing
from qa_lightning.errors import UserError, choose
from qa_lightning.imports import import_named
from qa_lightning.layers.embedding import WordEmbedding, look_up
from qa_lightning.layers.ops import at_least_float32, attend, masked
from qa_lightning.spans.confidence import Calibration
from qa_lightning.spans.decoding import RULES, Rule
from qa_lightning.spans.scores import SpanScores

# A config is checked against a reader's annotations before the reader is built.
Size = Annotated[int, Field(gt=0)]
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


class SpanModel(nn.Module):
    """A subclass builds its layers and implements `forward`, passing `**common` on to here.

    `models.module.SpanModule` trains it. Every argument must be a plain value, as checkpoints and
    exports store them to build the model again.

    vectors: a `WordVectors.recipe`; None for a model that makes its own inputs from `batch.texts`.
    decode: the name of its decoding rule. `rule` holds `_target_` and arguments, for a new one.
    question_type: marks a specialist, to which an ensemble sends the questions of that type.
    declines: it was trained with "no answer" as a choice.
    bare_punctuation: it may answer with punctuation alone, as readers of format 1 do.
    """

    windowing: ClassVar[Windowing] = Windowing()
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

    def __init__(
        self,
        vectors: dict[str, Any] | None = None,
        tuned_words: Sequence[str] = (),
        decode: str = "best_span",
        rule: dict[str, Any] | None = None,
        max_answer_tokens: Size = 30,
        question_type: str | None = None,
        declines: bool = False,
        bare_punctuation: bool = False,
    ) -> None:
        super().__init__()
        self.vectors = self.arguments["vectors"] = vectors or open_vectors("none").recipe
        self.tuned_words, self.decode = list(tuned_words), decode
        self.max_answer_tokens, self.question_type = max_answer_tokens, question_type
        self.declines, self.bare_punctuation = declines, bare_punctuation
        self.calibration: Calibration | None = None
        self.word_dim: int = self.vectors["dim"]
        self.embedding = WordEmbedding(self.word_dim, self.vectors["has_unknown"], len(tuned_words))
        self.predicts_length = decode == "length_prior"
        self.rules = {k: v for k, v in RULES.items() if k != "length_prior" or self.predicts_length}
        self.rules[decode] = _own_rule(**rule) if rule else choose("decoding rule", decode, RULES)
        self.register_buffer("_marker", torch.zeros(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.get_buffer("_marker").device

    @property
    def dtype(self) -> torch.dtype:
        return self.get_buffer("_marker").dtype

    def forward(self, batch: Batch) -> SpanScores:
        raise NotImplementedError

    def log(self, name: str, value: Tensor | float, **options: Any) -> None:
        """Lightning's `self.log`, in training and validation. When answering, it does nothing."""
        if log := _log.get():
            log(name, value, **options)

    def reads_script(self, script: str) -> bool | None:
        """For a model with its own tokenizer: whether it can read this script untrained."""
        return None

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


def _own_rule(_target_: str, **arguments: Any) -> Rule:
    """A class is built from the arguments, and a function is given them at each call."""
    target = import_named(_target_)
    try:
        if isinstance(target, type):
            return target(**arguments)
        inspect.signature(target).bind(None, None, **arguments)
    except TypeError as error:
        raise UserError(
            f"The decoding rule {_target_} does not fit its settings: {error}."
        ) from None
    return partial(target, **arguments)


def model_class(name: str) -> type[SpanModel]:
    found = import_named(name)
    if not (isinstance(found, type) and issubclass(found, SpanModel)):
        raise UserError(f"{name} is not a subclass of SpanModel.")
    return found
