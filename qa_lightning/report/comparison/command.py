"""The command from start to finish. All that can be refused is refused before a reader runs."""

from collections.abc import Sequence
from pathlib import Path

from qa_lightning.data.layout import Layout
from qa_lightning.errors import UserError, printable
from qa_lightning.report import latex
from qa_lightning.report.comparison import explorer, plots, tables
from qa_lightning.report.comparison.arguments import (
    Contender,
    Dataset,
    ReaderOptions,
    choose_baseline,
    find_contenders,
    read_datasets,
)
from qa_lightning.report.comparison.from_files import results_of_files
from qa_lightning.report.comparison.result import Result
from qa_lightning.report.comparison.scores import ScoresFile, scores_of
from qa_lightning.report.figures import pdf, style, svg_url
from qa_lightning.report.publish import publish, where

PAGE = "comparison.html"
_SETS_PER_PAGE_WIDTH = 2


def compare(
    systems: Sequence[str],
    test_sets: Sequence[str],
    baseline: str | None,
    output: Path,
    layout: Layout,
    options: ReaderOptions,
) -> None:
    if output.exists() and not output.is_dir():
        raise UserError(f"{output} is a file: name a folder to write.")
    contenders, left_out = find_contenders(systems)
    baseline = choose_baseline(contenders, baseline)
    if options.perturb and not any(contender.readers for contender in contenders):
        raise UserError("--perturb needs a reader: a predictions file can't answer new questions.")
    for sentence in left_out:
        print(printable(f"Left out: {sentence}"))
    results = _results(contenders, read_datasets(test_sets, layout), options)
    scores = scores_of(results, baseline)
    sections = tables.sections(scores)
    for section in sections:
        section.print()

    figures = {
        "differences": plots.differences(scores),
        "speed": plots.speed(scores),
        "precision": plots.precision(results),
    }
    with style(plots.FONT_SIZE):
        pdfs = {f"{name}.pdf": pdf(figure) for name, figure in figures.items()}
        charts = {name: svg_url(figure) for name, figure in figures.items()}
    narrow = tables.sections(scores, _SETS_PER_PAGE_WIDTH)
    files: dict[str, str | bytes] = {
        "scores.json": ScoresFile(scores).model_dump_json(indent=1) + "\n",
        "scores.md": "\n".join(section.markdown() for section in sections),
        "scores.csv": tables.numeric_table(scores).csv(),
        "scores.tex": latex.document(*(section.latex() for section in narrow)),
        **pdfs,
        PAGE: explorer.page(output.resolve().name, results, sections, charts),
    }
    written = publish(output, files)
    print(printable(where(written[PAGE], written)))
    print(
        "The page holds the test sets' passages, questions and answers: share it as you would them."
    )


def _results(
    contenders: Sequence[Contender], datasets: Sequence[Dataset], options: ReaderOptions
) -> list[Result]:
    """In the order of the contenders, and then of the test sets."""
    results = [r for c in contenders if c.files for r in results_of_files(c, datasets)]
    if with_readers := [contender for contender in contenders if contender.readers]:
        from qa_lightning.report.comparison.from_readers import open_readers, results_of_readers

        opened = {contender: open_readers(contender, options) for contender in with_readers}
        for contender, readers in opened.items():
            results += results_of_readers(contender, readers, datasets)
    for dataset in datasets:
        if not any(result.dataset is dataset for result in results):
            print(printable(f"Left out: no system has predictions for {dataset.name}."))
    return sorted(results, key=lambda r: (contenders.index(r.contender), datasets.index(r.dataset)))
