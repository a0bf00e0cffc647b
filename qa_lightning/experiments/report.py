"""One self-contained page about a sweep, and its table as Markdown, CSV and LaTeX."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from qa_lightning.experiments import tables
from qa_lightning.experiments.breakdowns import breakdowns, changed_guesses, disagreements
from qa_lightning.experiments.claims import verdicts
from qa_lightning.experiments.curve import read_curve
from qa_lightning.experiments.figures import curve_charts, difference_chart
from qa_lightning.experiments.results import Entry
from qa_lightning.experiments.table import markdown_text
from qa_lightning.storage import write_text


def write_report(folder: Path, entries: Sequence[Entry]) -> Path:
    table, remarks = tables.main_table(entries), [*tables.warnings(entries), *tables.notes(entries)]
    paragraphs = "".join(f"\n{markdown_text(remark)}\n" for remark in remarks)
    write_text(folder / "table.md", table.markdown() + paragraphs)
    write_text(folder / "table.csv", tables.numeric_table(entries).csv())
    write_text(folder / "table.tex", table.latex(remarks))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        name=folder.resolve().name, table=table, title=tables.title, **_contents(entries)
    )
    write_text(folder / "report.html", page)
    return folder / "report.html"


def _contents(entries: Sequence[Entry]) -> dict[str, Any]:
    done = [entry for entry in entries if entry.finished]
    # Questions are compared one by one, so those parts show the commonest dev set.
    sets = [entry.dev_set for entry in done]
    peers = [entry for entry in done if entry.dev_set == max(sets, key=sets.count)]
    ranked = sorted(peers, key=lambda entry: -entry.scores("f1", rule="best_span").mean())
    started = [e for e in entries if any(read_curve(run.folder.curve) for run in e.runs)]
    iterating = next((e for e in peers if len(e.finished[0].answers["guesses"]) > 1), None)
    runs = [run for entry in entries for run in entry.runs]
    pair = (ranked[0], ranked[0].base if ranked[0].base in peers else ranked[-1]) if ranked else ()
    return {
        "jobs": len(runs),
        "finished": sum(bool(run.metrics) for run in runs),
        "best": ranked[0] if len(ranked) > 1 else None,
        "warnings": tables.warnings(entries),
        "notes": tables.notes(entries),
        "failures": tables.failures(entries),
        "differences": _differences(entries),
        "verdicts": verdicts(entries),
        "rule_tables": [
            (e, tables.rules_table(e)) for e in done if e.model == "mpcm" or len(done) == 1
        ],
        "curves": list(zip(started, curve_charts(started), strict=True)) if started else [],
        "breakdowns": breakdowns(peers) if peers else [],
        "left_out": len(done) - len(peers),
        "pair": pair,
        "disagreements": disagreements(*pair) if len(ranked) > 1 else [],
        "iterating": iterating,
        "guesses": changed_guesses(iterating) if iterating else None,
    }


def _differences(entries: Sequence[Entry]) -> str | None:
    rows = []
    for entry in entries:
        if (difference := tables.against_base(entry)) and entry.base:
            ours, base = entry.paper, entry.base.paper
            quoted = ours.f1 - base.f1 if ours and base and ours.source != base.source else None
            rows.append((tables.title(entry), difference, quoted))
    return difference_chart(rows) if rows else None
