"""One self-contained page about a sweep, and its table as Markdown, CSV and LaTeX."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from qa_lightning.report import summary
from qa_lightning.report.breakdowns import breakdowns, changed_guesses, disagreements
from qa_lightning.report.claims import verdicts
from qa_lightning.report.figures import curve_charts, difference_chart
from qa_lightning.report.system import System
from qa_lightning.report.table import markdown_text
from qa_lightning.runs.curve import read_curve
from qa_lightning.storage import write_text


def write_report(folder: Path, systems: Sequence[System]) -> Path:
    table, remarks = (
        summary.main_table(systems),
        [*summary.warnings(systems), *summary.notes(systems)],
    )
    paragraphs = "".join(f"\n{markdown_text(remark)}\n" for remark in remarks)
    write_text(folder / "table.md", table.markdown() + paragraphs)
    write_text(folder / "table.csv", summary.numeric_table(systems).csv())
    write_text(folder / "table.tex", table.latex(remarks))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        name=folder.resolve().name, table=table, title=summary.title, **_contents(systems)
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _contents(systems: Sequence[System]) -> dict[str, Any]:
    done = [system for system in systems if system.finished]
    # Questions are compared one by one, so those parts show the commonest dev set.
    sets = [system.dev_set for system in done]
    peers = [system for system in done if system.dev_set == max(sets, key=sets.count)]
    ranked = sorted(peers, key=lambda system: -system.scores("f1", rule="best_span").mean())
    started = [e for e in systems if any(read_curve(run.files.curve) for run in e.runs)]
    iterating = next((e for e in peers if len(e.finished[0].answers["guesses"]) > 1), None)
    runs = [run for system in systems for run in system.runs]
    pair = (ranked[0], ranked[0].base if ranked[0].base in peers else ranked[-1]) if ranked else ()
    return {
        "jobs": len(runs),
        "finished": sum(bool(run.metrics) for run in runs),
        "best": ranked[0] if len(ranked) > 1 else None,
        "warnings": summary.warnings(systems),
        "notes": summary.notes(systems),
        "failures": summary.failures(systems),
        "differences": _differences(systems),
        "verdicts": verdicts(systems),
        "rule_tables": [
            (e, summary.rules_table(e)) for e in done if e.model == "mpcm" or len(done) == 1
        ],
        "curves": list(zip(started, curve_charts(started), strict=True)) if started else [],
        "breakdowns": breakdowns(peers) if peers else [],
        "left_out": len(done) - len(peers),
        "pair": pair,
        "disagreements": disagreements(*pair) if len(ranked) > 1 else [],
        "iterating": iterating,
        "guesses": changed_guesses(iterating) if iterating else None,
    }


def _differences(systems: Sequence[System]) -> str | None:
    rows = []
    for system in systems:
        if (difference := summary.against_base(system)) and system.base:
            ours, base = system.paper, system.base.paper
            quoted = ours.f1 - base.f1 if ours and base and ours.source != base.source else None
            rows.append((summary.title(system), difference, quoted))
    return difference_chart(rows) if rows else None
