"""What a run takes from the reader that `init_from` names."""

from typing import Any

from hydra import compose
from omegaconf import OmegaConf

from qa_lightning.config.papers import ROW_KEYS
from qa_lightning.config.settings import flatten
from qa_lightning.errors import UserError
from qa_lightning.imports import require_ours, targets_in
from qa_lightning.models.stored import StoredModel

_SECTIONS = ("model", "embeddings", "loss", "optim")


def starting_point(values: dict[str, Any]) -> StoredModel:
    """Code that the config names is the user's own choice, so the reader may name it too."""
    start = StoredModel.load(str(values["init_from"]), trust=True).with_weights()
    if not values["trust"]:
        inherited = [(start.about.get("settings") or {}).get(section) for section in _SECTIONS]
        for name in {start.model_class, *targets_in(inherited)} - set(targets_in(values)):
            require_ours(name, values["init_from"])
    return start


def inherit(values: dict[str, Any], asked: dict[str, str]) -> None:
    """Puts the reader's model, vectors, loss and optimizer wherever the user chose nothing.

    A setting counts as chosen if an override, a group's choice or a sweep gave it: that is, if it
    was named, or differs from the plain defaults. A row of Table 1 chooses all of its columns.
    """
    start = starting_point(values)
    if (source := start.about.get("settings")) is None:
        if values["model"].get("_target_") != start.model_class:
            raise UserError(
                f"{start.source} holds a {start.model_class}, and no settings: name its model= too."
            )
        return
    # `data=toy` picks random vectors only to spare a download, which is no choice of the user's.
    plain: Any = OmegaConf.to_container(
        compose("config", ["data=toy"] * (values["data"]["name"] == "toy"))
    )
    defaults = flatten(plain)
    chosen = {
        *asked,
        *(key for key, value in flatten(values).items() if defaults.get(key) != value),
    }
    if values["row"]:
        chosen |= {*ROW_KEYS, "loss", "model.name", "model.encoder", "model.filter"}
    for section in ("model", "embeddings"):
        ours, theirs = values[section]["name"], source[section]["name"]
        if {section, f"{section}.name"} & chosen and ours != theirs:
            raise UserError(f"{start.source} was trained with {section}={theirs}, not {ours}.")
    for section in _SECTIONS:
        keys = {key.split(".")[1] for key in chosen if key.startswith(f"{section}.")}
        another_kind = section in ("loss", "optim") and keys & {"name", "_target_"}
        if section == "loss" and (another_kind or "loss" in chosen):
            continue
        if "model" in chosen and section in ("model", "optim"):  # a model brings its own settings
            keys |= set(values[section]) - {"pretrained"}
        elif section == "model":  # budget=cpu gives the default model a pool, which this may lack
            keys = {key for key in keys if key in source["model"] or f"model.{key}" in asked}
        inherited = {
            k: v for k, v in source[section].items() if k in values[section] or not another_kind
        }
        own = {key: value for key, value in values[section].items() if key in keys}
        values[section] = inherited | ({"_target_": None} if another_kind else {}) | own
    if "model.pretrained" in asked:
        raise UserError(
            f"model.pretrained can't be changed, as the weights come from {start.source}."
        )
    if values["embeddings"]["dim"] != (dim := source["embeddings"]["dim"]) and dim:
        raise UserError(
            f"{start.source} was trained with embeddings.dim={dim}, "
            f"not {values['embeddings']['dim']}."
        )
