"""The report's charts, as SVG in data URLs."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qa_lightning.report.statistics import Difference
from qa_lightning.report.system import System
from qa_lightning.runs.curve import read_curve
from qa_lightning.runs.run import Run

BLUE, ORANGE, GREY = "#1f5fa8", "#c8641b", "#aab1ba"
_STYLE: Any = {
    "font.size": 9, "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": GREY,
    "xtick.color": "#555", "ytick.color": "#555", "text.parse_math": False, "legend.frameon": False,
    "svg.hashsalt": "report", "svg.fonttype": "none",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
}  # fmt: skip
_CURVE_POINTS = 120


def _url(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _series(run: Run, key: str) -> np.ndarray:
    """Epochs and values, averaged down to a number of points that a small chart can show."""
    points = np.array([(r["epoch"], r[key]) for r in read_curve(run.files.curve) if key in r])
    if len(points) > _CURVE_POINTS:
        points = np.array([part.mean(0) for part in np.array_split(points, _CURVE_POINTS)])
    return points.reshape(-1, 2).T


def _draw(axes: Axes, system: System, key: str, color: str) -> None:
    for run in system.runs:
        axes.plot(*_series(run, key), color=color, lw=1.1, ms=3, marker="o" * ("dev" in key))


@matplotlib.rc_context(_STYLE)
def curve_charts(systems: Sequence[System]) -> list[str]:
    """One chart per system, all on the same vertical scales."""

    def limits(*keys: str) -> tuple[float, float]:
        values = np.concatenate([_series(r, k)[1] for e in systems for r in e.runs for k in keys])
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if len(values) else (0, 1)
        margin = 0.08 * (high - low) or 0.5
        return low - margin, high + margin

    urls = []
    loss_limits, f1_limits = limits("train/loss", "dev/loss"), limits("dev/f1")
    for system in systems:
        figure = Figure(figsize=(3.7, 1.75))
        figure.subplots_adjust(0.08, 0.23, 0.97, 0.86, 0.32)
        loss, f1 = figure.subplots(1, 2, sharex=True)
        if system.base:
            _draw(f1, system.base, "dev/f1", GREY)
        _draw(loss, system, "train/loss", BLUE)
        _draw(loss, system, "dev/loss", ORANGE)
        _draw(f1, system, "dev/f1", ORANGE)
        for axes, name, scale in ((loss, "loss", loss_limits), (f1, "dev F1", f1_limits)):
            axes.set(ylim=scale, xlabel="epoch")
            axes.set_title(name, loc="left", fontsize=9)
            axes.locator_params(nbins=3)
            axes.xaxis.set_major_formatter("{x:g}")
        loss.set_xlim(left=0)
        urls.append(_url(figure))
    return urls


@matplotlib.rc_context(_STYLE)
def difference_chart(rows: Sequence[tuple[str, Difference, float | None]]) -> str:
    """Each row is a label, our difference from the base row, and the paper's if it has one."""
    figure = Figure(figsize=(6.4, 0.95 + 0.25 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels, differences, quoted = zip(*rows, strict=True)
    mean, low, high = np.array(differences).T
    places = np.arange(len(rows))
    axes.axvline(0, color=GREY, lw=1)
    axes.hlines(places, low, high, color=BLUE, lw=2)
    axes.plot(mean, places, "o", color=BLUE, ms=5, label="measured, with 95% interval")
    if any(value is not None for value in quoted):
        values = np.array(quoted, float)
        axes.plot(
            values, places, "D", color=ORANGE, mfc="none", ms=5, label="quoted from the paper"
        )
    axes.set_yticks(places, [label if len(label) < 42 else label[:40] + "…" for label in labels])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="F1 minus the base row's")
    axes.grid(axis="y", color="#eef0f3")
    figure.legend(loc="outside upper right", ncols=2)
    return _url(figure)
