"""A sweep's results as tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qa_lightning.config.papers import MPCM_TABLE, departures
from qa_lightning.errors import printable
from qa_lightning.report.claims import verdicts
from qa_lightning.report.notes import data_name, failures, left_out, notes, stops, warnings
from qa_lightning.report.system import System, Systems, load_systems
from qa_lightning.report.table import Table
from qa_lightning.runs.run import Run


def _mean(values: np.ndarray, form: str = ".1f") -> str:
    spread = f" ± {values.std(ddof=1):{form}}" if len(values) > 1 else ""
    return f"{values.mean():{form}}{spread}" if len(values) else ""


def _own_metrics(system: System) -> dict[str, np.ndarray]:
    """The user's metrics, by seed."""
    found: dict[str, list[float]] = {}
    for run in system.finished:
        for name, value in run.metrics.get("extra", {}).items():
            if value is not None:
                found.setdefault(name, []).append(value)
    return {name: np.array(values, float) for name, values in found.items()}


def _teacher(system: System) -> str:
    return system.config.get("teacher") or ""


def main_table(systems: Sequence[System]) -> Table:
    several_rules = len({system.rule for system in systems}) > 1
    several_seeds = any(len(system.runs) > 1 for system in systems)
    several_bases = len({system.base for system in systems} - {None}) > 1
    records = []
    for system in systems:
        paper, difference = system.paper, system.minus(system.base)
        by_first = paper and system.model == "fc_dcn"  # as the DCN report seems to score
        other_rule = system.rule != "best_span" and system.has_rule("best_span")
        record = {
            "Run": system.title,
            "Teacher": _teacher(system),
            "Rule": system.rule if several_rules else "",
            "Seeds": len(system.finished) if several_seeds else "",
            "EM": _mean(system.scores("em")),
            "F1": _mean(system.scores("f1")),
            "Paper EM": f"{paper.em:.1f}" if paper else "",
            "Paper F1": f"{paper.f1:.1f}" if paper else "",
            "ΔF1 [95%]": str(difference or ""),
            "Against": system.base.label if several_bases and difference and system.base else "",
            "F1, first ref.": _mean(system.scores("first_reference", "f1")) if by_first else "",
            "F1, best_span": _mean(system.scores("f1", rule="best_span")) if other_rule else "",
            "Stopped early": stops(system),
            "State": ", ".join(dict.fromkeys(run.state for run in system.runs if not run.metrics)),
        }
        for name, values in _own_metrics(system).items():
            record[f"own {name}" if name in record else name] = _mean(values, ".4g")
        records.append(record)
    return Table.from_records(records)


def numeric_table(systems: Sequence[System]) -> Table:
    """The same as one number per cell, for a spreadsheet."""
    records = []
    for system in systems:
        record: dict[str, Any] = {
            "run": system.label,
            "data": data_name(system),
            "vectors": system.config["embeddings"]["name"],
            "pretrained": system.config["model"].get("pretrained") or "",
            "teacher": _teacher(system),
            "rule": system.rule,
            "seeds": len(system.finished),
        }
        for name in ("em", "f1"):
            values = system.scores(name)
            record[name] = round(values.mean(), 3) if len(values) else ""
            record[f"{name}_sd"] = round(values.std(ddof=1), 3) if len(values) > 1 else ""
            record[f"paper_{name}"] = getattr(system.paper, name, "")
        difference = (system.minus(system.base) or (np.nan,) * 3)[:3]
        for name, value in zip(("delta_f1", "delta_low", "delta_high"), difference, strict=True):
            record[name] = "" if np.isnan(value) else round(value, 3)
        record["base"] = system.base.label if system.base else ""
        for name in ("not_found", "dev_seen"):
            record[name] = (system.finished and system.finished[0].metrics.get(name)) or ""
        record["stopped_early"] = stops(system)
        record["departures"] = "; ".join(departures(system.config)) if system.paper else ""
        record |= {f"extra/{name}": own.mean() for name, own in _own_metrics(system).items()}
        records.append(record)
    return Table.from_records(records)


def rules_table(system: System) -> Table:
    """Every decoding rule, from the same weights."""
    quoted = MPCM_TABLE if system.paper and system.model == "mpcm" else {}
    if system.paper and not quoted:
        quoted = {system.paper.rule: (system.paper.em, system.paper.f1)}
    rows = [
        [rule, *(_mean(system.scores(name, rule=rule)) for name in ("em", "f1"))]
        + [f"{value:.1f}" if value else "" for value in quoted.get(rule, (0, 0))]
        for rule in filter(system.has_rule, system.finished[0].metrics["rules"])
    ]
    header = ["Decoding rule", "EM", "F1", "Paper EM", "Paper F1"]
    return Table(header, rows).without_empty_columns()


def print_systems(systems: Systems, known: Mapping[Path, str] | None = None) -> None:
    """`known` adds the failures that a job could not write into its folder."""
    alone = len(systems) == 1 and bool(systems[0].finished)
    if not alone:
        main_table(systems).print()
    for system in systems:
        if alone or (system.finished and system.paper and system.model == "mpcm"):
            print(printable(system.label))
            rules_table(system).print()
    own = _own_metrics(systems[0]) if alone else {}
    lines = [f"{name}: {_mean(values, '.4g')}" for name, values in own.items()]
    lines += [*warnings(systems), *notes(systems, rule=len(systems) > 1)]
    if len(systems) > 1:
        lines += [f"{v.claim}: {v}. {v.allows}".strip() for v in verdicts(systems)]
    print(*map(printable, [*lines, *failures(systems, known), *left_out(systems)]), sep="\n")


def print_results(runs: Sequence[Run], known: Mapping[Path, str] | None = None) -> None:
    print_systems(load_systems(runs), known)
