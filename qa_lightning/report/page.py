"""One self-contained page about a folder of runs, and its table as Markdown, CSV and LaTeX."""

from pathlib import Path
from typing import Any

from qa_lightning.errors import UserError, explain, printable
from qa_lightning.report import cases, latex, notes, summary
from qa_lightning.report.breakdowns import Grouping, groupings
from qa_lightning.report.charts import curve_charts, difference_chart
from qa_lightning.report.claims import verdicts
from qa_lightning.report.publish import publish, render, where
from qa_lightning.report.saved import saved_scores
from qa_lightning.report.system import System, Systems, load_systems
from qa_lightning.report.table import Section
from qa_lightning.runs.run import Run, find_runs


def report_folder(folder: Path) -> None:
    """Prints and writes the report of whatever the folder holds."""
    saved, damaged = saved_scores(folder)
    try:
        systems = load_systems(find_runs(folder))
    except UserError as error:
        if not saved:
            raise UserError(" ".join([str(error), *damaged])) from None
        systems = Systems(left_out=[str(error)] if any(folder.rglob("run.json")) else [])
    systems.left_out += damaged
    for run in (Run(manifest.parent) for manifest in sorted(folder.rglob("run.json"))):
        if run.is_ours and not run.files.config.exists():
            systems.left_out.append(f"{run.files.config} is missing.")
    if systems:
        summary.print_systems(systems)
    for section in saved:
        section.print()
    for sentence in () if systems else notes.left_out(systems):
        print(printable(sentence))
    written = _write(folder, systems, saved)
    print(printable(where(written["report.html"], written)))


def write_report(folder: Path, systems: Systems) -> Path:
    """Returns the page's path."""
    return _write(folder, systems, [])["report.html"]


def _write(folder: Path, systems: Systems, saved: list[Section]) -> dict[str, Path]:
    sections = list(saved)
    if systems:
        remarks = [*notes.warnings(systems), *notes.notes(systems)]
        if count := len(systems.left_out):
            remarks.append(f"Damaged files kept {count} result(s) out of this table.")
        sections.insert(0, Section("Results", summary.main_table(systems), remarks))
    page = render(
        "report.html.jinja",
        name=folder.resolve().name,
        saved=saved,
        left_out=notes.left_out(systems),
        **(_contents(systems) if systems else {}),
    )
    files = {
        "table.md": "\n".join(section.markdown() for section in sections),
        "table.csv": (summary.numeric_table(systems) if systems else saved[0].table).csv(),
        "table.tex": latex.document(*(section.latex() for section in sections)),
        "report.html": page,
    }
    return publish(folder, files)


def run_groupings(system: System) -> list[Grouping]:
    lengths = system.column("answer_tokens"), system.column("passage_tokens")
    return groupings(system.column("type"), *lengths, ~system.column("answerable"), "tokens")


def _contents(systems: Systems) -> dict[str, Any]:
    done = [system for system in systems if system.finished]
    # Questions are compared one by one, so those parts show the commonest dev set.
    sets = [system.questions for system in done]
    peers = [system for system in done if system.questions == max(sets, key=sets.count)]
    rule = "best_span" if all(system.has_rule("best_span") for system in peers) else None
    ranked = sorted(peers, key=lambda system: -system.scores("f1", rule=rule).mean())
    runs = [run for system in systems for run in system.runs]
    return {
        "jobs": len(runs),
        "finished": sum(bool(run.metrics) for run in runs),
        "best": ranked[0] if len(ranked) > 1 else None,
        "best_rule": rule,
        "table": summary.main_table(systems),
        "warnings": notes.warnings(systems),
        "notes": notes.notes(systems),
        "failures": notes.failures(systems),
        "differences": difference_chart(systems),
        "verdicts": verdicts(systems),
        "rule_tables": [
            (s, summary.rules_table(s)) for s in done if s.model == "mpcm" or len(done) == 1
        ],
        "curves": curve_charts(systems),
        "groupings": run_groupings(peers[0]) if peers else [],
        "f1": {system.title: system.f1 for system in peers},
        "on_other_questions": len(done) - len(peers),
        **_cases(ranked),
    }


def _cases(ranked: list[System]) -> dict[str, Any]:
    """The best line against its base, and a decoder's changes of mind."""
    examples, no_cases = [], None
    try:
        examples = cases.dev_examples(ranked[0].finished[0]) if ranked else []
    except (UserError, OSError) as error:
        no_cases = f"The page quotes no questions: {explain(error)}"
        print(printable(no_cases))
    pair = None
    if len(ranked) > 1:
        pair = ranked[0], ranked[0].base if ranked[0].base in ranked else ranked[-1]
    iterating = min(filter(cases.iterates, ranked), key=lambda s: s.position, default=None)
    return {
        "no_cases": no_cases,
        "pair": pair,
        "far_apart": cases.FAR_APART,
        "disagreements": cases.disagreements(*pair, examples) if pair else [],
        "iterating": iterating,
        "guesses": cases.changed_guesses(iterating, examples) if iterating else None,
    }
