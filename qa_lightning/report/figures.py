"""What all charts share: their style, their two file formats, and the chart of differences."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qa_lightning.errors import printable
from qa_lightning.report.statistics import Difference

BLUE, ORANGE, GREY = "#1f5fa8", "#c8641b", "#aab1ba"
_STYLE: Any = {
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": GREY,
    "xtick.color": "#333", "ytick.color": "#333", "legend.frameon": False,
    "text.parse_math": False, "text.usetex": False, "axes.titlelocation": "left",
    "axes.titlesize": "medium", "svg.hashsalt": "report", "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
}  # fmt: skip


@contextmanager
def style(font_size: float = 9) -> Iterator[None]:
    with matplotlib.rc_context({**_STYLE, "font.size": font_size}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
        yield


def short(label: str, limit: int = 40) -> str:
    """Cut in the middle, as labels of one sweep often differ only at their ends."""
    label, half = " ".join(printable(label).split()), limit // 2
    return label if len(label) <= limit else f"{label[: half - 1]}…{label[-half:]}"


def svg_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def pdf(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="pdf", metadata={"CreationDate": None})
    return buffer.getvalue()


def draw_differences(
    axes: Axes,
    labels: Sequence[str],
    differences: Sequence[Difference],
    filled: Sequence[bool] | None = None,
) -> None:
    """A row for each label, from the top down: a dot, hollow unless `filled`, on its interval."""
    mean, low, high = np.array([difference[:3] for difference in differences]).reshape(-1, 3).T
    places = np.arange(len(labels))
    faces = [BLUE if solid else "white" for solid in filled or [True] * len(labels)]
    axes.axvline(0, color="#777", lw=0.8)
    axes.hlines(places, low, high, color=BLUE, lw=1)
    axes.plot([*low, *high], [*places, *places], "|", color=BLUE, ms=6)
    axes.scatter(mean, places, 14, faces or None, edgecolors=BLUE, zorder=3)
    axes.set_yticks(places, labels)
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color="#eef0f3")
    axes.set_axisbelow(True)
