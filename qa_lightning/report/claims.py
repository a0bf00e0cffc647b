"""A verdict on each of the reports' claims."""

from collections.abc import Sequence
from dataclasses import dataclass

from qa_lightning.config.papers import departures
from qa_lightning.report.statistics import Difference, compare, seed_margin
from qa_lightning.report.system import System
from qa_lightning.runs.curve import read_curve

SUPPORTED, CONTRADICTED, UNCLEAR, UNTESTED = "supported", "contradicted", "can't tell", "not tested"
LITTLE = 2.0  # F1; the report calls its own gap of 1.7 between H=4 and H=1 small


@dataclass
class Verdict:
    claim: str
    outcome: str
    evidence: list[str]
    provisional: bool = False
    """No configuration has a second seed, so the spread over seeds is unknown."""

    def __str__(self) -> str:
        return self.outcome + (" (provisional)" if self.provisional else "")


def _widened(difference: Difference, margin: float | None) -> tuple[float, float]:
    """The range that neither the choice of articles nor the seeds rule out. NaN stays NaN."""
    mean, low, high = difference
    return min(low, mean - (margin or 0)), max(high, mean + (margin or 0))


def judge_better(difference: Difference, margin: float | None) -> str:
    low, high = _widened(difference, margin)
    return SUPPORTED if low > 0 else CONTRADICTED if high < 0 else UNCLEAR


def judge_similar(difference: Difference, margin: float | None) -> str:
    low, high = _widened(difference, margin)
    if low > -LITTLE and high < LITTLE:
        return SUPPORTED
    return CONTRADICTED if low > LITTLE or high < -LITTLE else UNCLEAR


def _between_rows(
    claim: str, rows: dict[int, System], pairs: list[tuple[int, int]], similar: bool = False
) -> Verdict:
    outcomes, evidence, margin = [], [], None
    for first, second in pairs:
        if first not in rows or second not in rows:
            evidence.append(f"needs rows {first} and {second}")
            continue
        seeds = len(rows[first].finished), len(rows[second].finished)
        margin = seed_margin([system.scores("f1") for system in rows.values()], seeds)
        difference = compare(rows[first], rows[second])
        outcomes.append((judge_similar if similar else judge_better)(difference, margin))
        seeds_note = "" if margin is None else f", seeds ±{margin:.1f}"
        evidence.append(f"row {first} − row {second}: {difference}{seeds_note}")
    if not outcomes:
        return Verdict(claim, UNTESTED, evidence)
    outcome = SUPPORTED if outcomes == [SUPPORTED] * len(pairs) else UNCLEAR
    outcome = CONTRADICTED if CONTRADICTED in outcomes else outcome
    return Verdict(claim, outcome, evidence, provisional=margin is None and outcome != UNCLEAR)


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
    claim = "Re-estimation helps"
    if system is None:
        return Verdict(claim, UNTESTED, ["needs model=mpcm"])
    # Both sides come from the same weights, so no seed stands between them.
    difference = compare(system, system, "reestimate", "argmax")
    return Verdict(claim, judge_better(difference, None), [f"reestimate − argmax: {difference}"])


def verdicts(systems: Sequence[System]) -> list[Verdict]:
    """Nothing unless some system is one of the papers' experiments, on SQuAD."""
    if not any(system.paper for system in systems):
        return []
    done = [system for system in systems if system.paper and system.finished]
    usable = [e for e in done if read_curve(e.finished[0].files.curve)[-1]["epoch"] >= 1]
    # Rows are compared only under the same overrides; the fullest such set speaks.
    tables: dict[tuple[str, ...], dict[int, System]] = {}
    for system in usable:
        if system.config["row"]:
            tables.setdefault(tuple(system.terms[1:]), {})[system.config["row"]] = system
    terms, rows = max(tables.items(), key=lambda t: (len(t[1]), -len(t[0])), default=((), {}))
    found = _table1(rows)
    for verdict in found if len(tables) > 1 else ():
        verdict.evidence.append(f"with {' '.join(terms) or 'no overrides'}")
    mpcm = [system for system in usable if system.model == "mpcm"]
    found.append(_reestimation(min(mpcm, key=lambda e: len(departures(e.config)), default=None)))
    for verdict in found:
        if verdict.outcome == UNTESTED and len(usable) < len(done):
            verdict.evidence.append("runs shorter than an epoch don't count")
    return found
