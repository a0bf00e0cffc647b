"""Commands that answer the user's questions."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli.options import (
    BatchSize,
    DataFile,
    Decode,
    Device,
    MaxTokens,
    Precision,
    ReaderPath,
    ReaderPaths,
    TopK,
    load_reader,
    say,
)
from qa_lightning.errors import UserError, printable
from qa_lightning.outputs import check_output


def predict(
    runs: ReaderPaths,
    file: DataFile,
    output: Annotated[Path, Option(help="JSON Lines: id, answer, start, end, score.")],
    top_k: TopK = 1,
    decode: Decode = None,
    max_answer_tokens: MaxTokens = None,
    batch_size: BatchSize = None,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Answer every question in a file, which needs no answers of its own."""
    from qa_lightning.answering.reader import prediction_line
    from qa_lightning.data.files import read_corpus
    from qa_lightning.storage import write_text

    check_output(output, file, *runs)
    examples = read_corpus(file).examples
    pairs = [(example.question, example.passage) for example in examples]
    answers = load_reader(runs, device, precision).answer_many(
        pairs, top_k, decode=decode, max_answer_tokens=max_answer_tokens, batch_size=batch_size
    )
    lines = (prediction_line(e.id, a, top_k > 1) for e, a in zip(examples, answers, strict=True))
    write_text(output, "".join(lines))
    counts = f"{len(answers):,} questions, {answers.count([]):,} without an answer"
    print(f"Wrote {output}: {counts}.", file=sys.stderr)


def ask(
    run: ReaderPath,
    question: Annotated[str, Argument(help="The question, in quotation marks.")],
    passage: Annotated[Path, Option(help="A UTF-8 text file, or - for standard input.")],
    top_k: TopK = 1,
    max_answer_tokens: MaxTokens = None,
    device: Device = "auto",
) -> None:
    """Answer one question, and show the answer in its passage."""
    from rich.console import Console
    from rich.text import Text

    from qa_lightning.data.examples import check_limits, surroundings
    from qa_lightning.data.files import read_text

    text = read_text(Path("/dev/stdin") if str(passage) == "-" else passage)
    check_limits(question, text, str(passage))
    if not (question.strip() and text.strip()):
        raise UserError(f"No answer: the {'passage' if question.strip() else 'question'} is blank.")
    reader = load_reader([run], device, "auto")
    answers = reader.answer(question, text, top_k, max_answer_tokens=max_answer_tokens)
    for answer in answers:
        before, after = map(printable, surroundings(text, answer.start, answer.end))
        marked = (f"[[{printable(answer.text)}]]", "bold reverse")
        place = f"characters {answer.start}-{answer.end}"
        say(f"{answer.text}  (probability {answer.score:.2f}, {place})")
        Console(soft_wrap=True).print(Text.assemble("  ", before, marked, after))
    if not answers:
        say("No answer.")
