"""The sentences that must stand beside a sweep's table."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from qa_lightning.config.papers import departures
from qa_lightning.data.downloads import SQUAD2_CHECKSUMS, SQUAD_CHECKSUMS
from qa_lightning.report.system import System, Systems, shared_terms
from qa_lightning.runs.run import Run

_SQUAD_VERSIONS = {"squad": "v1.1", "squad2": "v2.0"}


def _is_split_from_train(system: System) -> bool:
    return bool(system.config["data"]["holdout"]) or not system.runs[0].fingerprints.get("dev")


def _may_have_seen_dev(system: System) -> bool:
    """In run format 1, `init_from` split off a dev set without asking what its start had seen."""
    unchecked = any("dev_seen" not in run.metrics for run in system.finished)
    return bool(system.config["init_from"]) and _is_split_from_train(system) and unchecked


def _most(system: System, count: str) -> int:
    return max((run.metrics.get(count) or 0 for run in system.finished), default=0)


def _is_held_out(system: System) -> bool:
    seen = _may_have_seen_dev(system) or _most(system, "dev_seen")
    return _is_split_from_train(system) and not seen


def data_name(system: System) -> str:
    data, is_split = system.config["data"], _is_split_from_train(system)
    version, is_toy = _SQUAD_VERSIONS.get(data["name"]), data["name"] == "toy"
    file = Path(data["train" if is_split else "dev"] or data["name"]).name
    name = "toy (synthetic)" if is_toy else f"SQuAD {version}" if version else file
    if is_split:
        return f"part of {name}" + (", held out from train" if _is_held_out(system) else " train")
    if is_toy:
        return name
    official = (SQUAD_CHECKSUMS if version == "v1.1" else SQUAD2_CHECKSUMS)["dev"]
    if version and system.runs[0].fingerprints["dev"] != official:
        return f"a dev-{version}.json that is not SQuAD's official file"
    return f"{name} dev"


def stops(system: System) -> str:
    """Where the seeds that stopped early did so, and on which data they were watched."""
    early = [stop for run in system.finished if (stop := run.metrics.get("stopped_early"))]
    if not early:
        return ""
    steps = ", ".join(f"{stop['step']:,}" for stop in early)
    causes = ", ".join(dict.fromkeys(stop["by"] for stop in early))
    watched = "held-out data" if _is_held_out(system) else "dev"
    return f"step {steps} of {early[0]['of']:,}, by {causes}, on {watched}"


def listed(labels: Sequence[str], values: Sequence[Sequence[str]]) -> str:
    """Each value once, with the labels that it applies to unless that is all of them."""
    by_scope: dict[str, list[str]] = {}
    for value in dict.fromkeys(value for own in values for value in own):
        users = [label for label, own in zip(labels, values, strict=True) if value in own]
        others = [label for label in labels if label not in users]
        scope = f" for {', '.join(users)}"
        if len(others) + 1 < len(users) or not others:
            scope = f" for all but {', '.join(others)}" if others else ""
        by_scope.setdefault(scope, []).append(value)
    return "; ".join(", ".join(by_scope[scope]) + scope for scope in sorted(by_scope, key=bool))


def _listed(systems: Sequence[System], values: Sequence[Sequence[str]]) -> str:
    return listed([system.label for system in systems], values)


def warnings(systems: Sequence[System]) -> list[str]:
    """What a reader must know so as not to take the table for something else."""
    found = []
    if any(system.config["data"]["name"] == "toy" for system in systems):
        found.append("Synthetic data: these scores show that the code runs, and nothing more.")
    quoted = [system for system in systems if system.paper]
    if changes := _listed(quoted, [departures(system.config) for system in quoted]):
        found.append(f"Not a reproduction. Departures from the papers' settings: {changes}.")
    if unchecked := [system.label for system in systems if _may_have_seen_dev(system)]:
        found.append(
            f"Perhaps far too high: {', '.join(unchecked)} began from a reader that may have been "
            "trained on the questions that are scored here."
        )
    seen = [[f"{n:,} dev questions"] if (n := _most(s, "dev_seen")) else [] for s in systems]
    if any(seen):
        found.append(f"Optimistic: training included the passages of {_listed(systems, seen)}.")
    if early := [system for system in systems if stops(system)]:
        where = f", at {stops(early[0])}" if len(early) == 1 else ""
        found.append(
            f"Optimistic: {', '.join(system.label for system in early)} stopped early{where}. "
            "The questions that chose the step also give the scores."
        )
    return found


def _scored_on(system: System) -> str:
    counts = f"{system.finished[0].metrics['questions']:,} questions"
    if not_found := _most(system, "not_found"):
        counts += f", {not_found:,} whose answer is not in its passage"
    return f"{data_name(system)} ({counts})"


def _provenance(done: Sequence[System]) -> list[str]:
    """The data, the vectors or pretrained weights, any teacher, and the hardware."""
    sentences = {
        "Final weights, scored on": [[_scored_on(system)] for system in done],
        "Vectors:": [[s.config["embeddings"]["name"]] for s in done],
        "Pretrained weights:": [[s.config["model"].get("pretrained")] for s in done],
        "Distilled from": [[s.config.get("teacher")] for s in done],
        "Trained on": [
            [f"{run.metrics['hardware']} in {run.metrics['precision']}" for run in s.finished]
            for s in done
        ],
    }
    found = []
    for opening, values in sentences.items():
        known = [[str(value) for value in own if value not in (None, "none")] for own in values]
        if any(known):
            found.append(f"{opening} {_listed(done, known)}.")
    return found


def _about_differences(done: Sequence[System]) -> list[str]:
    compared = [(s, s.base, d) for s in done if s.base and (d := s.minus(s.base))]
    if not compared:
        return []
    bases = " or ".join(dict.fromkeys(base.label for _, base, _ in compared))
    opening = f"ΔF1 is against {bases}, with a paired interval that covers the choice of articles"
    without = [system.label for system, _, difference in compared if not difference.covers_seeds]
    if len(without) == len(compared):
        return [f"{opening}, but not of seed."]
    exceptions = f" (of articles alone for {', '.join(without)})" if without else ""
    found = [f"{opening} and of seed{exceptions}."]
    if any(len(s.finished) == 1 and d.covers_seeds for *pair, d in compared for s in pair):
        found.append("A line with one seed is given the variance of its model's other lines.")
    return found


def notes(systems: Sequence[System], rule: bool = True) -> list[str]:
    """`rule` names the decoding rule too, for a table that shows only one."""
    done = [system for system in systems if system.finished]
    found = [f"Overrides: {' '.join(shared)}."] if (shared := shared_terms(systems)) else []
    if done:
        found.append(" ".join(_provenance(done)))
    if rule and len(rules := {system.rule for system in systems}) == 1:
        found.append(f"EM and F1 are under the {rules.pop()} rule.")
    if sources := dict.fromkeys(s.paper.source.partition(", row")[0] for s in systems if s.paper):
        found.append(f"Paper figures are quoted from: {'; '.join(sources)}.")
    found += _about_differences(done)
    if any(len(system.finished) > 1 for system in systems):
        found.append("± is the standard deviation over seeds.")
    if any(s.runs[0].fingerprints["train"] != SQUAD_CHECKSUMS["train"] for s in systems if s.paper):
        found.append("The SQuAD training file used is not byte for byte the official one.")
    return found


def left_out(systems: Systems) -> list[str]:
    return [f"Left out: {sentence}" for sentence in systems.left_out]


def failures(systems: Sequence[System], known: Mapping[Path, str] | None = None) -> list[str]:
    """`known` adds the failures that a job could not write into its folder."""
    failed = (run for system in systems for run in system.runs if run.state == "failed")
    causes = {
        **{run.path: run.files.error.read_text("utf-8", "replace") for run in failed},
        **(known or {}),
    }
    return [f"Failed: {p.name}: {cause} Log: {Run(p).files.log}" for p, cause in causes.items()]
