"""The charts of a sweep's page, as SVG in data URLs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qa_lightning.report.figures import BLUE, GREY, ORANGE, draw_differences, short, style, svg_url
from qa_lightning.report.system import System
from qa_lightning.runs.curve import read_curve

Curve = list[dict[str, float]]
_CURVE_POINTS = 120
_IN_EVERY_CURVE = (
    "step", "epoch", "train/objective", "train/loss", "train/lr", "dev/loss", "dev/em", "dev/f1",
)  # fmt: skip


def _series(curve: Curve, key: str) -> np.ndarray:
    """Epochs and values, averaged down to a number of points that a small chart can show."""
    points = np.array([(row.get("epoch", np.nan), row[key]) for row in curve if key in row])
    points = points.reshape(-1, 2)
    points = points[(np.abs(points) < 1e100).all(1)]  # no NaN, and nothing that would overflow
    if len(points) > _CURVE_POINTS:
        points = np.array([part.mean(0) for part in np.array_split(points, _CURVE_POINTS)])
    return points.T


def _draw(axes: Axes, curves: Sequence[Curve], key: str, color: str) -> None:
    for curve in curves:
        epochs, values = _series(curve, key)
        marker = "o" if key.startswith("dev") or len(values) == 1 else ""
        axes.plot(epochs, values, color=color, lw=1.1, ms=3, marker=marker)


@style()
def curve_charts(systems: Sequence[System]) -> list[tuple[System, str]]:
    """One chart per system that has begun: its loss, its dev F1, and whatever else it logged.

    A quantity has the same vertical scale in all of them.
    """
    curves = {system: [read_curve(run.files.curve) for run in system.runs] for system in systems}

    def limits(*keys: str) -> tuple[float, float]:
        every = (curve for own in curves.values() for curve in own)
        values = np.concatenate([_series(curve, key)[1] for curve in every for key in keys])
        low, high = (values.min(), values.max()) if len(values) else (0, 1)
        margin = 0.08 * (high - low) or 0.05 * abs(high) or 0.5
        return low - margin, high + margin

    charts, scales = [], {}
    for system in (system for system in systems if any(curves[system])):
        logged = dict.fromkeys(key for curve in curves[system] for row in curve for key in row)
        panels = [("loss", ("train/loss", "dev/loss")), ("dev F1", ("dev/f1",))]
        panels += [(key, (key,)) for key in logged if key not in _IN_EVERY_CURVE]
        rows = (len(panels) + 1) // 2
        figure = Figure(figsize=(3.7, 1.75 * rows))
        figure.subplots_adjust(0.12, 0.23 / rows, 0.97, 1 - 0.14 / rows, 0.42, 0.6)
        for number, (name, keys) in enumerate(panels, 1):
            axes = figure.add_subplot(
                rows, 2, number, sharex=figure.axes[0] if number > 1 else None
            )
            if system.base and keys == ("dev/f1",):
                _draw(axes, curves[system.base], "dev/f1", GREY)
            for key in keys:
                _draw(axes, curves[system], key, ORANGE if key.startswith("dev") else BLUE)
            if keys not in scales:
                scales[keys] = limits(*keys)
            axes.set(ylim=scales[keys], xlabel="epoch", title=short(name, 22))
            axes.locator_params(nbins=3)
            axes.xaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_major_formatter("{x:.4g}")
        figure.axes[0].set_xlim(left=0)
        charts.append((system, svg_url(figure)))
    return charts


@style()
def difference_chart(systems: Sequence[System]) -> str | None:
    """Each line's difference from its base, beside the paper's where it has one."""
    labels, differences, quoted = [], [], []
    for system in systems:
        if system.base and (difference := system.minus(system.base)):
            ours, base = system.paper, system.base.paper
            labels.append(short(system.title))
            differences.append(difference)
            quoted.append(
                ours.f1 - base.f1 if ours and base and ours.source != base.source else np.nan
            )
    if not labels:
        return None
    figure = Figure(figsize=(6.4, 0.95 + 0.25 * len(labels)), layout="constrained")
    axes = figure.subplots()
    draw_differences(axes, labels, differences)
    axes.plot([], [], "o-", color=BLUE, ms=4, label="measured, with 95% interval")
    if not np.isnan(quoted).all():
        places = range(len(labels))
        axes.plot(
            quoted, places, "D", color=ORANGE, mfc="none", ms=5, label="quoted from the paper"
        )
    axes.set_xlabel("F1 minus the base line's")
    figure.legend(loc="outside upper right", ncols=2)
    return svg_url(figure)
