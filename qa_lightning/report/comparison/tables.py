"""A comparison's tables and their notes, from the records of scores.json alone."""

from collections.abc import Sequence

from qa_lightning.report.comparison.scores import Score
from qa_lightning.report.notes import listed
from qa_lightning.report.table import Section, Table

_COLUMNS = ("EM", "F1", "ΔF1 [95%]", "Q/s")


def names_of(scores: Sequence[Score], field: str) -> list[str]:
    return list(dict.fromkeys(getattr(score, field) for score in scores))


def _cells(score: Score | None) -> list[str]:
    if score is None:
        return ["–", "–", "", ""]
    em, f1 = (
        f"{mean:.1f}" + ("" if spread is None else f" ± {spread:.1f}")
        for mean, spread in ((score.em, score.em_sd), (score.f1, score.f1_sd))
    )
    difference = f"{score.difference or ''}{'*' * score.significant}"
    rate = score.questions_per_second
    return [
        em,
        f1 + score.marks,
        "" if score.system == score.baseline else difference,
        "" if rate is None else f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}",
    ]


def main_table(scores: Sequence[Score]) -> Table:
    test_sets = names_of(scores, "test_set")
    cells = {(score.system, score.test_set): score for score in scores}
    several_seeds = any(score.seeds > 1 for score in scores)
    rows = []
    for system in names_of(scores, "system"):
        own = [cells.get((system, test_set)) for test_set in test_sets]
        seeds = "/".join(dict.fromkeys(str(score.seeds) for score in own if score))
        figures = [cell for score in own for cell in _cells(score)]
        rows.append([system, seeds if several_seeds else "", *figures])
    groups = ["", "", *(name for name in test_sets for _ in _COLUMNS)]
    header = ["System", "Seeds", *_COLUMNS * len(test_sets)]
    return Table(header, rows, groups).without_empty_columns()


def numeric_table(scores: Sequence[Score]) -> Table:
    """One row for each record, with one value in each cell, for a spreadsheet."""
    records = []
    for score in scores:
        record = score.model_dump(exclude={"perturbed"}) | {"caveats": "; ".join(score.caveats)}
        for name, change in score.perturbed.items():
            record |= {f"{name}: {key}": value for key, value in change.model_dump().items()}
        records.append({key: "" if value is None else value for key, value in record.items()})
    header = list(dict.fromkeys(key for record in records for key in record))
    return Table(header, [[record.get(key, "") for key in header] for record in records])


def _about_test_set(score: Score) -> str:
    text = f"{score.test_set}: {score.questions:,} questions on {score.documents:,} "
    text += score.unit if score.documents > 1 else "passage, which is too few for an interval"
    if score.version == "2.0":
        text += ", by SQuAD v2.0's rules"
    if score.not_found:
        text += f", {score.not_found:,} whose answer is not in its passage"
    if score.not_labelled:
        text += f"; {score.not_labelled:,} more are not labelled, and are not scored"
    return text + "."


def _about_differences(scores: Sequence[Score], comparisons: int) -> list[str]:
    baseline, found = scores[0].baseline, []
    if tested := [score for score in scores if score.p is not None]:
        with_seeds = names_of([score for score in tested if score.covers_seeds], "system")
        covered = "the choice of documents, but not of training seed"
        if with_seeds:
            covered = "the choice of documents, and of seed wherever a side has several"
        found.append(
            f"ΔF1 is against {baseline}, with a paired 95% interval that covers {covered}. "
            f"* marks a difference that is significant at 5% after Holm's correction for "
            f"{comparisons} comparison(s); the intervals are not corrected."
        )
    if lacking := names_of([score for score in scores if score.delta is None], "test_set"):
        found.append(f"The baseline, {baseline}, has no predictions for {', '.join(lacking)}.")
    if any(score.seeds > 1 for score in scores):
        found.append("± is the standard deviation over seeds.")
    return found


def _about_systems(scores: Sequence[Score]) -> list[str]:
    found = []
    for opening, field in (
        ("† Optimistic: trained on the passages of", "seen"),
        ("‡ No prediction, and so a score of zero, for", "missing"),
    ):
        counts = [
            f"{getattr(score, field):,} questions ({score.system}, {score.test_set})"
            for score in scores
            if getattr(score, field)
        ]
        found += [f"{opening} {'; '.join(counts)}."] if counts else []
    if unknown := names_of([score for score in scores if score.seen is None], "system"):
        every = len(unknown) == len(names_of(scores, "system"))
        whom = "every system" if every else ", ".join(unknown)
        found.append(f"Overlap with the training data is unknown for {whom}.")
    caveats = (f"{score.system} {caveat}." for score in scores for caveat in score.caveats)
    found += dict.fromkeys(caveats)
    if timed := [score for score in scores if score.timed_questions]:
        sizes = sorted({score.timed_questions or 0 for score in timed})
        size = f"{sizes[0]:,}" + (f" to {sizes[-1]:,}" if len(sizes) > 1 else "")
        machines = {score.system: [score.hardware or ""] for score in timed}
        found.append(
            f"Q/s is questions a second, from text to answer, timed on {size} questions with "
            f"{listed(list(machines), list(machines.values()))}."
        )
    return found


def _perturbations(scores: Sequence[Score]) -> Section:
    records = [
        {"System": score.system, "Test set": score.test_set, "F1": f"{score.f1:.1f}"}
        | {name.capitalize(): str(change.difference) for name, change in score.perturbed.items()}
        for score in scores
        if score.perturbed
    ]
    note = (
        "The change in F1 when every question is altered in one way, with a paired 95% interval "
        "over documents and any seeds. The typing error is in one word of each question. The "
        "unrelated sentence stands before or after the passage."
    )
    return Section("Altered questions", Table.from_records(records), [note])


def sections(scores: Sequence[Score], sets_per_table: int | None = None) -> list[Section]:
    """The main table, in parts if a page is too narrow for it, then any perturbations'."""
    test_sets, found = names_of(scores, "test_set"), []
    comparisons, step = (
        sum(score.p is not None for score in scores),
        sets_per_table or len(test_sets),
    )
    for first in range(0, len(test_sets), step):
        part = [score for score in scores if score.test_set in test_sets[first : first + step]]
        notes = list(dict.fromkeys(map(_about_test_set, part)))
        notes += [*_about_differences(part, comparisons), *_about_systems(part)]
        found.append(Section("Exact match (EM) and F1", main_table(part), notes))
    return found + ([_perturbations(scores)] if any(score.perturbed for score in scores) else [])
