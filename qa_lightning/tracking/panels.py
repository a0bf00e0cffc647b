"""The panels of the W&B workspace, chosen to fit the runs that it will show."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import wandb_workspaces.reports.v2 as panels
from wandb_workspaces.workspaces import Section

from qa_lightning.data.examples import QUESTION_TYPES
from qa_lightning.tracking.wandb_keys import COLUMNS

MOST_SYSTEMS = 100
_MOST_AXES = 12
_MOST_OWN_CURVES = 24
_TABLE_1_COLUMNS = ("d", "l", "H", "rate", "dropout", "loss")
_CURVES = {
    "Loss": ["train/loss", "dev/loss"],
    "Dev F1": ["dev/f1"],
    "Dev EM": ["dev/em"],
    "Learning rate": ["train/lr"],
}
_NOT_CURVES = ("_", "final/", "rule/", "type/", "paper/", "paper_rule/")


class Logged(NamedTuple):
    """What W&B has of one run."""

    config: dict[str, Any]
    keys: set[str]
    """Of its curve and its summary."""


def sections(runs: Sequence[Logged] = ()) -> list[Section]:
    """With no runs to go by, the panels are those that suit Table 1."""
    keys = {key for run in runs for key in run.keys}
    axes = [panels.ParallelCoordinatesPlotColumn(**axis) for axis in _axes(runs)]
    axes.append(panels.ParallelCoordinatesPlotColumn(metric=panels.SummaryMetric("final/f1")))
    shown = {"step", "epoch", *(key for curve in _CURVES.values() for key in curve)}
    others = sorted(key for key in keys - shown if not key.startswith(_NOT_CURVES))
    curves = _CURVES | {key: [key] for key in others[:_MOST_OWN_CURVES]}
    layout: dict[str, list] = {
        "Which run won": [
            _bars("Final dev F1", "final/f1"),
            _bars("Final dev EM", "final/em"),
            panels.ParallelCoordinatesPlot(title="Hyperparameters and F1", columns=axes),
        ],
        "Curves": [
            panels.LinePlot(title=title, x="epoch", y=list(y), max_runs_to_show=MOST_SYSTEMS)
            for title, y in curves.items()
        ],
        "Question types": [_bars("F1 by type", *(f"type/{name}/f1" for name in QUESTION_TYPES))],
    }
    if "paper/f1" in keys or "final/f1" not in keys:
        layout["Ours against the paper's, under the paper's decoding rule"] = [
            _bars("F1", "paper_rule/f1", "paper/f1"),
            _bars("EM", "paper_rule/em", "paper/em"),
            panels.ScatterPlot(
                title="F1: ours (y) and the paper's (x)",
                x=panels.SummaryMetric("paper/f1"),
                y=panels.SummaryMetric("paper_rule/f1"),
            ),
        ]
    return [Section(name=name, panels=content, is_open=True) for name, content in layout.items()]


def _bars(title: str, *keys: str) -> panels.BarPlot:
    return panels.BarPlot(
        title=title,
        metrics=[panels.SummaryMetric(key) for key in keys],
        max_runs_to_show=MOST_SYSTEMS,
        max_bars_to_show=MOST_SYSTEMS,
    )


def _axes(runs: Sequence[Logged]) -> list[dict[str, Any]]:
    """The settings in which the runs differ, those with the most values first."""
    values: dict[str, dict[str, Any]] = {}
    for run in runs:
        for key, value in run.config["settings"].items():
            values.setdefault(key.replace("/", "."), {})[repr(value)] = value
    varied = [key for key in values if len(values[key]) > 1 and key not in ("seed", "row")]
    varied.sort(key=lambda key: -len(values[key]))
    short_names = {key: column for column, key in COLUMNS.items()}
    return [
        {
            "metric": panels.Config(short_names.get(key, f"settings.{key.replace('.', '/')}")),
            "display_name": key,
            "log": _spans_decades(list(values[key].values())),
        }
        for key in varied[:_MOST_AXES]
    ] or [{"metric": panels.Config(column)} for column in _TABLE_1_COLUMNS]


def _spans_decades(values: list[Any]) -> bool:
    positive = all(isinstance(value, int | float) and value > 0 for value in values)
    return positive and max(values) >= 30 * min(values)
