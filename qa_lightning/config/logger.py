"""The `logger` section of the settings."""

from typing import Annotated, Literal

from pydantic import Field

from qa_lightning.config.schema import Section


class Logging(Section):
    name: Literal["wandb", "csv"]
    project: Annotated[str, Field(pattern=r"^[^/\\#?%:]+$")] = "qa_lightning"
    entity: str | None = None
    mode: Literal["auto", "online", "offline"] = "auto"
