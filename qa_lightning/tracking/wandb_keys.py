"""What a run tells W&B about itself: settings and numbers, never text from the data."""

from dataclasses import dataclass
from typing import Any

from qa_lightning.config.papers import published
from qa_lightning.config.settings import PATHS, flatten, identity
from qa_lightning.runs.job import Job
from qa_lightning.runs.run import Run
from qa_lightning.storage import digest
from qa_lightning.tracking.privacy import public_key, public_value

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


@dataclass
class Description:
    """Of a job as it starts, or of a run's folder later on. Both give the same keys."""

    settings: dict[str, Any]
    terms: list[str]
    fingerprints: dict[str, str]

    @classmethod
    def of_job(cls, job: Job) -> "Description":
        return cls(job.settings.model_dump(), job.terms, job.fingerprints)

    @classmethod
    def of_run(cls, run: Run) -> "Description":
        return cls(run.config, run.terms, run.fingerprints)

    def default_name(self) -> str:
        return f"{self._label()} seed={self.settings['seed']}"

    def config(self) -> dict[str, Any]:
        exact = identity(self.settings)
        sent = exact | {key: path for key, path in flatten(self.settings).items() if key in PATHS}
        public = {public_key(key, sent): self._public(key, value) for key, value in sent.items()}
        flat = {"model.iterations": 1, **public}
        # Runs share a `system` only if they differ in nothing but the seed, whatever their names.
        same_but_seed = digest(repr(sorted((exact | {"seed": 0}).items())), self.fingerprints)
        return {
            **{column: flat.get(key) for column, key in COLUMNS.items()},
            "data": "toy (synthetic)" if flat["data.name"] == "toy" else flat["data.name"],
            "system": f"{self.settings.get('name') or self._label()} ({same_but_seed[:6]})",
            "settings": {key.replace(".", "/"): value for key, value in public.items()},
        }

    def summary(self, metrics: dict[str, Any]) -> dict[str, float]:
        final = metrics.get("extra", {}) | metrics  # `extra` has the user's own metrics
        summary = {f"final/{key}": value for key, value in final.items()}
        for rule, scores in metrics["rules"].items():
            summary |= {f"rule/{rule}/{key}": scores[key] for key in ("em", "f1")}
        summary |= {f"type/{name}/f1": scores["f1"] for name, scores in metrics["by_type"].items()}
        if paper := published(self.settings, self.fingerprints):
            ours = metrics["rules"][paper.rule]
            summary |= {"paper/em": paper.em, "paper/f1": paper.f1}
            summary |= {"paper_rule/em": ours["em"], "paper_rule/f1": ours["f1"]}
        return {key: value for key, value in summary.items() if type(value) in (int, float)}

    def _public(self, key: str, value: Any) -> Any:
        return public_value(key, value, self.settings["logger"].get("reveal", ()))

    def _label(self) -> str:
        """The run's label in tables, with the user's own text hidden."""
        flat, words = flatten(self.settings), []
        for term in self.terms:
            key, is_override, typed = term.partition("=")
            if is_override:
                # `loss=last` chooses from a group, and so sets `loss.name`.
                setting = f"{key}.name" if f"{key}.name" in flat else key
                value = self._public(setting, flat.get(setting, typed))
                words.append(f"{public_key(key, flat)}={value}")
            else:
                words.append(public_value("model.name", term))
        return " ".join(words)
