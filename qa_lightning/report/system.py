"""A system: the runs that differ only in their seed, which share a line in a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from qa_lightning.config.papers import PLAIN_RULES, Published, published
from qa_lightning.config.settings import identity
from qa_lightning.errors import UserError
from qa_lightning.report.checks import damage, scored_questions
from qa_lightning.report.labels import differing_terms, row_hint, true_terms
from qa_lightning.report.statistics import Difference, Sample, paired_difference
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
    """The line that its ΔF1 is against."""
    relatives: list["System"] = field(default_factory=list, repr=False)
    """The finished lines of the same model that were scored on the same questions."""

    @property
    def config(self) -> dict[str, Any]:
        return self.runs[0].config

    @cached_property
    def terms(self) -> list[str]:
        return true_terms(self.runs[0])

    @property
    def title(self) -> str:
        """The label, with a reminder of what a row of Table 1 tests."""
        hint = row_hint(self.config) if self.label == f"row{self.config['row'] or 0:02}" else ""
        return f"{self.label} {hint}".strip()

    @property
    def model(self) -> str:
        return self.config["model"]["name"]

    @property
    def position(self) -> int:
        return min(run.position for run in self.runs)

    @property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.metrics]

    @cached_property
    def paper(self) -> Published | None:
        return published(self.config, self.runs[0].fingerprints)

    @property
    def dev_set(self) -> str:
        """Equal for systems that were to be scored on the same file, or the same part of it."""
        fingerprints, data = self.runs[0].fingerprints, self.config["data"]
        source = fingerprints.get("dev") or fingerprints["train"], data["holdout"]
        columns = {field: name for field, name in data["columns"].items() if name}
        return digest(source, columns, data["no_answer"])

    @cached_property
    def questions(self) -> str:
        """Equal for finished systems that can be compared question by question."""
        return digest(self.dev_set, _questions(self.finished[0]))

    def has_rule(self, rule: str) -> bool:
        return all(rule in run.metrics["rules"] for run in self.finished)

    def scores(self, *keys: str, rule: str | None = None) -> np.ndarray:
        """A figure of `metrics.json`, for each finished seed."""
        values = [run.metrics["rules"][rule or self.rule] for run in self.finished]
        for key in keys:
            values = [value[key] for value in values]
        return np.array(values)

    def column(self, name: str) -> np.ndarray:
        """A property of each scored question."""
        return np.array(self.finished[0].answers[name])[scored_questions(self.finished[0])]

    def f1_under(self, rule: str) -> np.ndarray:
        """(seeds, scored questions)."""
        f1 = np.array([run.answers["rules"][rule]["f1"] for run in self.finished], float)
        return f1[:, scored_questions(self.finished[0])]

    @cached_property
    def f1(self) -> np.ndarray:
        return self.f1_under(self.rule)

    def minus(self, other: "System | None") -> Difference | None:
        """The difference in F1; None unless both have been scored on the same questions."""
        if not (other and self.finished and other.finished and self.questions == other.questions):
            return None
        first, second = (Sample(s.f1, [r.f1 for r in s.relatives]) for s in (self, other))
        return paired_difference(first, second, self.column("document"))


class Systems(list[System]):
    """A table's lines, and a sentence for each run that was left out of them."""

    def __init__(self, systems: Sequence[System] = (), left_out: Sequence[str] = ()) -> None:
        super().__init__(systems)
        self.left_out = list(left_out)


def load_systems(runs: Sequence[Run]) -> Systems:
    systems = _grouped(runs)
    if runs and not systems:
        raise UserError(" ".join(systems.left_out))
    systems.sort(key=lambda s: (s.model != "fc_dcn", s.terms[0], s.position, len(s.terms), s.terms))
    _label(systems)
    papers_rules = {system.model: system.paper.rule for system in systems if system.paper}
    finished = [system for system in systems if system.finished]
    for system in systems:
        own = system.config["decode"]["name"]
        rule = papers_rules.get(system.model, own) if own in PLAIN_RULES else own
        system.rule = rule if system.has_rule(rule) else own
        system.base = _base(system, systems)
    for system in finished:
        kind = system.model, system.questions
        system.relatives = [other for other in finished if (other.model, other.questions) == kind]
    return systems


def shared_terms(systems: Sequence[System]) -> list[str]:
    return [term for term in systems[0].terms[1:] if all(term in s.terms for s in systems)]


def _questions(run: Run) -> list[Any]:
    return [run.answers["document"], scored_questions(run).tolist()]


def _grouped(runs: Sequence[Run]) -> Systems:
    grouped: dict[str, dict[int, Run]] = {}
    left_out = []
    for run in runs:
        if sentence := damage(run):
            left_out.append(sentence)
            continue
        settings = identity(run.config)
        seed = settings.pop("seed")
        name = run.config.get("name")
        seeds = grouped.setdefault(
            digest(repr(sorted(settings.items())), run.fingerprints, name), {}
        )
        sibling = next((other for other in seeds.values() if other.metrics), None)
        if run.metrics and sibling and _questions(run) != _questions(sibling):
            left_out.append(
                f"{run.files.answers} holds other questions than {sibling.files.answers}, "
                "though their settings differ only in the seed."
            )
        else:  # a copy of a run is not another seed: keep a finished one, the first asked for
            seeds[seed] = min(seeds.get(seed, run), run, key=lambda r: (not r.metrics, r.position))
    systems = [System([seeds[seed] for seed in sorted(seeds)]) for seeds in grouped.values()]
    return Systems(systems, left_out)


def _label(systems: Sequence[System]) -> None:
    """By its name or its own terms; then, where lines would read alike, by whatever parts them."""
    shared = shared_terms(systems) if systems else []
    for system in systems:
        own = " ".join(term for term in system.terms if term not in shared)
        system.label = system.config.get("name") or own
    for alike in _namesakes(systems):
        for system, terms in zip(alike, differing_terms([s.config for s in alike]), strict=True):
            typed = [term for term in system.terms if not all(term in s.terms for s in alike)]
            by_terms = len({tuple(s.terms) for s in alike}) == len(alike)
            system.label = " ".join([system.label, *(typed if by_terms else terms)])
    for alike in _namesakes(systems):
        for system in alike:
            system.label += f" ({system.runs[0].path})"


def _namesakes(systems: Sequence[System]) -> list[list[System]]:
    by_label: dict[str, list[System]] = {}
    for system in systems:
        by_label.setdefault(system.label, []).append(system)
    return [alike for alike in by_label.values() if len(alike) > 1]


def _base(system: System, systems: Sequence[System]) -> System | None:
    """Row 1 under the same overrides, if it is there; otherwise the first job that was asked for.

    Beside row 1, another model's lines are an experiment of their own, with their own first job.
    """
    peers = [other for other in systems if other.dev_set == system.dev_set]
    if any(other.terms[0] == "row01" for other in peers):
        peers = [other for other in peers if other.model == system.model]
    first_rows = [other for other in peers if other.terms[0] == "row01"]
    matching = [s for s in first_rows if s.terms[1:] == system.terms[1:] and s is not system]
    base = min(matching or first_rows or peers, key=lambda other: other.position)
    return None if base is system else base
