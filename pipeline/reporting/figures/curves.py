"""Figures of what runs log for each epoch: one line of panels for each dataset."""

from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pipeline.reporting.figures.drawing import Drawing, band, legend, looks, panels, write_figure
from pipeline.reporting.results import StudyResults
from pipeline.runs.record import Record

_TRAINING = {
    "train/loss_answer": "Training answer loss",
    "validation/accuracy": "Validation accuracy (%)",
    "test/accuracy": "Test accuracy (%)",
    "test/iou": "Test IoU (%)",
}
_COLLAPSE = {
    "train/transport_cost": "Transport cost",
    "train/cell_similarity": "Mean cosine between cells",
    "train/word_similarity": "Mean cosine between words",
}
_GMS = {
    "train/gms_weight_joint": "Weight of the joint loss",
    "train/gms_weight_question": "Weight of the question loss",
    "train/gms_weight_image": "Weight of the image loss",
    "train/gms_conflict_rate": "Conflicting gradient pairs",
}
_SELECTION = {"test/accuracy": "Test accuracy (%)", "test/yes_no_balanced": "Yes/no balanced (%)"}
_PICKS: dict[str, tuple[str, dict[str, Any]]] = {
    "validation": ("best validation epoch", {"marker": "o", "markersize": 10}),
    "last": ("last epoch", {"marker": "s", "markersize": 6}),
    "test_best": ("best test epoch (oracle)", {"marker": "^", "markersize": 8}),
}
_SEEDS = "With several seeds, lines are their means and bands span them."


def _draw(
    axes: Axes, records: list[Record], series: str, look: dict[str, Any], picks: bool
) -> None:
    first, colour = records[0], look["color"]
    if series in first.history:
        band(axes, [record.history[series] for record in records], colour, look["linestyle"])
        for record in records if picks else ():
            for rule, epoch in record.selected.items():
                value = record.history[series][epoch - 1]
                axes.plot(epoch, value, color=colour, fillstyle="none", mew=1.5, **_PICKS[rule][1])
    elif series.startswith("test/") and not first.history:  # a control that needs no training
        scores, metric = (
            [x.metrics("last", x.dataset) for x in records],
            series.removeprefix("test/"),
        )
        if metric in scores[0]:
            axes.axhline(fmean(x[metric] for x in scores), linewidth=1, **look)


def _curves(
    results: StudyResults,
    rows: list[str],
    labels: dict[str, str],
    title: str,
    caption: str,
    picks: bool = False,
) -> Drawing | None:
    datasets = results.records(rows)
    drawn = [row for row in rows if any(row in found for found in datasets.values())]
    logged = {name for found in datasets.values() for x in found.values() for name in x[0].history}
    if not (shown := [series for series in labels if series in logged]):
        return None
    look = looks(rows, results.plan)
    figure, grid = panels(len(datasets), len(shown))
    for line, (dataset, found) in zip(grid, datasets.items(), strict=True):
        for axes, series in zip(line, shown, strict=True):
            for row, records in found.items():
                _draw(axes, records, series, look[row], picks)
            axes.set(title=results.title(dataset), xlabel="Epoch", ylabel=labels[series])
            if not axes.lines:
                axes.set_title("")
                axes.set_axis_off()
                absent = f"{labels[series].removesuffix(' (%)')}:\nnone on {results.title(dataset)}"
                axes.text(0.5, 0.5, absent, ha="center", va="center", c="grey")
    handles = {results.name(row): Line2D([], [], **look[row]) for row in drawn}
    for name, style in _PICKS.values() if picks else ():
        handles[name] = Line2D([], [], color="black", linestyle="", fillstyle="none", **style)
    legend(figure, handles)
    return Drawing(figure, title, f"{caption} {_SEEDS}")


def training_curves(results: StudyResults) -> Drawing | None:
    caption = "Level lines are controls that need no training. Methods differ in their losses."
    return _curves(results, results.rows, _TRAINING, results.plan.title, caption)


def collapse(results: StudyResults) -> Drawing | None:
    caption = (
        "OTAM's outputs during training. The cost can reach 0 by making all of a sample's cells "
        "and words point one way; the cosines then approach 1."
    )
    title = "Does the transport loss collapse the embeddings?"
    return _curves(results, results.plan.figures.collapse, _COLLAPSE, title, caption)


def gms(results: StudyResults) -> Drawing | None:
    caption = (
        "The three Pareto weights add up to 1. A pair conflicts if its gradients on the question "
        "parameters have a negative inner product; the last panel is the share that do."
    )
    return _curves(results, results.plan.figures.gms, _GMS, "GMS during training", caption)


def selection(results: StudyResults) -> Drawing | None:
    title, caption = "Which epoch each rule reports", "Each seed's picks are marked."
    return _curves(results, results.plan.figures.selection, _SELECTION, title, caption, picks=True)


def write_curves(results: StudyResults, path: Path) -> bool:
    """The training curves alone, for programs. False, and no file, if no run has a history."""
    return write_figure(training_curves, results, path) is not None
