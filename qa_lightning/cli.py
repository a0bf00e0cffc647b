"""`qa-lightning COMMAND`. Each command imports what it needs, so that `--help` is instant."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from qa_lightning.errors import UserError, exit_on_user_error, printable

if TYPE_CHECKING:
    from qa_lightning.reader import Reader

app = typer.Typer(
    help="Compare extractive question-answering readers, and use them on your own text.",
    epilog="To train one reader: python -m qa_lightning.run --help",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_RUN = "A run's folder, a checkpoint or an exported reader"
Run = Annotated[Path, Argument(help=f"{_RUN}.")]
Runs = Annotated[list[Path], Argument(help=f"{_RUN}; several form an ensemble.")]
DataFile = Annotated[
    Path, Argument(help="SQuAD JSON, flat JSON, JSON Lines, MRQA, CSV or TSV; may be gzipped.")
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
AsJson = Annotated[bool, Option("--json", help="Print JSON, with every digit.")]


def _say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def _load(runs: list[Path], device: str, precision: str) -> "Reader":
    from qa_lightning.hardware import tune_process
    from qa_lightning.reader import Reader

    tune_process()
    return Reader.load(*runs, device=device, precision=precision)


def _check_output(output: Path | None, *inputs: Path) -> None:
    """Before the work is done, not after."""
    if output and output.is_dir():
        raise UserError(f"{output} is a folder: name a file to write.")
    if output and output.exists() and any(p.exists() and output.samefile(p) for p in inputs):
        raise UserError(f"{output} is also an input: name another file to write.")


@app.command()
def sweep(
    name: Annotated[
        str, Argument(help="table1, main, mpcm, mpcm_overfitting, ablations, demo, or a YAML file.")
    ],
    overrides: Annotated[
        list[str] | None, Argument(help="Such as budget=cpu, seed=0,1,2 or out=DIR.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the jobs and their state.")] = False,
) -> None:
    """Train every job of a sweep, then print its table. Run it again to resume."""
    from qa_lightning import run
    from qa_lightning.experiments.command_line import sweep_arguments

    run.main([*sweep_arguments(name), f"hydra.sweeper.dry_run={dry_run}", *(overrides or [])])


@app.command()
def report(folder: SweepFolder) -> None:
    """Print a sweep's table, and write report.html with Markdown, CSV and LaTeX tables."""
    from qa_lightning.experiments.report import write_report
    from qa_lightning.experiments.results import find_runs, load_entries
    from qa_lightning.experiments.tables import print_entries

    entries = load_entries(find_runs(folder))
    print_entries(entries)
    _say(f"Wrote {write_report(folder, entries)}, and table.md, table.csv and table.tex beside it.")


@app.command()
def dashboard(
    project: Annotated[str, Option(help="The W&B project.")] = "qa_lightning",
    entity: Annotated[str | None, Option(help="The W&B team; default: your own.")] = None,
) -> None:
    """Create the W&B workspace that compares runs, or update the one made before."""
    from qa_lightning.experiments.dashboard import save_workspace

    _say(save_workspace(project, entity))


@app.command()
def sync(folder: SweepFolder) -> None:
    """Upload the offline W&B runs of a sweep's finished jobs."""
    from qa_lightning.experiments.sync import sync_runs

    _say(f"Uploaded {sync_runs(folder)} run(s).")


