"""From a composed config to a checked job, with every file that it needs at hand."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from omegaconf import DictConfig, OmegaConf

from qa_lightning.config.naming import by_key
from qa_lightning.config.schema import validate
from qa_lightning.config.settings import Settings
from qa_lightning.data.downloads import check_width
from qa_lightning.data.seen import Seen
from qa_lightning.data.vectors import WordVectors, open_vectors
from qa_lightning.errors import UserError
from qa_lightning.models.base import model_class
from qa_lightning.models.history import presumed_seen
from qa_lightning.models.module import refuse_lightning_hooks
from qa_lightning.models.optimizers import OPTIMIZERS
from qa_lightning.models.stored import StoredModel, weights_digest
from qa_lightning.runs.job import Job
from qa_lightning.spans.decoding import RULES
from qa_lightning.spans.losses import LOSSES
from qa_lightning.training import components
from qa_lightning.training.inherit import inherit
from qa_lightning.training.trainer import check_arguments


def make_job(config: DictConfig, overrides: Sequence[str]) -> Job:
    """Checks the config, and fetches nothing but the reader that `init_from` names."""
    values: Any = OmegaConf.to_container(config, resolve=True)
    asked = by_key(overrides)
    if values["trainer"]["max_steps"] == -1:  # Lightning's way to say "no limit"
        values["trainer"]["max_steps"] = None
    if values["init_from"]:
        inherit(values, asked)
    if values["embeddings"]["name"] == "none":
        values["embeddings"]["dim"] = 0
    for section, built_in in (("loss", LOSSES), ("optim", OPTIMIZERS), ("decode", RULES)):
        # The user's own class must not go by the name of the one that it replaces.
        if (target := values[section].get("_target_")) and values[section].get("name") in (
            *built_in,
            None,
        ):
            values[section]["name"] = f"own_{str(target).rpartition('.')[2]}"
    settings = validate(Settings, values)
    _check(settings)
    return Job(settings, asked)


def _check(settings: Settings) -> None:
    """Builds each part once, so that a mistake shows before any job of a sweep has trained."""
    embeddings = settings.embeddings
    if not {"name", "_target_"} <= set(settings.model):
        raise UserError("A model's config needs model.name and model._target_.")
    if settings.row is not None and settings.model["name"] != "fc_dcn":
        raise UserError(f"Table 1's rows are for model=fc_dcn, not {settings.model['name']}.")
    if embeddings.trainable_words and not embeddings.trainable:
        raise UserError("embeddings.trainable_words needs embeddings.trainable=true.")
    if not embeddings.dim and embeddings.name != "none":
        raise UserError("embeddings.dim can't be 0.")
    components.dataset(settings)
    kind = model_class(settings.model["_target_"])
    refuse_lightning_hooks(kind)
    settings.model |= components.checked_model_arguments(settings)
    if not kind.loads_pretrained:
        with torch.device("meta"):
            recipe = {"dim": embeddings.dim, "has_unknown": True}
            try:
                components.build_model(settings, None, vectors=recipe)
            except ValueError as error:  # a UserError, or a layer that refuses its sizes
                raise UserError(str(error)) from None
    if not settings.init_from:
        check_width(embeddings.name, embeddings.dim)
    components.build_loss(settings)
    components.build_metrics(settings)
    try:
        components.build_optimization(settings).optimizer(torch.nn.Linear(2, 2))
    except (TypeError, ValueError) as error:
        raise UserError(f"The optimizer could not be built: {str(error).rstrip('.')}.") from None
    check_arguments(settings.trainer, components.build_callbacks(settings))


def prepare(job: Job, folder: Path, group: str = "", position: int = 0) -> Job:
    """Downloads and converts what the job needs, and returns it with its folder."""
    settings = job.settings.model_copy(deep=True)
    settings.out = str(folder)
    if group and settings.trainer.extra.get("fast_dev_run"):
        raise UserError(
            "trainer.fast_dev_run keeps no results, so a sweep would have none to report: "
            "use trainer.max_steps=2."
        )
    fingerprints, start = components.dataset(settings).fingerprints(), starting_point(settings)
    vectors = word_vectors(settings, start)
    fingerprints["vectors"] = vectors.recipe["fingerprint"]
    if vectors.dim != settings.embeddings.dim and "embeddings.dim" in job.overrides:
        raise UserError(
            f"embeddings.dim is {settings.embeddings.dim}, "
            f"but these vectors have width {vectors.dim}."
        )
    settings.embeddings.dim = vectors.dim
    if start:
        fingerprints["init_from"] = weights_digest(start.weights)
        components.build_model(settings, start, vectors=vectors.recipe)
        _refuse_other_vectors(job, start)
        if components.dataset(settings).holds_out:
            components.dataset(settings).load(seen_by(start, settings))
    elif model_class(settings.model["_target_"]).loads_pretrained:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)  # for the layers that are new
            model = components.build_model(settings, None, vectors=vectors.recipe)
        fingerprints["pretrained"] = weights_digest(model.state_dict())
    if settings.teacher:
        fingerprints["teacher"] = StoredModel.load(settings.teacher, settings.trust).fingerprint()
    return Job(settings, job.overrides, fingerprints, group, position)


def starting_point(settings: Settings) -> StoredModel | None:
    """`make_job` has checked what it may import."""
    if not settings.init_from:
        return None
    return StoredModel.load(settings.init_from, trust=True).with_weights()


def word_vectors(settings: Settings, start: StoredModel | None) -> WordVectors:
    if start:
        return start.vectors()
    source = {"name", "dim", "path", "model"}
    return open_vectors(**settings.embeddings.model_dump(include=source, exclude_none=True))


def _refuse_other_vectors(job: Job, start: StoredModel) -> None:
    if named := {"embeddings.path", "embeddings.model"} & set(job.overrides):
        theirs = start.arguments["vectors"]["fingerprint"]
        if word_vectors(job.settings, None).recipe["fingerprint"] != theirs:
            raise UserError(
                f"{min(named)} names other vectors than {start.source} was trained with."
            )


def seen_by(start: StoredModel, settings: Settings) -> Seen | None:
    """What the starting weights were trained on. Nothing can be held out without knowing that."""
    seen = start.seen or presumed_seen(start)
    if seen is None and components.dataset(settings).holds_out and not start.about.get("published"):
        raise UserError(
            f"{start.source} has no record of the passages that it was trained on, so none can be "
            "held out from it: give data.dev, with questions that it has not seen."
        )
    return seen
