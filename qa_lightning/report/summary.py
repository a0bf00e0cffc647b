"""The results as tables, with the notes that must stand beside them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from qa_lightning.config.papers import MPCM_TABLE, departures
from qa_lightning.data.downloads import SQUAD_CHECKSUMS
from qa_lightning.errors import printable
from qa_lightning.report.claims import verdicts
from qa_lightning.report.statistics import Difference, compare
from qa_lightning.report.system import System, load_systems, shared_terms
from qa_lightning.report.table import Table
from qa_lightning.runs.run import Run

_ROW_NAMES = {
    1: "base", 2: "last loss", 3: "neg. sampling", 4: "weighted loss", 5: "H=1", 6: "without A",
    7: "H=10", 8: "d=300", 9: "l=200 drop=.3", 10: "l=200 drop=.3 lr=.01", 11: "l=200 lr=.01",
    12: "l=200 drop=.5", 13: "d=l=50 drop=0",
}  # fmt: skip


def title(system: System) -> str:
    """The label, with a reminder of what an unchanged row of Table 1 tests."""
    hint = _ROW_NAMES.get(system.config["row"])
    return f"{system.label} {hint}" if hint and " " not in system.label else system.label


def _mean(values: np.ndarray) -> str:
    spread = f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else ""
    return f"{values.mean():.1f}{spread}" if len(values) else ""


def against_base(system: System) -> Difference | None:
    return (
        compare(system, system.base)
        if system.base and system.finished and system.base.finished
        else None
    )


def main_table(systems: Sequence[System]) -> Table:
    several_rules = len({system.rule for system in systems}) > 1
    several_seeds = any(len(system.runs) > 1 for system in systems)
    rows = []
    for system in systems:
        by_first = system.paper and system.model == "fc_dcn"  # as that report seems to score
        paper, waiting = system.paper, [run.state for run in system.runs if not run.metrics]
        rows.append([
            title(system),
            system.rule if several_rules else "",
            len(system.finished) if several_seeds else "",
            _mean(system.scores("em")),
            _mean(system.scores("f1")),
            f"{paper.em:.1f}" if paper else "",
            f"{paper.f1:.1f}" if paper else "",
            str(against_base(system) or ""),
            _mean(system.scores("first_reference", "f1")) if by_first else "",
            _mean(system.scores("f1", rule="best_span")) if system.rule != "best_span" else "",
            ", ".join(dict.fromkeys(waiting)),
        ])  # fmt: skip
    header = [
        "Run", "Rule", "Seeds", "EM", "F1", "Paper EM", "Paper F1", "ΔF1 [95%]", "F1, first ref.",
        "F1, best_span", "State",
    ]  # fmt: skip
    return Table(header, rows).without_empty_columns()


def numeric_table(systems: Sequence[System]) -> Table:
    """The same as one number per cell, for a spreadsheet."""
    records: list[dict[str, Any]] = []
    for system in systems:
        record: dict[str, Any] = {
            "run": system.label,
            "data": data_name(system),
            "vectors": system.config["embeddings"]["name"],
            "rule": system.rule,
            "seeds": len(system.finished),
        }
        for name in ("em", "f1"):
            values = system.scores(name)
            record[name] = round(values.mean(), 3) if len(values) else ""
            record[f"{name}_sd"] = round(values.std(ddof=1), 3) if len(values) > 1 else ""
            record[f"paper_{name}"] = getattr(system.paper, name, "")
        difference = against_base(system) or (np.nan,) * 3
        for name, value in zip(("delta_f1", "delta_low", "delta_high"), difference, strict=True):
            record[name] = "" if np.isnan(value) else round(value, 3)
        record["base"] = system.base.label if system.base else ""
        record["departures"] = "; ".join(departures(system.config)) if system.paper else ""
        records.append(record)
    return Table(list(records[0]), [list(r.values()) for r in records]).without_empty_columns()


def rules_table(system: System) -> Table:
    """Every decoding rule, from the same weights."""
    quoted = MPCM_TABLE if system.paper and system.model == "mpcm" else {}
    if system.paper and not quoted:
        quoted = {system.paper.rule: (system.paper.em, system.paper.f1)}
    rows = [
        [rule, *(_mean(system.scores(name, rule=rule)) for name in ("em", "f1"))]
        + [f"{value:.1f}" if value else "" for value in quoted.get(rule, (0, 0))]
        for rule in system.finished[0].metrics["rules"]
    ]
    return Table(
        ["Decoding rule", "EM", "F1", "Paper EM", "Paper F1"], rows
    ).without_empty_columns()


def data_name(system: System) -> str:
    data = system.config["data"]
    if data["name"] == "toy":
        return "toy (synthetic)"
    name = "SQuAD v1.1" if data["name"] == "squad" else Path(data["dev"] or data["train"]).name
    if not (dev := system.runs[0].fingerprints.get("dev")):
        return f"part of {name}, held out from train"
    if data["name"] == "squad" and dev != SQUAD_CHECKSUMS["dev"]:
        return "a dev-v1.1.json that is not SQuAD's official file"
    return f"{name} dev"


def _listed(systems: Sequence[System], values: Sequence[Sequence[str]]) -> str:
    """Each value once, with the systems that it applies to unless that is all of them."""
    labels = [system.label for system in systems]
    by_scope: dict[str, list[str]] = {}
    for value in dict.fromkeys(value for own in values for value in own):
        users = [label for label, own in zip(labels, values, strict=True) if value in own]
        others = [label for label in labels if label not in users]
        scope = f" for {', '.join(users)}"
        if len(others) + 1 < len(users) or not others:
            scope = f" for all but {', '.join(others)}" if others else ""
        by_scope.setdefault(scope, []).append(value)
    return "; ".join(", ".join(by_scope[scope]) + scope for scope in sorted(by_scope, key=bool))


def warnings(systems: Sequence[System]) -> list[str]:
    """What a reader must know so as not to take the table for something else."""
    found = []
    if any(system.config["data"]["name"] == "toy" for system in systems):
        found.append("Synthetic data: these scores show that the code runs, and nothing more.")
    quoted = [system for system in systems if system.paper]
    if listed := _listed(quoted, [departures(system.config) for system in quoted]):
        found.append(f"Not a reproduction. Departures from the papers' settings: {listed}.")
    return found


def notes(systems: Sequence[System], rule: bool = True) -> list[str]:
    """`rule` names the decoding rule too, for a table that shows only one."""
    done = [system for system in systems if system.finished]
    found = [f"Overrides: {' '.join(shared)}."] if (shared := shared_terms(systems)) else []
    if done:
        scored = [
            [f"{data_name(e)} ({e.finished[0].metrics['questions']:,} questions)"] for e in done
        ]
        machines = [
            list({f"{r.metrics['hardware']} in {r.metrics['precision']}": 0 for r in e.finished})
            for e in done
        ]
        vectors = [[system.config["embeddings"]["name"]] for system in done]
        found.append(
            f"Final weights, scored on {_listed(done, scored)}. "
            f"Vectors: {_listed(done, vectors)}. "
            f"Trained on {_listed(done, machines)}."
        )
    if rule and len(rules := {system.rule for system in systems}) == 1:
        found.append(f"EM and F1 are under the {rules.pop()} rule.")
    if sources := dict.fromkeys(e.paper.source.partition(", row")[0] for e in systems if e.paper):
        found.append(f"Paper figures are quoted from: {'; '.join(sources)}.")
    if bases := dict.fromkeys(e.base.label for e in done if e.base and e.base.finished):
        found.append(
            f"ΔF1 is against {' or '.join(bases)}, with a paired bootstrap interval over articles, "
            "which does not cover the choice of seed."
        )
    if any(len(system.finished) > 1 for system in systems):
        found.append("± is the standard deviation over seeds.")
    if any(e.runs[0].fingerprints["train"] != SQUAD_CHECKSUMS["train"] for e in systems if e.paper):
        found.append("The SQuAD training file used is not byte for byte the official one.")
    return found


def failures(systems: Sequence[System], known: Mapping[Path, str] | None = None) -> list[str]:
    """`known` adds the failures that a job could not write into its folder."""
    folders = (run for system in systems for run in system.runs if run.state == "failed")
    causes = {
        **{folder.path: folder.files.error.read_text() for folder in folders},
        **(known or {}),
    }
    return [f"Failed: {p.name}: {cause} Log: {Run(p).files.log}" for p, cause in causes.items()]


def _print_table(table: Table) -> None:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(table.header):
        heading = Text(name.replace(", ", ",\n").replace("Paper ", "Paper\n"))
        shown.add_column(heading, justify="right" if index else "left")
    for row in table.rows:
        shown.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(width=1000).print(shown)  # a narrow terminal may wrap a line, but must cut no number


def print_systems(systems: Sequence[System], known: Mapping[Path, str] | None = None) -> None:
    if len(systems) > 1 or not systems[0].finished:
        _print_table(main_table(systems))
    for system in systems:
        if system.finished and (len(systems) == 1 or (system.paper and system.model == "mpcm")):
            print(printable(system.label))
            _print_table(rules_table(system))
    lines = [*warnings(systems), *notes(systems, rule=len(systems) > 1)]
    if len(systems) > 1:
        lines += [f"{verdict.claim}: {verdict}." for verdict in verdicts(systems)]
    print(*map(printable, [*lines, *failures(systems, known)]), sep="\n")


def print_results(folders: Sequence[Run], known: Mapping[Path, str] | None = None) -> None:
    print_systems(load_systems(folders), known)
