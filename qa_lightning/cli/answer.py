"""Commands that answer the user's questions."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from qa_lightning.cli.documents import check_outside, open_documents, progress_of, tell, tell_limits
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
    ReaderPath,
    ReaderPaths,
    Skim,
    TopK,
    Trust,
    layout_of,
    load_reader,
    say,
)
from qa_lightning.errors import UserError, printable
from qa_lightning.outputs import check_output

if TYPE_CHECKING:
    from qa_lightning.answering.reader import Reader
    from qa_lightning.data.examples import Example
    from qa_lightning.documents.answer import DocumentAnswer
    from qa_lightning.documents.collection import Documents

AlwaysAnswer = Annotated[
    bool, Option("--always-answer", help="Give the best span even where the reader would decline.")
]


def predict(
    readers: ReaderPaths,
    file: DataFile,
    output: Annotated[
        Path, Option(help="JSON Lines (id, answer, start, end, score), or a .csv or .xlsx table.")
    ],
    documents: Annotated[
        list[Path] | None,
        Option(help="A file or folder to answer from, so FILE needs only questions; repeatable."),
    ] = None,
    each: Annotated[bool, Option("--each", help="Ask each question of each document.")] = False,
    top_k: TopK = 1,
    always_answer: AlwaysAnswer = False,
    skim: Skim = None,
    fast_above: FastAbove = None,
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
    """Answer every question in a file, from its own passage or from documents."""
    from qa_lightning.data.files import read_corpus, read_questions

    if each and not documents:
        raise UserError("--each needs --documents, the files or folders to ask.")
    check_output(output, file, *readers, *(documents or ()))
    check_outside(output, documents or ())
    layout = layout_of(column, no_answer, encoding)
    options = {
        "top_k": top_k,
        "decode": decode,
        "max_answer_tokens": max_answer_tokens,
        "batch_size": batch_size,
        "always_answer": always_answer,
        "skim": skim,
        "fast_above": fast_above,
    }
    if documents:
        questions = read_questions(file, layout)
        collection = open_documents(documents, encoding, exclude=[file])
        reader = load_reader(readers, device, precision, trust)
        _predict_from_documents(reader, collection, questions, each, options, output)
    else:
        examples = read_corpus(file, layout, need_answers=False).examples
        reader = load_reader(readers, device, precision, trust)
        _predict_from_passages(reader, examples, options, output)


def _predict_from_passages(
    reader: "Reader", examples: list["Example"], options: dict[str, Any], output: Path
) -> None:
    from qa_lightning.answering.answer import prediction_line
    from qa_lightning.documents.tables import is_table, write_lines
    from qa_lightning.storage import write_text

    answers = reader.answer_many([(e.question, e.passage) for e in examples], **options)
    notes = {passage: reader.cannot_read(passage) for passage in {e.passage for e in examples}}
    lines = [
        prediction_line(example.id, own, options["top_k"] > 1, notes[example.passage])
        for example, own in zip(examples, answers, strict=True)
    ]
    if is_table(output):
        pairs = zip(examples, map(json.loads, lines), strict=True)
        write_lines(output, [line | {"question": example.question} for example, line in pairs])
    else:
        write_text(output, "".join(lines))
    tell(f"Wrote {output}: {len(answers):,} questions, {answers.count([]):,} without an answer.")
    if unread := [note for example in examples if (note := notes[example.passage])]:
        tell(f"For {len(unread):,} of those: {unread[0]}")


def _predict_from_documents(
    reader: "Reader",
    documents: "Documents",
    questions: list["Example"],
    each: bool,
    options: dict[str, Any],
    output: Path,
) -> None:
    from qa_lightning.documents.job import Job
    from qa_lightning.documents.tables import write_lines

    tell_limits(reader, documents)
    job = Job(reader, documents, questions, each, options)
    with job.resumed():
        if job.lines:
            tell(f"Resuming after {len(job.lines):,} of {job.total:,} answers.")
        with progress_of("answers", len(job.lines)) as progress:
            try:
                job.run(progress)
            except KeyboardInterrupt:
                tell("Stopped. The same command resumes from here.")
                raise
        write_lines(output, job.lines, by_document=each)
    asked = (
        f"{len(questions):,} questions" + f" of {job.total // len(questions):,} documents" * each
    )
    missing = sum(not line["answer"] for line in job.lines)
    tell(f"Wrote {output}: {asked}, {missing:,} without an answer.")


def ask(
    reader: ReaderPath,
    question: Annotated[str, Argument(help="The question, in quotation marks.")],
    passage: Annotated[
        list[Path],
        Option(
            help="A text, Markdown, HTML, PDF or Word file, or a folder of them; repeatable. "
            "Or - for standard input."
        ),
    ],
    top_k: TopK = 1,
    always_answer: AlwaysAnswer = False,
    skim: Skim = None,
    fast_above: FastAbove = None,
    max_answer_tokens: MaxTokens = None,
    device: Device = "auto",
    encoding: Encoding = None,
    trust: Trust = False,
    as_json: AsJson = False,
) -> None:
    """Answer one question from a text or from documents, and show where the answer is."""
    from qa_lightning.data.examples import check_limits
    from qa_lightning.data.files import read_text
    from qa_lightning.documents.answer import DocumentAnswer
    from qa_lightning.documents.listing import is_plain_text

    if not question.strip():
        raise UserError("No answer: the question is blank.")
    options: dict[str, Any] = {
        "max_answer_tokens": max_answer_tokens, "always_answer": always_answer, "skim": skim,
        "fast_above": fast_above,
    }  # fmt: skip
    name, problems = str(passage[0]), {}
    if whole := (len(passage) == 1 and is_plain_text(passage[0])):
        text = read_text(Path("/dev/stdin") if name == "-" else passage[0], encoding)
        check_limits(question, text, name)
        if not text.strip():
            raise UserError("No answer: the passage is blank.")
        loaded = load_reader([reader], device, "auto", trust)
        spans = loaded.answer(question, text, top_k, **options)
        answers = [DocumentAnswer.in_text(span, text, name) for span in spans]
    else:
        if Path("-") in passage:
            raise UserError("Standard input can't be asked together with other documents.")
        documents = open_documents(passage, encoding)
        loaded = load_reader([reader], device, "auto", trust)
        tell_limits(loaded, documents)
        answers = documents.answer(loaded, question, top_k, **options)
        problems = documents.problems | documents.unreadable_by(loaded)
    if as_json:
        found = [answer.as_json() for answer in answers]
        return say(
            json.dumps({"answers": found, "declines": loaded.declines, "problems": problems})
        )
    for answer in answers:
        (_show_in_text if whole else _show_in_document)(answer)
    if not answers:
        say("No answer found." if whole else "Answer not found.")


def _show_in_text(answer: "DocumentAnswer") -> None:
    from qa_lightning.data.examples import surroundings

    before, after = surroundings(answer.passage, answer.start, answer.end)
    say(f"{answer.text}  (probability {answer.score:.2f}, characters {answer.start}-{answer.end})")
    _show_marked(before, answer.text, after)


def _show_in_document(answer: "DocumentAnswer") -> None:
    from qa_lightning.data.sentences import sentence_around

    start, end = answer.in_passage
    first, last = sentence_around(answer.passage, start, end)
    parts = answer.passage[first:start], answer.text, answer.passage[end:last]
    before, text, after = (re.sub(r"\s+", " ", part) for part in parts)
    page = f", page {answer.page}" if answer.page else ""
    say(f"{text}  (score {answer.score:.2f}, {answer.document}{page})")
    _show_marked(before, text, after)


def _show_marked(before: str, text: str, after: str) -> None:
    from rich.console import Console
    from rich.text import Text

    marked = (f"[[{printable(text)}]]", "bold reverse")
    Console(soft_wrap=True).print(Text.assemble("  ", printable(before), marked, printable(after)))
