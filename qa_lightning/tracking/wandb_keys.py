"""What a run tells W&B about itself: settings and numbers, never text from the data."""

import os
from typing import Any

from qa_lightning.config.papers import published
from qa_lightning.config.settings import flatten, identity
from qa_lightning.errors import UserError
from qa_lightning.runs.job import Job

COLUMNS = {
    "d": "embeddings.dim",
    "l": "model.hidden",
    "H": "model.iterations",
    "rate": "optim.lr",
    "dropout": "model.dropout",
    "loss": "loss.name",
    "model": "model.name",
    "vectors": "embeddings.name",
    "budget": "budget.name",
    "row": "row",
    "seed": "seed",
}


def is_logged_in() -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    import wandb
    from wandb.sdk.lib.wbauth import read_netrc_auth

    return read_netrc_auth(host=wandb.setup().settings.base_url) is not None


def require_login() -> None:
    if not is_logged_in():
        raise UserError("This needs a W&B account: run `wandb login` first. `report` needs none.")


def run_config(config: dict[str, Any]) -> dict[str, Any]:
    flat = {"model.iterations": 1, **flatten(config)}
    data = config["data"]["name"]
    return {
        **{column: flat.get(key) for column, key in COLUMNS.items()},
        "data": "toy (synthetic)" if data == "toy" else data,
        "settings": {key.replace(".", "/"): value for key, value in identity(config).items()},
    }


def run_summary(job: Job, metrics: dict[str, Any]) -> dict[str, float]:
    summary = {f"final/{key}": metrics[key] for key in ("em", "f1", "train_seconds")}
    for rule, scores in metrics["rules"].items():
        summary |= {f"rule/{rule}/{key}": scores[key] for key in ("em", "f1")}
    summary |= {f"type/{name}/f1": scores["f1"] for name, scores in metrics["by_type"].items()}
    if paper := published(job.settings.model_dump(), job.fingerprints):
        ours = metrics["rules"][paper.rule]
        summary |= {"paper/em": paper.em, "paper/f1": paper.f1}
        summary |= {"paper_rule/em": ours["em"], "paper_rule/f1": ours["f1"]}
    return summary
