"""Arguments and options that several commands share."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from qa_lightning.data.layout import Layout
from qa_lightning.errors import UserError, printable

if TYPE_CHECKING:
    from qa_lightning.answering.reader import Reader

_RUN = "A run's folder, a checkpoint, an export, builtin:fast, or hf:NAME for a published model"
ReaderPath = Annotated[str, Argument(help=f"{_RUN}.")]
ReaderPaths = Annotated[list[str], Argument(help=f"{_RUN}; several form an ensemble.")]
DataFile = Annotated[
    Path, Argument(help="Questions as JSON, JSON Lines, CSV, TSV, Parquet or Excel.")
]
SweepFolder = Annotated[Path, Argument(help="A sweep's folder, or any folder that holds runs.")]
Decode = Annotated[
    str | None,
    Option(
        help="best_span, argmax, expected, clamp, reestimate or length_prior; default: the run's."
    ),
]
MaxTokens = Annotated[int | None, Option(min=1, help="The longest answer; default: the run's.")]
TopK = Annotated[int, Option(min=1, help="How many distinct answers to give.")]
BatchSize = Annotated[int | None, Option(min=1, help="Questions at once; default: by length.")]
Device = Annotated[str, Option(help="auto, cpu or gpu.")]
Precision = Annotated[str, Option(help="auto, 32-true or bf16-mixed.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", help="The file's own name for a field, as in context=review; repeatable."),
]
NoAnswer = Annotated[str | None, Option(help="The text that marks an unanswerable question.")]
Encoding = Annotated[
    str | None, Option(help="The file's encoding, such as cp1252; default: UTF-8.")
]
Trust = Annotated[
    bool,
    Option("--trust", help="Let the reader import its model's class from outside the package."),
]
Skim = Annotated[
    bool | None,
    Option(
        "--skim/--no-skim",
        help="Read only the sentences that builtin:fast chooses; default: from documents only.",
    ),
]
FastAbove = Annotated[
    float | None,
    Option(min=0, max=1, help="Skim, and take builtin:fast's own answer if it scores above this."),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, with every digit.")]


def layout_of(columns: list[str] | None, no_answer: str | None, encoding: str | None) -> Layout:
    pairs = [column.partition("=") for column in columns or []]
    for field, _, name in pairs:
        if not name:
            raise UserError(f"--column {field} needs the file's own name, as in context=review.")
    return Layout({field: name for field, _, name in pairs}, no_answer, encoding)


def say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def load_reader(readers: list[str], device: str, precision: str, trust: bool) -> "Reader":
    from qa_lightning.answering.reader import Reader, UnreadableWarning
    from qa_lightning.process import tune_process

    tune_process()
    warnings.simplefilter("ignore", UnreadableWarning)  # each command says so in its own output
    return Reader.load(*readers, device=device, precision=precision, trust=trust)
