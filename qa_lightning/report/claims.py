"""A verdict on each of the papers' claims."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from qa_lightning.config.papers import departures
from qa_lightning.report.statistics import Difference, same_weights_difference
from qa_lightning.report.system import System
from qa_lightning.runs.curve import read_curve

SUPPORTED, CONTRADICTED, UNCLEAR, UNTESTED = "supported", "contradicted", "can't tell", "not tested"
LITTLE = 2.0  # F1; the DCN report calls its own gap of 1.7 between H=4 and H=1 small


@dataclass
class Verdict:
    claim: str
    outcome: str
    evidence: list[str]
    provisional: bool = False
    """No configuration has a second seed, so the spread over seeds is unknown."""
    bounds: list[str] = field(default_factory=list)
    """For "can't tell": the largest effect that each undecided comparison allows."""

    def __str__(self) -> str:
        return self.outcome + (" (provisional)" if self.provisional else "")

    @property
    def allows(self) -> str:
        return f"The data allows at most {'; '.join(self.bounds)}." if self.bounds else ""


def judge_better(difference: Difference) -> str:
    return SUPPORTED if difference.low > 0 else CONTRADICTED if difference.high < 0 else UNCLEAR


def judge_similar(difference: Difference) -> str:
    if difference.low > -LITTLE and difference.high < LITTLE:
        return SUPPORTED
    return CONTRADICTED if difference.low > LITTLE or difference.high < -LITTLE else UNCLEAR


def _verdict(
    claim: str, pairs: dict[tuple[str, str], Difference | None], similar: bool = False
) -> Verdict:
    """The claim is that each pair's first beats its second or, if `similar`, lies near it."""
    outcomes, evidence, bounds = [], [], []
    for (first, second), difference in pairs.items():
        if difference is None:
            evidence.append(f"needs {first} and {second}")
            continue
        outcomes.append((judge_similar if similar else judge_better)(difference))
        evidence.append(f"{first} − {second}: {difference}")
        if outcomes[-1] == UNCLEAR and not np.isnan(difference.low):
            bounds.append(
                f"{max(-difference.low, difference.high):.1f} F1 between {first} and {second}"
                if similar
                else f"{difference.high:.1f} F1 for {first} over {second}"
            )
    if not outcomes:
        return Verdict(claim, UNTESTED, evidence)
    if CONTRADICTED in outcomes:
        return Verdict(claim, CONTRADICTED, evidence)
    outcome = SUPPORTED if outcomes == [SUPPORTED] * len(pairs) else UNCLEAR
    return Verdict(claim, outcome, evidence, bounds=bounds)


def _between_rows(
    claim: str, rows: dict[int, System], pairs: list[tuple[int, int]], similar: bool = False
) -> Verdict:
    differences = {
        (f"row {a}", f"row {b}"): rows[a].minus(rows.get(b)) if a in rows else None
        for a, b in pairs
    }
    verdict = _verdict(claim, differences, similar)
    if any(difference and not difference.covers_seeds for difference in differences.values()):
        verdict.provisional = verdict.outcome != UNCLEAR
        if verdict.bounds:
            verdict.bounds[-1] += ", leaving the seeds' noise aside"
    return verdict


def _table1(rows: dict[int, System]) -> list[Verdict]:
    vectors = _between_rows("GloVe 840B beats 6B", rows, [(8, 1)])
    used = [rows[row].config["embeddings"]["name"] for row in (8, 1) if row in rows]
    if len(used) == 2 and used != ["glove_840b", "glove_6b"]:
        vectors = Verdict(vectors.claim, UNTESTED, ["rows 8 and 1 did not use those vectors"])
    return [
        _between_rows("The cumulative loss is best", rows, [(1, 2), (1, 3), (1, 4)]),
        _between_rows("Component A helps", rows, [(1, 6)]),
        _between_rows(f"H matters little (under {LITTLE:g} F1)", rows, [(5, 1), (7, 1)], True),
        vectors,
    ]


def _reestimation(system: System | None) -> Verdict:
    claim, rules = "Re-estimation helps", ("reestimate", "argmax")
    if system is None or not all(map(system.has_rule, rules)):
        return Verdict(claim, UNTESTED, ["needs model=mpcm"])
    first, second = map(system.f1_under, rules)
    return _verdict(
        claim, {rules: same_weights_difference(first, second, system.column("document"))}
    )


def _saw_a_whole_epoch(system: System) -> bool:
    return any(row.get("epoch", 0) >= 1 for row in read_curve(system.finished[0].files.curve))


def verdicts(systems: Sequence[System]) -> list[Verdict]:
    """Nothing unless some system is one of the papers' experiments, on SQuAD."""
    if not any(system.paper for system in systems):
        return []
    done = [system for system in systems if system.paper and system.finished]
    usable = list(filter(_saw_a_whole_epoch, done))
    # Rows are compared only under the same overrides. Of several such tables, the one with the
    # most rows is judged.
    tables: dict[tuple[str, ...], dict[int, System]] = {}
    for system in usable:
        if system.config["row"]:
            tables.setdefault(tuple(system.terms[1:]), {})[system.config["row"]] = system
    terms, rows = max(tables.items(), key=lambda t: (len(t[1]), -len(t[0])), default=((), {}))
    found = _table1(rows)
    for verdict in found if len(tables) > 1 else ():
        verdict.evidence.append(f"with {' '.join(terms) or 'no overrides'}")
    mpcm = [system for system in usable if system.model == "mpcm"]
    found.append(_reestimation(min(mpcm, key=lambda s: len(departures(s.config)), default=None)))
    for verdict in found:
        if verdict.outcome == UNTESTED and len(usable) < len(done):
            verdict.evidence.append("runs shorter than an epoch don't count")
    return found
