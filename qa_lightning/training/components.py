"""Builds the objects that a job's settings describe."""

from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from lightning import Callback
from lightning.pytorch.callbacks import GradientAccumulationScheduler
from pydantic import create_model
from torchmetrics import Metric

from qa_lightning.config.schema import Section, validate
from qa_lightning.config.settings import Settings
from qa_lightning.data.datasets import Dataset
from qa_lightning.errors import UserError, choose
from qa_lightning.imports import import_named
from qa_lightning.models.arguments import COMMON, argument_fields
from qa_lightning.models.base import SpanModel, model_class
from qa_lightning.models.optimizers import Optimization
from qa_lightning.models.stored import StoredModel
from qa_lightning.spans.losses import LOSSES, Loss, NegativeSampling


def dataset(settings: Settings) -> Dataset:
    training = {"batch_size", "crop", "crop_until", "distractors", "casual", "unanswerable_share"}
    values = settings.data.model_dump(exclude=training, exclude_none=True)
    values["columns"] = {field: name for field, name in values["columns"].items() if name}
    return Dataset(**values)


def checked_model_arguments(settings: Settings) -> dict[str, Any]:
    """Checked against the class's annotations, and converted to their types."""
    own = argument_fields(model_class(settings.model["_target_"]))
    fields = {name: field for name, field in own.items() if name not in COMMON}
    schema = create_model("Model", __base__=Section, **fields)
    return validate(schema, settings.model_arguments, "model.").model_dump(exclude_unset=True)


def build_model(settings: Settings, start: StoredModel | None, **from_data: Any) -> SpanModel:
    """`from_data` is as in `SquadDataModule.model_arguments`."""
    decode = settings.decode
    if decode.max_tokens:
        from_data["max_answer_tokens"] = decode.max_tokens
    _refuse_extra("decode", decode.extra)
    stored = {k: v for k, v in start.arguments.items() if k not in COMMON} if start else {}
    model = model_class(settings.model["_target_"])(
        **stored | settings.model_arguments,
        **from_data,
        decode=decode.name,
        rule=decode.extra or None,
        question_type=settings.data.question_type,
    )
    if start:
        _check_fit(model, start)
        if model.device.type != "meta":
            model.load_state_dict(start.weights, strict=False)
    return model


def _check_fit(model: SpanModel, start: StoredModel) -> None:
    ours, theirs = ({k: v.shape for k, v in w.items()} for w in (model.state_dict(), start.weights))
    optional = ("length.", "embedding.offsets.")  # these may be added or dropped
    for key in sorted(ours.keys() | theirs.keys()):
        if ours.get(key) != theirs.get(key) and not key.startswith(optional):
            theirs_set = {k: v for k, v in start.arguments.items() if k not in COMMON}
            changed = [
                f"model.{name} is {value} there and {model.arguments.get(name)} here"
                for name, value in theirs_set.items()
                if model.arguments.get(name) != value and not isinstance(value, float)
            ]
            raise UserError(
                f"The weights in {start.source} don't fit this model's settings, at {key}"
                + (f" ({'; '.join(changed)})." if changed else ".")
            )


def _refuse_extra(section: str, extra: dict[str, Any]) -> None:
    if extra and "_target_" not in extra:
        raise UserError(f"There is no setting {section}.{min(extra)}.")


def build(where: str, config: dict[str, Any], kind: type = object) -> Any:
    """A class is called with the config's other keys. A function is given them at each call."""
    if "_target_" not in config:
        raise UserError(f"{where} needs a _target_: the import path of its class.")
    is_function = not isinstance(import_named(config["_target_"]), type) and kind is object
    try:
        built = instantiate(config, _convert_="all", _partial_=is_function)
    except InstantiationException as error:
        raise UserError(f"{where} could not be built: {error.__cause__ or error}.") from None
    if not isinstance(built, kind):
        raise UserError(f"{where} is a {type(built).__name__}, not a {kind.__name__}.")
    return built


def build_loss(settings: Settings) -> Loss:
    loss = settings.loss
    _refuse_extra("loss", loss.extra)
    if loss.extra:
        return build("loss", loss.extra)
    kind = choose("loss", loss.name, LOSSES)
    return NegativeSampling(loss.negatives) if kind is NegativeSampling else kind()


def build_optimization(settings: Settings) -> Optimization:
    values, options = (
        settings.optim.model_dump(exclude=set(settings.optim.extra)),
        settings.optim.extra,
    )
    if target := options.pop("_target_", None):
        values["name"] = import_named(target)
    return Optimization(**values, options=options)


def build_metrics(settings: Settings) -> dict[str, Metric]:
    for name in {"em", "f1", "loss"} & set(settings.metrics):
        raise UserError(f"metrics.{name} would hide the official dev/{name}: give it another name.")
    return {k: build(f"metrics.{k}", v, Metric) for k, v in settings.metrics.items() if v}


def build_callbacks(settings: Settings) -> list[Callback]:
    callbacks = [build(f"callbacks.{k}", v, Callback) for k, v in settings.callbacks.items() if v]
    if any(isinstance(callback, GradientAccumulationScheduler) for callback in callbacks):
        raise UserError(
            "GradientAccumulationScheduler would change the number of steps, on which the rate's "
            "schedule and resuming depend: use +trainer.accumulate_grad_batches."
        )
    return callbacks
