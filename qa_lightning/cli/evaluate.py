"""`evaluate`: a reader's scores on a data file."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from qa_lightning.cli.options import (
    AsJson,
    BatchSize,
    DataFile,
    Decode,
    Device,
    MaxTokens,
    Precision,
    ReaderPaths,
    load_reader,
    say,
)
from qa_lightning.outputs import check_output


def evaluate(
    runs: ReaderPaths,
    file: DataFile,
    decode: Decode = None,
    output: Annotated[Path | None, Option(help="Write official {id: text} predictions.")] = None,
    max_answer_tokens: MaxTokens = None,
    batch_size: BatchSize = None,
    device: Device = "auto",
    precision: Precision = "auto",
    as_json: AsJson = False,
) -> None:
    """Official EM and F1 of trained readers on a data file."""
    from qa_lightning.data.files import read_corpus
    from qa_lightning.spans.official import describe, require_answers, summarize
    from qa_lightning.storage import write_json

    check_output(output, file, *runs)
    examples = require_answers(read_corpus(file).examples, file)
    reader = load_reader(runs, device, precision)
    pairs = [(example.question, example.passage) for example in examples]
    answers = reader.answer_many(
        pairs, decode=decode, max_answer_tokens=max_answer_tokens, batch_size=batch_size
    )
    texts = [found[0].text if found else "" for found in answers]
    scores = {**summarize(texts, examples), "decode": decode or reader.decode}
    scores["chosen_on_dev"] = any(model.about.get("chosen_on_dev") for model in reader.models)
    say(*([json.dumps(scores)] if as_json else describe(scores)))
    if output:
        write_json(output, {e.id: text for e, text in zip(examples, texts, strict=True)})