@app.command()
def check(
    file: DataFile,
    write: Annotated[Path | None, Option(help="Write the mended data as SQuAD JSON.")] = None,
    vectors: Annotated[
        Path | None, Option(help="Vectors to check coverage against; default: any GloVe on disk.")
    ] = None,
    everything: Annotated[
        bool, Option("--all", help="Name every repair, not ten of a kind.")
    ] = False,
) -> None:
    """Say what is in a data file, what was mended and what can't be used. Downloads nothing."""
    from qa_lightning.data.encoded import Encoded
    from qa_lightning.data.examples import to_squad
    from qa_lightning.data.files import read_corpus
    from qa_lightning.data.summary import coverage_summary, length_summary, short_summary
    from qa_lightning.spans.official import best_reachable
    from qa_lightning.storage import write_json

    _check_output(write, file)
    corpus = read_corpus(file)
    encoded = Encoded(corpus.examples)
    _say(*short_summary(str(file), corpus, None if everything else 10), *length_summary(encoded))
    _say(coverage_summary(encoded, vectors), best_reachable(encoded))
    if write:
        write_json(write, to_squad(corpus.examples), 1)
        _say(f"Wrote {write}")


@app.command()
def evaluate(
    runs: Runs,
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

    _check_output(output, file, *runs)
    examples = require_answers(read_corpus(file).examples, file)
    reader = _load(runs, device, precision)
    pairs = [(example.question, example.passage) for example in examples]
    answers = reader.answer_many(
        pairs, decode=decode, max_answer_tokens=max_answer_tokens, batch_size=batch_size
    )
    texts = [found[0].text if found else "" for found in answers]
    scores = {**summarize(texts, examples), "decode": decode or reader.decode}
    scores["chosen_on_dev"] = any(model.about.get("chosen_on_dev") for model in reader.models)
    _say(*([json.dumps(scores)] if as_json else describe(scores)))
    if output:
        write_json(output, {e.id: text for e, text in zip(examples, texts, strict=True)})


@app.command()
def score(
    file: DataFile,
    predictions: Annotated[Path, Argument(help="Official {id: text} JSON, from any system.")],
    as_json: AsJson = False,
) -> None:
    """Official EM and F1 of a predictions file."""
    from qa_lightning.data.files import read_corpus, read_predictions
    from qa_lightning.spans.official import describe, require_answers, summarize

    examples = require_answers(read_corpus(file).examples, file)
    scores = summarize(read_predictions(predictions, examples), examples)
    _say(*([json.dumps(scores)] if as_json else describe(scores)))


@app.command()
def predict(
    runs: Runs,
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
    from qa_lightning.data.files import read_corpus
    from qa_lightning.reader import prediction_line
    from qa_lightning.storage import write_text

    _check_output(output, file, *runs)
    examples = read_corpus(file).examples
    pairs = [(example.question, example.passage) for example in examples]
    answers = _load(runs, device, precision).answer_many(
        pairs, top_k, decode=decode, max_answer_tokens=max_answer_tokens, batch_size=batch_size
    )
    lines = (prediction_line(e.id, a, top_k > 1) for e, a in zip(examples, answers, strict=True))
    write_text(output, "".join(lines))
    counts = f"{len(answers):,} questions, {answers.count([]):,} without an answer"
    print(f"Wrote {output}: {counts}.", file=sys.stderr)


@app.command()
def ask(
    run: Run,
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
    reader = _load([run], device, "auto")
    answers = reader.answer(question, text, top_k, max_answer_tokens=max_answer_tokens)
    for answer in answers:
        before, after = map(printable, surroundings(text, answer.start, answer.end))
        marked = (f"[[{printable(answer.text)}]]", "bold reverse")
        place = f"characters {answer.start}-{answer.end}"
        _say(f"{answer.text}  (probability {answer.score:.2f}, {place})")
        Console(soft_wrap=True).print(Text.assemble("  ", before, marked, after))
    if not answers:
        _say("No answer.")


@app.command()
def export(
    run: Run,
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    max_words: Annotated[
        int | None, Option(min=1, help="Keep only the first words of GloVe or a vector file.")
    ] = None,
) -> None:
    """Write a reader that answers anywhere: no data folder, no network and no pickle."""
    from qa_lightning.models.export import export_reader

    export_reader(run, folder, max_words)
    _say(f"Wrote {folder}")


def main() -> None:
    with exit_on_user_error():
        app(args=sys.argv[1:], prog_name="qa-lightning")
