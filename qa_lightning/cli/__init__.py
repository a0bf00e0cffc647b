"""`qa-lightning COMMAND`. Each command imports what it needs, so that `--help` is instant."""

import sys

import typer

from qa_lightning.cli import answer, evaluate, export, files, report, serve, sweep, tracking
from qa_lightning.errors import exit_on_user_error

app = typer.Typer(
    help="Compare extractive question-answering readers, and use them on your own text.",
    epilog="To train one reader: python -m qa_lightning.run --help",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    sweep.sweep,
    *report.COMMANDS,
    tracking.dashboard,
    tracking.sync,
    files.check,
    files.score,
    evaluate.evaluate,
    answer.predict,
    answer.ask,
    serve.serve,
    export.export,
):
    app.command()(command)


def main() -> None:
    with exit_on_user_error():
        app(args=sys.argv[1:], prog_name="qa-lightning")
