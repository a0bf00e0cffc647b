"""Scores that other commands saved as JSON, which a report shows beside any runs."""

from pathlib import Path
from typing import Any

from qa_lightning.errors import UserError
from qa_lightning.report.checks import Count, Figures, require_shape
from qa_lightning.report.comparison import tables
from qa_lightning.report.comparison.scores import ScoresFile
from qa_lightning.report.table import Section, Table
from qa_lightning.runs.run import RunFiles
from qa_lightning.storage import read_json

_LARGEST = 5_000_000  # bytes; a larger file holds data or predictions, not scores


class _Evaluation(Figures):
    questions: Count
    missing: Count = 0
    not_found: Count = 0
    decode: str = ""


def saved_scores(folder: Path) -> tuple[list[Section], list[str]]:
    """The tables that the folder's own JSON files give, and a sentence for each damaged file."""
    sections, evaluations, damaged = [], [], []
    for path in sorted(folder.glob("[!.]*.json")):
        if Path(path.name) in RunFiles() or not path.is_file() or path.stat().st_size > _LARGEST:
            continue
        try:
            content = read_json(path)
            if isinstance(content, dict) and {"em", "f1", "by_type"} <= set(content):
                require_shape(_Evaluation, content, path)
                evaluations.append(_record(path.stem, content))
            elif isinstance(content, list) and content and "test_set" in str(content[0]):
                require_shape(ScoresFile, content, path)
                sections += tables.sections(ScoresFile(content).root)
        except UserError as error:
            damaged.append(str(error))
    note = "Each line is a file from evaluate --json or score --json; these name no test set."
    if evaluations:
        sections.append(Section("Saved scores", Table.from_records(evaluations), [note]))
    return sections, damaged


def _record(name: str, scores: dict[str, Any]) -> dict[str, Any]:
    counts = {"Questions": "questions", "No prediction": "missing", "Not in passage": "not_found"}
    return {
        "File": name,
        "Rule": scores.get("decode", ""),
        "EM": f"{scores['em']:.1f}",
        "F1": f"{scores['f1']:.1f}",
        **{title: f"{scores[key]:,}" if scores.get(key) else "" for title, key in counts.items()},
        "Weights": "chosen on dev" if scores.get("chosen_on_dev") else "",
    }
