"""`export`: a reader that needs nothing else."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli.options import ReaderPath, Trust, say


def export(
    reader: ReaderPath,
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    max_words: Annotated[
        int | None, Option(min=1, help="Keep only the first words of GloVe or a vector file.")
    ] = None,
    onnx: Annotated[
        bool, Option("--onnx", help="In int8, for ONNX Runtime: it answers on a CPU without torch.")
    ] = False,
    trust: Trust = False,
) -> None:
    """Write a reader that answers anywhere: no data folder, no network and no pickle."""
    from qa_lightning.models.export import export_reader

    export_reader(reader, folder, max_words, trust, onnx)
    say(f"Wrote {folder}")
