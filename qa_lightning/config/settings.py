"""The config's schema. A key or value that does not fit stops a run before it starts."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from qa_lightning.config.logger import Logging
from qa_lightning.config.schema import Count, Positive, Section, Share


class Embeddings(Section):
    name: Literal["glove_6b", "glove_840b", "file", "hub", "random"]
    dim: Count
    path: str | None = None
    model: str | None = None
    trainable: bool
    trainable_words: Count | None


class Data(Section):
    name: Literal["squad", "toy", "files"]
    train: str | None = None
    dev: str | None = None
    passages: Annotated[int, Field(gt=0, le=100_000)] | None = None
    batch_size: Count
    crop: Count | None = None
    crop_until: Share | None = None
    holdout: Annotated[float, Field(gt=0, lt=1)] | None
    question_type: Literal["what", "how", "who", "when", "which", "where", "why", "other"] | None


class Loss(Section):
    name: Literal["cumulative", "last", "weighted", "negative_sampling"]
    negatives: Count = 10


class Decode(Section):
    name: Literal["best_span", "argmax", "expected", "clamp", "reestimate", "length_prior"]
    max_tokens: Count | None


class Optim(Section):
    name: Literal["adam", "muon"]
    lr: Positive
    weight_decay: Annotated[float, Field(ge=0)]
    clip: Positive
    warmup: Share
    decay: Share


class TrainerSettings(Section):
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
    row: int | None
    model: dict[str, Any]
    """`name`, `_target_`, and the arguments of that class."""
    embeddings: Embeddings
    data: Data
    loss: Loss
    decode: Decode
    optim: Optim
    trainer: TrainerSettings
    logger: Logging
    budget: Budget

    @property
    def model_arguments(self) -> dict[str, Any]:
        return {key: value for key, value in self.model.items() if key not in ("name", "_target_")}


# These say where and how a run happens, not what it computes, so they may change on resuming.
OPERATIONAL = (
    "name", "out", "logger", "trainer.accelerator", "trainer.devices", "trainer.cpu_processes",
    "trainer.threads", "trainer.checkpoint_minutes", "trainer.log_every_n_steps",
)  # fmt: skip
# Files are compared by their fingerprints, so they may move.
PATHS = ("data.train", "data.dev", "embeddings.path", "embeddings.model", "init_from")


def is_operational(key: str) -> bool:
    return key in OPERATIONAL or key.partition(".")[0] in OPERATIONAL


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
    return {key: flat[key] for key in flat if not is_operational(key) and key not in PATHS}
