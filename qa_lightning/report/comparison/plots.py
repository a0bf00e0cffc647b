"""A comparison's figures: a column wide, a panel for each test set, and legible in grey."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from qa_lightning.report.comparison.result import Result
from qa_lightning.report.comparison.scores import Score
from qa_lightning.report.comparison.tables import names_of
from qa_lightning.report.figures import BLUE, ORANGE, draw_differences, short, style

FONT_SIZE = 7
_WIDTH, _PANEL, _LINE = 3.25, 1.75, 0.155  # inches; two-column papers have columns of 3.0 to 3.5
_COLORS = (BLUE, ORANGE, "#222222", "#2e7d4f", "#8a4fa8")
_MARKERS, _DASHES = "os^Dv<>PXh", ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.5, 1, 1.5)))
_CURVE_POINTS, _FEWEST_ANSWERS = 100, 0.02


def _looks(systems: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Shape, fill and dashes tell systems apart; colour only repeats them."""
    looks = {}
    for number, system in enumerate(systems):
        color, hollow = _COLORS[number % len(_COLORS)], (number + number // len(_MARKERS)) % 2
        looks[system] = {
            "color": color, "marker": _MARKERS[number % len(_MARKERS)], "ms": 4, "mew": 0.8,
            "mfc": "white" if hollow else color, "ls": _DASHES[number % len(_DASHES)], "lw": 1,
        }  # fmt: skip
    return looks


def _panels(
    names: Sequence[str], heights: Sequence[float], more: float
) -> tuple[Figure, dict[str, Axes]]:
    figure = Figure(figsize=(_WIDTH, sum(heights) + more), layout="constrained")
    panels = figure.subplots(len(names), squeeze=False, height_ratios=heights)[:, 0]
    for name, axes in zip(names, panels, strict=True):
        axes.set_title(short(name, 28), fontweight="bold")
    return figure, dict(zip(names, panels, strict=True))


def _with_legend(figure: Figure, lines: dict[str, Any]) -> Figure:
    """Below the panels, in room that is added for it."""
    labels = [short(label, 48) for label in lines]
    columns = 2 if max(map(len, labels)) <= 20 else 1
    figure.set_figheight(figure.get_figheight() + _LINE * np.ceil(len(labels) / columns))
    figure.legend(lines.values(), labels, loc="outside lower center", ncols=columns, handlelength=3)
    return figure


@style(FONT_SIZE)
def differences(scores: Sequence[Score]) -> Figure:
    rows = {
        name: [s for s in scores if s.test_set == name and s.difference and s.system != s.baseline]
        for name in names_of(scores, "test_set")
    }
    heights = [_LINE * (max(len(own), 1) + 2.5) for own in rows.values()]
    key = [
        f"F1 minus that of {short(scores[0].baseline, 24)}, with 95% interval",
        "Filled: significant after Holm's correction",
        *["† Trained on some of the test passages"] * any(score.seen for score in scores),
        *["‡ Some questions have no prediction"] * any(score.missing for score in scores),
    ]
    figure, panels = _panels(list(rows), heights, _LINE * (len(key) + 1))
    for name, own in rows.items():
        labels = [short(score.system, 24) + score.marks for score in own]
        found = [difference for score in own if (difference := score.difference)]
        draw_differences(panels[name], labels, found, [score.significant for score in own])
        if not own:
            panels[name].set(xticks=[], xlim=(1, 3))
            panels[name].text(2, 0, "nothing to set against the baseline", ha="center", va="center")
    figure.supxlabel("\n".join(key), fontsize=FONT_SIZE)
    return figure


@style(FONT_SIZE)
def speed(scores: Sequence[Score]) -> Figure:
    """A predictions file has no speed, so it is a level line."""
    names, looks = names_of(scores, "test_set"), _looks(names_of(scores, "system"))
    figure, panels = _panels(names, [_PANEL] * len(names), 0.2)
    rates = [score.questions_per_second for score in scores if score.questions_per_second]
    untimed = _looks(names_of([s for s in scores if not s.questions_per_second], "system"))
    lines = {}
    for score in scores:
        axes, look = panels[score.test_set], looks[score.system]
        if rate := score.questions_per_second:
            look = look | {"ls": "", "ms": 5, "zorder": 3}
            (lines[score.system],) = axes.plot(rate, score.f1, **look)
        else:
            look = untimed[score.system] | {"color": "#666"}
            if len(untimed) <= len(_DASHES):  # a marker on it could be taken for a speed
                look["marker"] = ""
            lines[f"{score.system} (not timed)"] = axes.axhline(score.f1, **look, clip_on=False)
    machines = " or ".join(filter(None, names_of(scores, "hardware")))
    for axes in panels.values():
        axes.set_ylabel("F1")
        axes.margins(y=0.12)
        if rates:
            axes.set(xscale="log", xlim=(min(rates) / 2, max(rates) * 2))
            steps = (1,) if max(rates) > 50 * min(rates) else (1, 2, 5)
            axes.xaxis.set_major_locator(LogLocator(subs=steps))
            axes.xaxis.set_major_formatter("{x:,g}")
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_xticks([])
    axes.set_xlabel("Questions a second\n" + (short(machines, 52) or "(only readers can be timed)"))
    return _with_legend(figure, lines)


def precision_curve(result: Result) -> tuple[np.ndarray, np.ndarray]:
    """The share of questions answered and the EM of those answers, as a threshold on scores falls.

    Both are in percent, for the first seed. Answers without scores give a single point.
    """
    given = [(n, p.score) for n, p in enumerate(result.predictions) if p and p.text.strip()]
    if not given:
        return np.zeros(0), np.zeros(0)
    questions, scores = (np.array(column) for column in zip(*given, strict=True))
    scores = np.zeros(len(given)) if None in scores else scores
    order = np.argsort(-scores)
    # No threshold can part answers whose scores are equal.
    counts = np.append(np.flatnonzero(np.diff(scores[order])) + 1, len(order))
    exact = result.em[0, questions[order]].cumsum()[counts - 1]
    return 100 * counts / len(result.predictions), exact / counts


@style(FONT_SIZE)
def precision(results: Sequence[Result]) -> Figure:
    names = list(dict.fromkeys(result.dataset.name for result in results))
    looks = _looks(list(dict.fromkeys(result.contender.label for result in results)))
    figure, panels = _panels(names, [_PANEL] * len(names), 0.1)
    lines = {}
    for result, offset in zip(results, itertools.cycle((0.05, 0.12, 0.19))):
        points = np.array(precision_curve(result))
        if (enough := points[0] >= 100 * _FEWEST_ANSWERS).any():  # the first few are mostly noise
            points = points[:, enough]
        points = points[:, :: -max(1, points.shape[1] // _CURVE_POINTS)]
        look = looks[result.contender.label]
        look = look | ({"markevery": (offset, 0.22)} if points.shape[1] > 1 else {"ls": ""})
        axes = panels[result.dataset.name]
        (lines[result.contender.label],) = axes.plot(*points, **look, clip_on=False, zorder=3)
        axes.set(xlim=(0, 102), ylabel="Precision (EM)")
    figure.axes[-1].set_xlabel("Share of questions answered, surest first (%)")
    return _with_legend(figure, lines)
