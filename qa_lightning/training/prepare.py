"""From a composed config to a checked job, with every file that it needs at hand."""

import inspect
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from omegaconf import DictConfig, OmegaConf
from pydantic import create_model

from qa_lightning.config.naming import by_key
from qa_lightning.config.schema import Section, validate
from qa_lightning.config.settings import Settings
from qa_lightning.data.datasets import Dataset
from qa_lightning.data.downloads import check_width
from qa_lightning.data.vectors import WordVectors, open_vectors
from qa_lightning.errors import UserError
from qa_lightning.models.base import SpanModel
from qa_lightning.models.stored import StoredModel, model_class
from qa_lightning.runs.job import Job
from qa_lightning.storage import digest


def make_job(config: DictConfig, overrides: Sequence[str]) -> Job:
    """Checks the config, and fetches nothing."""
    values: Any = OmegaConf.to_container(config, resolve=True)
    asked = by_key(overrides)
    if values["trainer"]["max_steps"] == -1:  # Lightning's way to say "no limit"
        values["trainer"]["max_steps"] = None
    if values["init_from"]:
        _inherit(values, asked)
    settings = validate(Settings, values)
    _check(settings)
    return Job(settings, asked)


def _check(settings: Settings) -> None:
    if not {"name", "_target_"} <= set(settings.model):
        raise UserError("A model's config needs model.name and model._target_.")
    if settings.row is not None and settings.model["name"] != "fc_dcn":
        raise UserError(f"Table 1's rows are for model=fc_dcn, not {settings.model['name']}.")
    if settings.embeddings.trainable_words and not settings.embeddings.trainable:
        raise UserError("embeddings.trainable_words needs embeddings.trainable=true.")
    dataset(settings)
    settings.model |= _checked_arguments(settings)
    with torch.device("meta"):
        build_model(settings, {"dim": settings.embeddings.dim, "has_unknown": True})
    if not settings.init_from:
        check_width(settings.embeddings.name, settings.embeddings.dim)


def prepare(job: Job, folder: Path, group: str = "", position: int = 0) -> Job:
    """Downloads and converts what the job needs, and returns it with its folder."""
    settings = job.settings.model_copy(deep=True)
    settings.out = str(folder)
    fingerprints = dataset(settings).fingerprints()
    vectors = word_vectors(settings)
    fingerprints["vectors"] = vectors.recipe["fingerprint"]
    if vectors.dim != settings.embeddings.dim and "embeddings.dim" in job.overrides:
        raise UserError(
            f"embeddings.dim is {settings.embeddings.dim}, "
            f"but these vectors have width {vectors.dim}."
        )
    settings.embeddings.dim = vectors.dim
    if settings.init_from:
        weights = starting_point(settings).weights
        fingerprints["init_from"] = digest(*(w.numpy().tobytes().hex() for w in weights.values()))
        build_model(settings, vectors.recipe)
    return Job(settings, job.overrides, fingerprints, group, position)


def _inherit(values: dict[str, Any], asked: dict[str, str]) -> None:
    """A run that starts from another's weights takes its model, vectors, loss and optimizer."""
    source = StoredModel.load(Path(str(values["init_from"]))).about.get("settings")
    if source is None:
        return
    for section in ("model", "embeddings"):
        if section in asked and values[section]["name"] != source[section]["name"]:
            raise UserError(
                f"{values['init_from']} was trained with {section}={source[section]['name']}, "
                f"not {values[section]['name']}."
            )
    for section in ("model", "embeddings", "optim", *(() if "loss" in asked else ("loss",))):
        own = {k: v for k, v in values[section].items() if f"{section}.{k}" in asked}
        values[section] = source[section] | own


def _checked_arguments(settings: Settings) -> dict[str, Any]:
    init = model_class(settings.model["_target_"]).__init__
    hints = typing.get_type_hints(init, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints.get(name, Any), ... if p.default is p.empty else p.default)
        for name, p in list(inspect.signature(init).parameters.items())[1:]
        if p.kind is not p.VAR_KEYWORD
    }
    schema = create_model("Model", __base__=Section, **fields)
    return validate(schema, settings.model_arguments, "model.").model_dump(exclude_unset=True)


def dataset(settings: Settings) -> Dataset:
    batching = {"batch_size", "crop", "crop_until"}
    return Dataset(**settings.data.model_dump(exclude=batching, exclude_none=True))


def starting_point(settings: Settings) -> StoredModel:
    assert settings.init_from
    return StoredModel.load(Path(settings.init_from))


def word_vectors(settings: Settings) -> WordVectors:
    if settings.init_from:
        return starting_point(settings).vectors()
    source = {"name", "dim", "path", "model"}
    return open_vectors(**settings.embeddings.model_dump(include=source, exclude_none=True))


def build_model(settings: Settings, recipe: dict[str, Any], **from_data: Any) -> SpanModel:
    if settings.decode.max_tokens:
        from_data["max_answer_tokens"] = settings.decode.max_tokens
    start = starting_point(settings) if settings.init_from else None
    if start and start.arguments["tuned_words"]:
        from_data["tuned_words"] = start.arguments["tuned_words"]
    model = model_class(settings.model["_target_"])(
        **settings.model_arguments,
        **from_data,
        vectors=recipe,
        loss=settings.loss.name,
        negatives=settings.loss.negatives,
        optim=settings.optim.model_dump(),
        decode=settings.decode.name,
        question_type=settings.data.question_type,
        seed=settings.seed,
    )
    if start and not next(model.parameters()).is_meta:
        _start_from(model, start, str(settings.init_from))
    return model


def _start_from(model: SpanModel, start: StoredModel, source: str) -> None:
    ours, theirs = ({k: v.shape for k, v in w.items()} for w in (model.state_dict(), start.weights))
    optional = ("length.", "embedding.offsets.")  # these may be added or dropped
    for key in sorted(ours.keys() | theirs.keys()):
        if ours.get(key) != theirs.get(key) and not key.startswith(optional):
            raise UserError(f"The weights in {source} don't fit this model's settings, at {key}.")
    model.load_state_dict(start.weights, strict=False)
