"""What an export's reader.json must hold."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from qa_lightning.data.windows import Windowing
from qa_lightning.spans.confidence import Calibration


class _Recipe(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: Literal["glove_6b", "glove_840b", "file", "hub", "random", "none"]
    dim: Annotated[int, Field(ge=0, le=100_000)]
    fingerprint: Annotated[str, Field(pattern=r"^\w+$")]
    has_unknown: bool


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="allow")
    vectors: _Recipe


class _Data(BaseModel):
    name: str
    passages: Annotated[int, Field(gt=0, le=100_000)] | None = None
    holdout: Annotated[float, Field(gt=0, lt=1)] | None = None
    question_type: str | None = None


class _Named(BaseModel):
    name: str


class _Settings(BaseModel):
    model: _Named
    embeddings: _Named
    loss: _Named
    optim: _Named
    data: _Data


class _About(BaseModel):
    settings: _Settings | None = None
    step: int = 0
    dev: dict[Literal["step", "em", "f1"], float] | None = Field(None, min_length=3)
    chosen_on_dev: bool = False


class Graph(BaseModel):
    """What an ONNX reader knows in place of its model's class."""

    windowing: Windowing
    reads_pieces: bool
    """It takes an encoder's word pieces, and not a batch of words."""
    checksum: str


class Manifest(BaseModel):
    model_config = ConfigDict(protected_namespaces=())
    model_class: str
    arguments: _Arguments
    precision: str
    about: _About
    calibration: Calibration | None
    scripts: list[str] | None
    onnx: Graph | None = None
    checksums: dict[str, str] | None
    """SHA-256 of each file but the card; under reader.json, of the rest of the manifest."""
