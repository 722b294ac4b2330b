"""Training curves: one line of panels for each dataset."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from pipeline.datasets.catalogue import DATASETS
from pipeline.files import atomic
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables import SYNTHETIC
from pipeline.training.record import Record

_PANELS = {
    "train/loss_answer": "Training cross-entropy",
    "validation/accuracy": "Validation accuracy (%)",
    "test/accuracy": "Test accuracy (%)",
    "test/iou": "Test IoU (%)",
}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}


def _draw(axes: Axes, records: list[Record], series: str, colour: object) -> None:
    """The mean over seeds, in a band from the lowest to the highest."""
    first = records[0]
    if series in first.history:
        values = np.array([record.history[series] for record in records])
        epochs = np.arange(1, values.shape[1] + 1)
        axes.plot(epochs, values.mean(0), color=colour, marker="o" if len(epochs) == 1 else None)
        axes.fill_between(
            epochs, values.min(0), values.max(0), color=colour, alpha=0.15, linewidth=0
        )
    elif series.startswith("test/") and not first.history:  # a control that needs no training
        level = first.metrics("last", first.dataset).get(series.removeprefix("test/"))
        if level is not None:
            axes.axhline(level, color=colour, linestyle="--")


def write_curves(results: StudyResults, path: Path) -> bool:
    """Returns false, and writes nothing, if no run has a history."""
    datasets: dict[str, dict[str, list[Record]]] = {}
    for entry in results.entries:
        if entry.record and entry.record.state == "finished":
            datasets.setdefault(entry.run.dataset, {}).setdefault(entry.run.row, []).append(
                entry.record
            )
    logged = {name for entry in results.entries if entry.record for name in entry.record.history}
    panels = [series for series in _PANELS if series in logged]
    if not panels or not datasets:
        return False
    firsts = {row: records[0] for rows in datasets.values() for row, records in rows.items()}
    palette = mpl.colormaps["tab10" if len(firsts) <= 10 else "tab20"]
    colours = {row: palette(index % palette.N) for index, row in enumerate(firsts)}

    with mpl.rc_context(_STYLE):
        figure = Figure(
            (max(8, 3.6 * len(panels)), 2.7 * len(datasets) + 0.9), layout="constrained"
        )
        grid = figure.subplots(len(datasets), len(panels), squeeze=False)
        for line, (dataset, rows) in zip(grid, datasets.items(), strict=True):
            for axes, series in zip(line, panels, strict=True):
                for row, records in rows.items():
                    _draw(axes, records, series, colours[row])
                axes.set(title=DATASETS[dataset].title, xlabel="Epoch", ylabel=_PANELS[series])
                axes.xaxis.set_major_locator(MaxNLocator(integer=True))
                if not axes.lines:
                    axes.set_title("")
                    axes.set_axis_off()
                    axes.text(
                        0.5, 0.5, f"No {series.partition('/')[0]} curve", ha="center", color="grey"
                    )
        handles = [
            Line2D([], [], color=colours[row], linestyle="-" if first.history else "--")
            for row, first in firsts.items()
        ]
        figure.legend(handles, list(firsts), loc="outside lower center", ncols=6, frameon=False)
        figure.suptitle(results.plan.title + f" – {SYNTHETIC}" * results.synthetic)
        with atomic(path) as scratch:
            figure.savefig(scratch, format="png", dpi=100, metadata={"Software": None})
    return True
