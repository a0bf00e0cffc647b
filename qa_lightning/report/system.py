"""A system: the runs that differ only in their seed, which share a line in a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from qa_lightning.config.papers import Published, published
from qa_lightning.config.settings import identity
from qa_lightning.runs.run import Run
from qa_lightning.storage import digest


@dataclass(eq=False)
class System:
    """One line of a table: a configuration, at each of its seeds."""

    runs: list[Run]
    label: str = ""
    rule: str = ""
    """The decoding rule under which it is shown."""
    base: "System | None" = field(default=None, repr=False)

    @property
    def config(self) -> dict[str, Any]:
        return self.runs[0].config

    @property
    def terms(self) -> list[str]:
        return self.runs[0].terms

    @property
    def model(self) -> str:
        return self.config["model"]["name"]

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.metrics]

    @cached_property
    def paper(self) -> Published | None:
        return published(self.config, self.runs[0].fingerprints)

    @property
    def dev_set(self) -> str:
        """Equal for systems that were scored on the same questions."""
        fingerprints = self.runs[0].fingerprints
        return fingerprints.get("dev") or digest(
            fingerprints["train"], self.config["data"]["holdout"]
        )

    def scores(self, *keys: str, rule: str | None = None) -> np.ndarray:
        """A figure of `metrics.json`, for each finished seed."""
        values = [run.metrics["rules"][rule or self.rule] for run in self.finished]
        for key in keys:
            values = [value[key] for value in values]
        return np.array(values)

    def column(self, name: str) -> np.ndarray:
        """A property of each scored question."""
        answers = self.finished[0].answers
        return np.array(answers[name])[answers["answerable"]]

    def question_f1(self, rule: str | None = None) -> np.ndarray:
        """Each scored question's F1, averaged over the seeds."""
        f1 = [run.answers["rules"][rule or self.rule]["f1"] for run in self.finished]
        return np.mean(f1, 0)[self.finished[0].answers["answerable"]]


def load_systems(runs: Sequence[Run]) -> list[System]:
    grouped: dict[str, dict[int, Run]] = {}
    for run in runs:
        settings = identity(run.config)
        seed = settings.pop("seed")
        seeds = grouped.setdefault(digest(settings, run.fingerprints), {})
        if seed not in seeds or not seeds[seed].metrics:  # a copy of a run is not another seed
            seeds[seed] = run
    systems = [System([seeds[seed] for seed in sorted(seeds)]) for seeds in grouped.values()]
    systems.sort(key=lambda e: (e.model != "fc_dcn", e.terms[0], len(e.terms), e.terms))
    shared = shared_terms(systems)
    rules = {system.model: system.paper.rule for system in systems if system.paper}
    for system in systems:
        system.label = " ".join(term for term in system.terms if term not in shared)
        own = system.config["decode"]["name"]
        system.rule = own if own == "length_prior" else rules.get(system.model, own)
        system.base = _base(system, systems)
    labels = [system.label for system in systems]
    for system in systems:
        if labels.count(system.label) > 1:
            system.label += f" ({system.runs[0].path})"
    return systems


def shared_terms(systems: Sequence[System]) -> list[str]:
    return [term for term in systems[0].terms[1:] if all(term in e.terms for e in systems)]


def _base(system: System, systems: list[System]) -> System | None:
    """Row 1 under the same overrides, if it is there; otherwise the model's first system."""
    peers = [e for e in systems if (e.model, e.dev_set) == (system.model, system.dev_set)]
    first_rows = [e for e in peers if e.terms == ["row01", *system.terms[1:]] and e is not system]
    base = (first_rows or peers)[0]
    return None if base is system else base
