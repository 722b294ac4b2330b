"""What every figure shares: its style, its grid of panels, its colours and its file."""

import io
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from noto_cjk_sans_otc import FONT_PATH
from PIL import Image

from pipeline.report.figures.files import Styles
from pipeline.results.sizes import SYNTHETIC
from pipeline.results.study import StudyResults
from pipeline.store.files import atomic

# Okabe and Ito's colours, which colour-blind readers can tell apart, in the order of the methods
# that `files.RESERVED` lists. Every other row has a darker one, and dashes.
_RESERVED = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#000000", "#8a8a8a")
_OTHERS = ("#332288", "#882255", "#999933", "#44aa99", "#663300")
_DASHES = ((5, 1.5), (1, 1), (5, 1.5, 1, 1.5), (2.5, 2.5))
_STYLES = [*((x, "") for x in _RESERVED), *((x, y) for y in _DASHES for x in _OTHERS)]
DPI = 100
COLUMN_INCHES = 3.3
_FOR_PRINT: dict[Any, Any] = {
    "figure.figsize": (COLUMN_INCHES, COLUMN_INCHES),
    "font.size": 7,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
SEED_RANGE = ("pi", 100)
"""As seaborn's `errorbar`: from the lowest seed to the highest."""


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    title: str
    caption: str


@cache
def _style() -> dict[Any, Any]:
    """Matplotlib's own font has no Chinese, so a second one stands behind it."""
    fontManager.addfont(str(FONT_PATH))
    fonts = ["DejaVu Sans", FontProperties(fname=str(FONT_PATH)).get_name()]
    changes = {
        "font.family": fonts,
        "text.parse_math": False,
        "axes.titlesize": "medium",
        "grid.color": "#e8e8e8",
    }
    return {
        **sns.axes_style("whitegrid", {"axes.spines.top": False, "axes.spines.right": False}),
        **changes,
    }


def panels(lines: int, columns: int, size: tuple[float, float] = (3.6, 2.7)) -> tuple[Figure, Any]:
    """A figure and its (lines, columns) axes; `size` is each panel's, in inches.

    For print, the panels are stacked in one column's width, or in two stacks if they are many.
    """
    if mpl.rcParams["figure.figsize"][0] != COLUMN_INCHES:
        figure = Figure((max(8, size[0] * columns), size[1] * lines + 0.9), layout="constrained")
        return figure, figure.subplots(lines, columns, squeeze=False)
    count = lines * columns
    across = 2 if count > 4 and count % 2 == 0 and size[0] < 5 else 1
    height = 0.55 * size[1] * count / across + 0.4
    figure = Figure((COLUMN_INCHES, height), layout="constrained")
    return figure, figure.subplots(count // across, across, squeeze=False).reshape(lines, columns)


def palette(study: StudyResults, styles: Styles, rows: Iterable[str]) -> dict[str, str]:
    """Each row's colour, by its name in the report. No two share one."""
    wanted = {study.row_name(row): _STYLES[styles.get(row, 0) % len(_STYLES)][0] for row in rows}
    spare = [x for x in (*_OTHERS, *_RESERVED[:6]) if x not in wanted.values()]
    lacking = len(wanted) - len(set(wanted.values())) - len(spare)
    spare += sns.color_palette("husl", lacking).as_hex() if lacking > 0 else []
    colours: dict[str, str] = {}
    for name, colour in wanted.items():
        colours[name] = spare.pop(0) if colour in colours.values() else colour
    return colours


def line_styles(study: StudyResults, styles: Styles, rows: Collection[str]) -> dict[str, Any]:
    """For `lineplot`. A row looks the same in every study, unless another has its colour."""
    by_name = {study.row_name(row): _STYLES[styles.get(row, 0) % len(_STYLES)] for row in rows}
    colours, dashes = palette(study, styles, rows), {name: x[1] for name, x in by_name.items()}
    return {"hue": "name", "style": "name", "palette": colours, "dashes": dashes}


def seed_band(frame: pd.DataFrame) -> dict[str, Any]:
    """For `lineplot`, which is slow at a mean that it need not take."""
    if frame.groupby("name")["run_id"].nunique().max() > 1:
        return {"errorbar": SEED_RANGE, "err_kws": {"alpha": 0.15, "linewidth": 0}}
    return {"estimator": None, "errorbar": None}


def shared_legend(figure: Figure) -> None:
    """One for all panels, below them, with as many columns as the names leave room for."""
    handles: dict[str, Any] = {}
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            handles.setdefault(label, handle)
        if legend := axes.get_legend():
            for mark, text in zip(legend.legend_handles, legend.get_texts(), strict=True):
                handles.setdefault(text.get_text(), mark)
            legend.remove()
    for column in ("name", "rule", "data"):  # seaborn lists these as headings
        handles.pop(column, None)
    if not handles:
        return
    scale = mpl.rcParams["font.size"] / 10
    inches = sorted((scale * (0.7 + 0.08 * len(name)) for name in handles), reverse=True)
    fitting = max(1, (np.cumsum(inches) < figure.get_figwidth()).sum())
    lines = math.ceil(len(handles) / fitting)
    figure.set_figheight(figure.get_figheight() + 0.2 * scale * (lines - 1))
    columns = math.ceil(len(handles) / lines)
    figure.legend(
        handles.values(), list(handles), loc="outside lower center", ncols=columns, frameon=False
    )


def leave_empty(axes: Axes, text: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, text, ha="center", va="center", color="grey")


def short(text: str, length: int = 22) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _with_palette(image: Image.Image) -> Image.Image:
    """Small enough to commit. The commonest colours stay exact, so a band keeps its own."""
    from scipy.spatial import KDTree

    places, colours = pd.factorize(np.asarray(image.convert("RGBA")).view(np.uint32).ravel())
    shades = colours.view(np.uint8).reshape(-1, 4)[:, :3]
    kept = shades[np.argsort(-np.bincount(places), kind="stable")[:256]]
    nearest = KDTree(kept).query(shades)[1].astype(np.uint8)
    indexed = Image.fromarray(nearest[places].reshape(image.height, image.width))
    indexed.putpalette(kept.tobytes())
    return indexed


def save_figure(draw: Callable[[], Drawing | None], path: Path, size: str = "") -> Drawing | None:
    """Writes nothing if there is nothing to draw. `size` is what the report calls the runs."""
    with mpl.rc_context(_style()):
        if (drawing := draw()) is None:
            return None
        drawing.figure.suptitle(
            drawing.title + (f"\n{size}" if size else ""),
            fontsize="medium",
            color="#b3261e" if SYNTHETIC in size else "black",
        )
        shared_legend(drawing.figure)
        drawing.figure.savefig(buffer := io.BytesIO(), format="tiff", dpi=DPI)
    with atomic(path) as scratch:
        _with_palette(Image.open(buffer)).save(scratch, "png")
    return drawing


def save_for_print(draw: Callable[[], Drawing | None], path: Path, size: str) -> Drawing | None:
    """As a vector PDF of one column's width. Its title is left to the caption."""
    with mpl.rc_context(_style() | _FOR_PRINT):
        if (drawing := draw()) is None:
            return None
        if size == SYNTHETIC:
            drawing.figure.supylabel(size, color="#b3261e", fontsize="medium")
        shared_legend(drawing.figure)
        with atomic(path) as scratch:
            drawing.figure.savefig(scratch, format="pdf", metadata={"CreationDate": None})
    return drawing
