"""What every figure shares: its style, its grid of panels, its colours and its file."""

import io
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from pipeline.datasets.images import write_png
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.building import SYNTHETIC

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "grid.alpha": 0.25,
}
_PALETTE = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#17becf"),
    *("#bcbd22", "#393b79", "#98df8a", "#ff9896", "#7f7f7f", "#e7ba52", "#9edae5", "#7b4173"),
)


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    title: str
    caption: str


@dataclass(frozen=True)
class Picture:
    """A figure's file, and the text that stands under it."""

    path: Path
    title: str
    caption: str


def panels(lines: int, columns: int, size: tuple[float, float] = (3.6, 2.7)) -> tuple[Figure, Any]:
    """A figure and its (lines, columns) axes; `size` is each panel's, in inches."""
    figure = Figure((max(8, size[0] * columns), size[1] * lines + 0.9), layout="constrained")
    return figure, figure.subplots(lines, columns, squeeze=False)


def colours(rows: Iterable[str]) -> dict[str, str]:
    return {row: _PALETTE[index % len(_PALETTE)] for index, row in enumerate(dict.fromkeys(rows))}


def legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Below the panels, with as many columns as the longest names leave room for."""
    inches = sorted((0.7 + 0.08 * len(name) for name in handles), reverse=True)
    lines = math.ceil(len(handles) / max(1, (np.cumsum(inches) < figure.get_figwidth()).sum()))
    columns = math.ceil(len(handles) / lines)
    figure.legend(
        handles.values(), list(handles), loc="outside lower center", ncols=columns, frameon=False
    )


def band(axes: Axes, histories: list[list[float]], colour: str) -> Any:
    """The mean over seeds for each epoch, in a band from the lowest to the highest."""
    values = np.array(histories)
    epochs = np.arange(1, values.shape[1] + 1)
    if len(values) > 1:
        axes.fill_between(epochs, values.min(0), values.max(0), color=colour, alpha=0.15, lw=0)
    axes.xaxis.set_major_locator(mpl.ticker.MaxNLocator(6, integer=True))
    return axes.plot(epochs, values.mean(0), color=colour, marker="o" if len(epochs) == 1 else "")[
        0
    ]


def short(text: str, length: int = 22) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def write_figure(
    draw: Callable[[StudyResults], Drawing | None], results: StudyResults, path: Path
) -> Picture | None:
    """Writes nothing if there is nothing to draw. A palette keeps the committed files small."""
    with mpl.rc_context(_STYLE):
        if (drawing := draw(results)) is None:
            return None
        drawing.figure.suptitle(drawing.title + f" – {SYNTHETIC}" * results.synthetic)
        drawing.figure.savefig(buffer := io.BytesIO(), format="tiff", dpi=100)
    image = Image.open(buffer).convert("RGB")
    write_png(image.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE), path)
    return Picture(path, drawing.title, drawing.caption)
