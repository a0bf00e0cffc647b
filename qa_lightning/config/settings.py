"""The config's schema. A key or value that does not fit stops a run before it starts.

Stored settings are read through this schema too. So a new setting needs a default here that means
what happened before it existed, and older runs then stay the same runs.
"""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from qa_lightning.config.logger import Logging
from qa_lightning.config.schema import Count, Positive, Section, Share
from qa_lightning.data.examples import QUESTION_TYPES


class Open(Section):
    """A section that passes the keys it does not know to a class, which then checks them."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _without_empty_target(cls, values: Any) -> Any:
        """The config has `_target_: null` only so that it can be set without a plus sign."""
        if isinstance(values, dict):
            return {k: v for k, v in values.items() if (k, v) != ("_target_", None)}
        return values

    @property
    def extra(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Embeddings(Section):
    name: Literal["glove_6b", "glove_840b", "file", "hub", "random", "none"]
    dim: Annotated[int, Field(ge=0)]
    path: str | None = None
    model: str | None = None
    trainable: bool
    trainable_words: Count | None


class Data(Section):
    name: str
    train: str | None = None
    dev: str | None = None
    columns: dict[str, str | None] = Field(default_factory=dict)
    no_answer: str | None = None
    encoding: str | None = None
    passages: Annotated[int, Field(gt=0, le=100_000)] | None = None
    hard: bool = False
    batch_size: Count
    crop: Count | None = None
    crop_until: Share | None = None
    distractors: Share = 0.0
    casual: Share = 0.0
    unanswerable_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    holdout: Annotated[float, Field(gt=0, lt=1)] | None
    question_type: Literal[QUESTION_TYPES] | None  # type: ignore[valid-type]


class Loss(Open):
    name: str
    negatives: Count = 10


class Decode(Open):
    name: str
    max_tokens: Count | None = None


class Optim(Open):
    name: str
    lr: Positive
    weight_decay: Annotated[float, Field(ge=0)]
    clip: Positive
    warmup: Share
    decay: Share


class TrainerSettings(Open):
    """Its further keys are arguments of Lightning's `Trainer`."""

    max_epochs: Count
    max_steps: Count | None
    checks_per_epoch: Count
    precision: Annotated[
        Literal["auto", "32-true", "bf16-mixed"],
        BeforeValidator(lambda name: {"32": "32-true", "bf16": "bf16-mixed"}.get(str(name), name)),
    ]
    accelerator: Literal["auto", "cpu", "gpu", "cuda"]
    devices: Count | None
    cpu_processes: Count
    cuda_graphs: bool = False
    threads: Count | None
    checkpoint_minutes: Annotated[float, Field(ge=0)]
    log_every_n_steps: Count


class Budget(Section):
    name: str


class Settings(Section):
    seed: Annotated[int, Field(ge=0, lt=2**32)]
    name: str | None = None
    """What tables and W&B call the run, in place of its overrides."""
    out: str | None
    init_from: str | None
    teacher: str | None = None
    teacher_weight: Share = 0.75
    teacher_reads: Literal["passage", "sentence"] = "passage"
    trust: bool = False
    row: int | None
    model: dict[str, Any]
    """`name`, `_target_`, and the arguments of that class."""
    embeddings: Embeddings
    data: Data
    loss: Loss
    decode: Decode
    optim: Optim
    trainer: TrainerSettings
    callbacks: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    metrics: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    logger: Logging
    budget: Budget

    @property
    def reads_with_own_layers(self) -> bool:
        """The model is neither the user's own nor a pretrained transformer."""
        return self.model["_target_"].startswith("qa_lightning.") and "pretrained" not in self.model

    @property
    def model_arguments(self) -> dict[str, Any]:
        return {key: value for key, value in self.model.items() if key not in ("name", "_target_")}


# These say where and how a run happens, not what it computes, so they may change on resuming.
OPERATIONAL = (
    "name", "out", "trust", "logger", "trainer.accelerator", "trainer.devices",
    "trainer.cpu_processes", "trainer.threads", "trainer.checkpoint_minutes",
    "trainer.log_every_n_steps", "trainer.profiler", "trainer.detect_anomaly",
    "trainer.enable_progress_bar", "trainer.enable_model_summary", "trainer.num_sanity_val_steps",
    "trainer.cuda_graphs",
)  # fmt: skip
# Files are compared by their fingerprints, so they may move.
PATHS = (
    "data.train", "data.dev", "embeddings.path", "embeddings.model", "model.pretrained",
    "init_from", "teacher",
)  # fmt: skip


def is_operational(key: str) -> bool:
    return any(key == name or key.startswith(f"{name}.") for name in OPERATIONAL)


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= (
            flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def identity(config: dict[str, Any]) -> dict[str, Any]:
    """The settings that decide a run's result, by dotted key."""
    flat = flatten(config)
    # A column that the user did not name is null in new configs, and absent from older ones.
    unnamed = {key for key in flat if key.startswith("data.columns.") and flat[key] is None}
    return {k: v for k, v in flat.items() if not (is_operational(k) or k in PATHS or k in unnamed)}
