"""Commands on data files alone, which load no reader."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli.options import (
    AsJson,
    Columns,
    DataFile,
    Encoding,
    NoAnswer,
    layout_of,
    say,
)
from qa_lightning.errors import UserError
from qa_lightning.outputs import check_output


def check(
    file: DataFile,
    write: Annotated[Path | None, Option(help="Write the mended data as SQuAD JSON.")] = None,
    vectors: Annotated[
        Path | None, Option(help="Vectors to check coverage against; default: any GloVe on disk.")
    ] = None,
    everything: Annotated[
        bool, Option("--all", help="Name every repair, not ten of a kind.")
    ] = False,
    columns: Columns = None,
    no_answer: NoAnswer = None,
    encoding: Encoding = None,
) -> None:
    """Say what is in a data file, what was mended and what can't be used. Downloads nothing."""
    from qa_lightning.data.encoded import Encoded
    from qa_lightning.data.examples import to_squad
    from qa_lightning.data.files import read_corpus
    from qa_lightning.data.summary import coverage_summary, length_summary, short_summary
    from qa_lightning.spans.official import best_reachable
    from qa_lightning.storage import write_json

    check_output(write, file, vectors)
    corpus = read_corpus(file, layout_of(columns, no_answer, encoding), need_answers=False)
    encoded = Encoded(corpus.examples)
    say(*short_summary(str(file), corpus, None if everything else 10), *length_summary(encoded))
    say(coverage_summary(encoded, vectors), best_reachable(encoded))
    if corpus.misread:
        raise UserError(corpus.misread)
    if write:
        write_json(write, to_squad(corpus.examples), 1)
        say(f"Wrote {write}")


def score(
    file: DataFile,
    predictions: Annotated[
        Path, Argument(help="Official {id: text} JSON from any system, or what predict wrote.")
    ],
    as_json: AsJson = False,
    columns: Columns = None,
    no_answer: NoAnswer = None,
    encoding: Encoding = None,
) -> None:
    """Official EM and F1 of a predictions file."""
    from qa_lightning.data.files import read_corpus, read_predictions
    from qa_lightning.spans.official import describe, require_answers, summarize

    corpus = read_corpus(file, layout_of(columns, no_answer, encoding))
    examples = require_answers(corpus.examples, file)
    scores = summarize(read_predictions(predictions, examples), examples)
    say(*([json.dumps(scores)] if as_json else describe(scores)))
