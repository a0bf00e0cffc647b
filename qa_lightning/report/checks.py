"""What a report needs of a run's files, checked before any of it is used."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from qa_lightning.errors import UserError, explain
from qa_lightning.runs.curve import read_curve
from qa_lightning.runs.run import Run

Percent = Annotated[float, Field(ge=0, le=100.001)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Place = Annotated[int, Field(ge=-1, lt=2**63)]
Spans = list[Annotated[list[Place], Field(min_length=2, max_length=2)]]


class Shape(BaseModel):
    """The keys that a report reads from a file, which may hold others too."""

    model_config = ConfigDict(strict=True)


class Figures(Shape):
    em: Percent
    f1: Percent


class _RuleFigures(Figures):
    first_reference: Figures


class _Stop(Shape):
    step: Count
    of: Count
    by: str


class _Metrics(Shape):
    questions: Count
    not_found: Count = 0
    dev_seen: Count | None = None
    hardware: str
    precision: str
    rules: dict[str, _RuleFigures]
    stopped_early: _Stop | None = None
    extra: dict[str, float | None] = {}


class _RuleAnswers(Shape):
    f1: list[Percent]
    characters: Spans | None = None


class _Answers(Shape):
    id: list[str] | None = None
    document: list[str]
    type: list[str]
    answerable: list[bool]
    scored: list[bool] | None = None
    passage_tokens: list[Count]
    answer_tokens: list[Count]
    guesses: list[Spans] | None = None
    rules: dict[str, _RuleAnswers]


def require_shape(shape: type[BaseModel], content: Any, path: Path) -> None:
    try:
        shape.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"])) or "its content"
        fault = "is missing" if problem["type"] == "missing" else "has the wrong type or value"
        raise UserError(f"{path} is damaged: {key} {fault}.") from None


def scored_questions(run: Run) -> np.ndarray:
    """Which of the dev questions count in the run's EM and F1."""
    return np.array(run.answers.get("scored") or run.answers["answerable"], bool)


def damage(run: Run) -> str | None:
    """One sentence that names the file which keeps this run out of a report, if one does."""
    try:
        rule = run.config["decode"]["name"]
        if "train" not in run.fingerprints:
            raise UserError(f"{run.files.manifest} is damaged: it has no fingerprint for train.")
        read_curve(run.files.curve)
        if run.state == "finished":
            _check_results(run, rule)
    except (UserError, OSError) as error:
        return explain(error)
    return None


def _check_results(run: Run, rule: str) -> None:
    files = run.files
    require_shape(_Metrics, run.metrics, files.metrics)
    require_shape(_Answers, run.answers, files.answers)
    answers, rules = run.answers, run.metrics["rules"]
    if rule not in rules:
        raise UserError(f"{files.metrics} has no scores for {rule}, the rule in {files.config}.")
    columns = [answers.get(key) for key in _Answers.model_fields if key not in ("guesses", "rules")]
    columns += answers.get("guesses") or []
    for own in answers["rules"].values():
        columns += [own["f1"], own.get("characters")]
    if len({len(column) for column in columns if column is not None}) > 1:
        raise UserError(f"{files.answers} is damaged: its columns differ in length.")
    scored = scored_questions(run)
    if not (scored.any() and set(rules) <= set(answers["rules"])) or any(
        abs(np.array(answers["rules"][name]["f1"])[scored].mean() - figures["f1"]) > 0.1
        for name, figures in rules.items()
    ):
        raise UserError(f"{files.answers} does not give the scores in {files.metrics}.")
