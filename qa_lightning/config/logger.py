"""The `logger` section of the settings."""

from typing import Annotated, Literal

from pydantic import Field

from qa_lightning.config.schema import Section


class Logging(Section):
    name: Literal["wandb", "tensorboard", "csv"]
    project: Annotated[str, Field(pattern=r"^[^/\\#?%:]+$", max_length=128)] | None = None
    entity: str | None = None
    mode: Literal["auto", "online", "offline"] = "auto"
    reveal: list[str] = Field(default_factory=list)
    """Settings whose text W&B may see, such as `model.pretrained`."""
