"""What every figure shares: its style, its grid of panels, its colours and its file."""

import io
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from scipy.spatial import KDTree

from pipeline.config.plan_files import StudyPlan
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
# Okabe and Ito's colours, which colour-blind readers can tell apart, in the order of the methods
# that `planning.labels` reserves them for. Every other row has a darker one, and dashes.
_RESERVED = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#000000", "#8a8a8a")
_OTHERS = ("#332288", "#882255", "#999933", "#44aa99", "#663300")
_DASHES = ((0, (5, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)), (0, (2.5, 2.5)))
_LOOKS = [*((x, "-") for x in _RESERVED), *((x, y) for y in _DASHES for x in _OTHERS)]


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


def looks(rows: Iterable[str], plan: StudyPlan | None = None) -> dict[str, dict[str, Any]]:
    """Each row's `color` and `linestyle`: the plan's, or else by its place."""
    numbers = {row: place for place, row in enumerate(dict.fromkeys(rows))}
    found = {row: (plan.looks if plan else {}).get(row, place) for row, place in numbers.items()}
    styles = {row: _LOOKS[number % len(_LOOKS)] for row, number in found.items()}
    return {row: {"color": colour, "linestyle": dashes} for row, (colour, dashes) in styles.items()}


def colours(rows: Iterable[str], plan: StudyPlan | None = None) -> dict[str, str]:
    return {row: look["color"] for row, look in looks(rows, plan).items()}


def legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Below the panels, with as many columns as the longest names leave room for."""
    inches = sorted((0.7 + 0.08 * len(name) for name in handles), reverse=True)
    lines = math.ceil(len(handles) / max(1, (np.cumsum(inches) < figure.get_figwidth()).sum()))
    columns = math.ceil(len(handles) / lines)
    figure.legend(
        handles.values(), list(handles), loc="outside lower center", ncols=columns, frameon=False
    )


def band(axes: Axes, histories: list[list[float]], colour: str, dashes: Any = "-") -> Any:
    """The mean over seeds for each epoch, in a band from the lowest to the highest."""
    values = np.array(histories)
    epochs = np.arange(1, values.shape[1] + 1)
    if len(values) > 1:
        axes.fill_between(epochs, values.min(0), values.max(0), color=colour, alpha=0.15, lw=0)
    axes.xaxis.set_major_locator(mpl.ticker.MaxNLocator(6, integer=True))
    return axes.plot(
        epochs,
        values.mean(0),
        color=colour,
        linestyle=dashes,
        marker="o" if len(epochs) == 1 else "",
    )[0]


def short(text: str, length: int = 22) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _with_palette(image: Image.Image) -> Image.Image:
    """Small enough to commit. The commonest colours stay exact, so a band keeps its own."""
    pixels = np.asarray(image.convert("RGBA")).view(np.uint32)[..., 0]
    found, places, counts = np.unique(pixels, return_inverse=True, return_counts=True)
    shades = found.view(np.uint8).reshape(-1, 4)[:, :3]
    palette = shades[np.argsort(-counts, kind="stable")[:256]]
    nearest = KDTree(palette).query(shades)[1].astype(np.uint8)
    indexed = Image.fromarray(nearest[places].reshape(pixels.shape))
    indexed.putpalette(palette.tobytes())
    return indexed


def save_figure(draw: Callable[[], Drawing | None], path: Path, synthetic: bool) -> Picture | None:
    """Writes nothing if there is nothing to draw."""
    with mpl.rc_context(_STYLE):
        if (drawing := draw()) is None:
            return None
        drawing.figure.suptitle(drawing.title + f" – {SYNTHETIC}" * synthetic)
        drawing.figure.savefig(buffer := io.BytesIO(), format="tiff", dpi=100)
    write_png(_with_palette(Image.open(buffer)), path)
    return Picture(path, drawing.title, drawing.caption)


def write_figure(
    draw: Callable[[StudyResults], Drawing | None], results: StudyResults, path: Path
) -> Picture | None:
    return save_figure(partial(draw, results), path, results.synthetic)
