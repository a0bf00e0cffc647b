"""Reads run folders, and gathers the runs that differ only in their seed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qa_lightning.errors import UserError
from qa_lightning.experiments.folder import RunFolder
from qa_lightning.experiments.papers import Published, published
from qa_lightning.experiments.settings import identity
from qa_lightning.storage import digest, read_json


def find_runs(folder: Path) -> list[RunFolder]:
    found = [RunFolder(path.parent) for path in sorted(folder.rglob("run.json"))]
    found = [run for run in found if run.config.exists()]
    if not found:
        raise UserError(f"There are no runs in {folder}.")
    return found


class Result:
    """One run, finished or not."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.state = folder, folder.state
        manifest = folder.read_manifest()
        self.terms: list[str] = manifest["terms"]
        self.fingerprints: dict[str, str] = manifest["fingerprints"]
        self.config = folder.read_config()
        self.metrics: dict[str, Any] = read_json(folder.metrics) if self.state == "finished" else {}

    @cached_property
    def answers(self) -> dict[str, Any]:
        """Per-question columns; see `scoring.write_answers`."""
        return read_json(self.folder.answers)


@dataclass(eq=False)
class Entry:
    """One line of a table: a configuration, at each of its seeds."""

    runs: list[Result]
    label: str = ""
    rule: str = ""
    """The decoding rule under which it is shown."""
    base: "Entry | None" = field(default=None, repr=False)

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
    def finished(self) -> list[Result]:
        return [run for run in self.runs if run.metrics]

    @cached_property
    def paper(self) -> Published | None:
        return published(self.config, self.runs[0].fingerprints)

    @property
    def dev_set(self) -> str:
        """Equal for entries that were scored on the same questions."""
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


def load_entries(folders: Sequence[RunFolder]) -> list[Entry]:
    grouped: dict[str, dict[int, Result]] = {}
    for run in map(Result, folders):
        settings = identity(run.config)
        seed = settings.pop("seed")
        seeds = grouped.setdefault(digest(settings, run.fingerprints), {})
        if seed not in seeds or not seeds[seed].metrics:  # a copy of a run is not another seed
            seeds[seed] = run
    entries = [Entry([seeds[seed] for seed in sorted(seeds)]) for seeds in grouped.values()]
    entries.sort(key=lambda e: (e.model != "fc_dcn", e.terms[0], len(e.terms), e.terms))
    shared = shared_terms(entries)
    rules = {entry.model: entry.paper.rule for entry in entries if entry.paper}
    for entry in entries:
        entry.label = " ".join(term for term in entry.terms if term not in shared)
        own = entry.config["decode"]["name"]
        entry.rule = own if own == "length_prior" else rules.get(entry.model, own)
        entry.base = _base(entry, entries)
    labels = [entry.label for entry in entries]
    for entry in entries:
        if labels.count(entry.label) > 1:
            entry.label += f" ({entry.runs[0].folder.path})"
    return entries


def shared_terms(entries: Sequence[Entry]) -> list[str]:
    return [term for term in entries[0].terms[1:] if all(term in e.terms for e in entries)]


def _base(entry: Entry, entries: list[Entry]) -> Entry | None:
    """Row 1 under the same overrides, if it is there; otherwise the model's first entry."""
    peers = [e for e in entries if (e.model, e.dev_set) == (entry.model, entry.dev_set)]
    first_rows = [e for e in peers if e.terms == ["row01", *entry.terms[1:]] and e is not entry]
    base = (first_rows or peers)[0]
    return None if base is entry else base
