"""Commands that compare finished work."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli.options import (
    Columns,
    Device,
    Encoding,
    NoAnswer,
    Precision,
    SweepFolder,
    Trust,
    layout_of,
)


def report(folder: SweepFolder) -> None:
    """Print a sweep's table, and write report.html with Markdown, CSV and LaTeX tables."""
    from qa_lightning.report.page import report_folder

    report_folder(folder)


def compare(
    systems: Annotated[
        list[str],
        Argument(
            metavar="[LABEL=]SYSTEM...",
            help="Each is a reader, a sweep or a predictions file. Seeds share a line.",
        ),
    ],
    on: Annotated[list[str], Option(metavar="[LABEL=]FILE", help="A test set; repeatable.")],
    output: Annotated[Path, Option(help="The folder for the tables, the figures and the page.")],
    baseline: Annotated[
        str | None, Option(metavar="LABEL", help="What ΔF1 is against; default: the first system.")
    ] = None,
    perturb: Annotated[
        bool, Option("--perturb", help="Also score the readers on altered questions and passages.")
    ] = False,
    retime: Annotated[
        bool, Option("--retime", help="Measure speeds again, and keep the cached answers.")
    ] = False,
    column: Columns = None,
    no_answer: NoAnswer = None,
    encoding: Encoding = None,
    device: Device = "auto",
    precision: Precision = "auto",
    trust: Trust = False,
) -> None:
    """Score any systems on any test sets: tables and figures for a paper, and a page of errors."""
    from qa_lightning.report.comparison import command
    from qa_lightning.report.comparison.arguments import ReaderOptions

    options = ReaderOptions(device, precision, trust, retime, perturb)
    layout = layout_of(column, no_answer, encoding)
    command.compare(systems, on, baseline, output.expanduser(), layout, options)


COMMANDS = (report, compare)
