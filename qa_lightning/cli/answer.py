"""Commands that answer the user's questions."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli.options import (
    AsJson,
    BatchSize,
    Columns,
    DataFile,
    Decode,
    Device,
    Encoding,
    MaxTokens,
    NoAnswer,
    Precision,
    ReaderPath,
    ReaderPaths,
    TopK,
    Trust,
    layout_of,
    load_reader,
    say,
)
from qa_lightning.errors import UserError, printable
from qa_lightning.outputs import check_output

AlwaysAnswer = Annotated[
    bool, Option("--always-answer", help="Give the best span even where the reader would decline.")
]


def predict(
    readers: ReaderPaths,
    file: DataFile,
    output: Annotated[Path, Option(help="JSON Lines: id, answer, start, end, score.")],
    top_k: TopK = 1,
    always_answer: AlwaysAnswer = False,
    decode: Decode = None,
    max_answer_tokens: MaxTokens = None,
    batch_size: BatchSize = None,
    device: Device = "auto",
    precision: Precision = "auto",
    column: Columns = None,
    no_answer: NoAnswer = None,
    encoding: Encoding = None,
    trust: Trust = False,
) -> None:
    """Answer every question in a file, which needs no answers of its own."""
    from qa_lightning.answering.answer import prediction_line
    from qa_lightning.data.files import read_corpus
    from qa_lightning.storage import write_text

    check_output(output, file, *readers)
    examples = read_corpus(
        file, layout_of(column, no_answer, encoding), need_answers=False
    ).examples
    reader = load_reader(readers, device, precision, trust)
    answers = reader.answer_many(
        [(example.question, example.passage) for example in examples],
        top_k,
        decode=decode,
        max_answer_tokens=max_answer_tokens,
        batch_size=batch_size,
        always_answer=always_answer,
    )
    notes = {passage: reader.cannot_read(passage) for passage in {e.passage for e in examples}}
    lines = (
        prediction_line(example.id, own, top_k > 1, notes[example.passage])
        for example, own in zip(examples, answers, strict=True)
    )
    write_text(output, "".join(lines))
    counts = f"{len(answers):,} questions, {answers.count([]):,} without an answer"
    print(f"Wrote {output}: {counts}.", file=sys.stderr)
    if unread := [note for example in examples if (note := notes[example.passage])]:
        print(f"For {len(unread):,} of those: {unread[0]}", file=sys.stderr)


def ask(
    reader: ReaderPath,
    question: Annotated[str, Argument(help="The question, in quotation marks.")],
    passage: Annotated[Path, Option(help="A text file, or - for standard input.")],
    top_k: TopK = 1,
    always_answer: AlwaysAnswer = False,
    max_answer_tokens: MaxTokens = None,
    device: Device = "auto",
    encoding: Encoding = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Answer one question, and show the answer in its passage."""
    from rich.console import Console
    from rich.text import Text

    from qa_lightning.data.examples import check_limits, surroundings
    from qa_lightning.data.files import read_text

    text = read_text(Path("/dev/stdin") if str(passage) == "-" else passage, encoding)
    check_limits(question, text, str(passage))
    if not (question.strip() and text.strip()):
        raise UserError(f"No answer: the {'passage' if question.strip() else 'question'} is blank.")
    answers = load_reader([reader], device, "auto", trust).answer(
        question, text, top_k, max_answer_tokens=max_answer_tokens, always_answer=always_answer
    )
    if as_json:
        return say(json.dumps(list(map(asdict, answers))))
    for answer in answers:
        before, after = map(printable, surroundings(text, answer.start, answer.end))
        marked = (f"[[{printable(answer.text)}]]", "bold reverse")
        place = f"characters {answer.start}-{answer.end}"
        say(f"{answer.text}  (probability {answer.score:.2f}, {place})")
        Console(soft_wrap=True).print(Text.assemble("  ", before, marked, after))
    if not answers:
        say("No answer found.")
