"""`evaluate`: a reader's scores on a data file."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from qa_lightning.cli.options import (
    AsJson,
    BatchSize,
    Columns,
    DataFile,
    Decode,
    Device,
    Encoding,
    FastAbove,
    MaxTokens,
    NoAnswer,
    Precision,
    ReaderPaths,
    Skim,
    Trust,
    layout_of,
    load_reader,
    say,
)
from qa_lightning.outputs import check_output


def evaluate(
    readers: ReaderPaths,
    file: DataFile,
    skim: Skim = None,
    fast_above: FastAbove = None,
    decode: Decode = None,
    output: Annotated[Path | None, Option(help="Write official {id: text} predictions.")] = None,
    max_answer_tokens: MaxTokens = None,
    batch_size: BatchSize = None,
    device: Device = "auto",
    precision: Precision = "auto",
    column: Columns = None,
    no_answer: NoAnswer = None,
    encoding: Encoding = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Official EM and F1 of trained readers on a data file."""
    from qa_lightning.data.files import read_corpus
    from qa_lightning.spans.official import describe, needs_v2, require_answers, summarize
    from qa_lightning.storage import write_json

    check_output(output, file, *readers)
    corpus = read_corpus(file, layout_of(column, no_answer, encoding))
    examples = require_answers(corpus.examples, file)
    reader = load_reader(readers, device, precision, trust)
    answers = reader.answer_many(
        [(example.question, example.passage) for example in examples],
        decode=decode,
        max_answer_tokens=max_answer_tokens,
        batch_size=batch_size,
        always_answer=not needs_v2(examples),
        skim=skim,
        fast_above=fast_above,
    )
    texts = [found[0].text if found else "" for found in answers]
    passages = [example.passage for example in examples if example.labelled]
    seen, unreadable = reader.trained_on(passages), set(filter(reader.cannot_read, set(passages)))
    scores = {
        **summarize(texts, examples),
        "decode": decode or reader.decode,
        "skimmed": bool(skim) or fast_above is not None,
        "fast_above": fast_above,
        "chosen_on_dev": any(model.about.get("chosen_on_dev") for model in reader.models),
        "trained_on": None if seen is None else sum(seen),
        "unreadable": sum(passage in unreadable for passage in passages),
    }
    remarks = []
    if fast_above is not None:
        remarks.append(f"builtin:fast gave the answers that it scored above {fast_above}.")
    if seen is None:
        remarks.append("This reader has no record of its training passages, so overlap is unknown.")
    elif any(seen):
        remarks.append(
            f"Warning: {sum(seen):,} of these {len(seen):,} questions are on passages that the "
            "reader was trained on, so its scores are too high."
        )
    if unreadable:
        reason = reader.cannot_read(min(unreadable))
        remarks.append(f"{scores['unreadable']:,} questions got no answer. {reason}")
    if needs_v2(examples) and not reader.declines:
        remarks.append("This reader was not trained to decline, and answers every question.")
    say(*([json.dumps(scores)] if as_json else [*describe(scores), *remarks]))
    if output:
        write_json(output, {e.id: text for e, text in zip(examples, texts, strict=True)})
