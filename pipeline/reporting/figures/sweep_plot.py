"""A sweep's scores against the swept setting."""

from statistics import fmean, stdev
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pipeline.evaluation.selection import ORACLE, held_out
from pipeline.reporting.figures.drawing import Drawing, colours, legend, panels
from pipeline.reporting.results import StudyResults
from pipeline.runs.record import Record

_LABELS = {"accuracy": "Test accuracy (%)", "iou": "Test IoU (%)"}
_STYLES: dict[bool, dict[str, Any]] = {
    False: {"marker": "o"},
    True: {"marker": "^", "linestyle": ":", "fillstyle": "none"},
}


def _draw(
    axes: Axes, points: dict[int, list[Record]], dataset: str, metric: str, colour: str
) -> None:
    for oracle, style in _STYLES.items():
        shown = {at: x for at, x in points.items() if ORACLE in x[0].selected or not oracle}
        scores = [
            [
                x.metrics(ORACLE if oracle else held_out(x.selected), dataset)[metric]
                for x in records
            ]
            for records in shown.values()
        ]
        spread = [stdev(values) if len(values) > 1 else 0 for values in scores]
        axes.errorbar(list(shown), list(map(fmean, scores)), spread, color=colour, **style)


def sweep(results: StudyResults) -> Drawing | None:
    """A panel for each setting and metric. Values stand evenly spaced, in the order given."""
    points = results.plan.points
    datasets = {
        dataset: found
        for dataset, rows in results.like_with_like().by_dataset().items()
        if (
            found := {
                row: records
                for row, entries in rows.items()
                if (records := [x.record for x in entries if x.record and not x.problem(dataset)])
            }
        )
    }
    if not points or not datasets:
        return None
    firsts = ((name, x[0]) for name, found in datasets.items() for x in found.values())
    boxes = all("iou" in x.held_out_result(name).metrics for name, x in firsts)
    keys = dict.fromkeys(point.key for point in points.values())
    shown = [(key, metric) for key in keys for metric in list(_LABELS)[: 1 + boxes]]
    colour = colours((point.row for point in points.values()), results.plan)
    if len({*colour.values()}) < len(colour):  # dashes, which would tell them apart, show the rule
        colour = colours(colour)
    side_by_side = len(shown) == 1
    figure, grid = panels(*((1, len(datasets)) if side_by_side else (len(datasets), len(shown))))
    for line, (dataset, found) in zip(
        grid.T if side_by_side else grid, datasets.items(), strict=True
    ):
        for axes, (key, metric) in zip(line, shown, strict=True):
            swept = {row: point for row, point in points.items() if point.key == key}
            values = list(dict.fromkeys(point.value for point in swept.values()))
            for base in colour:
                rows = [row for row, point in swept.items() if point.row == base and row in found]
                places = {values.index(swept[row].value): found[row] for row in rows}
                _draw(axes, places, dataset, metric, colour[base])
            axes.set_xticks(range(len(values)), values)
            axes.set(title=results.title(dataset), xlabel=key, ylabel=_LABELS[metric])
            if not boxes and axes is not line[0]:
                axes.sharey(line[0])
                axes.autoscale()
    handles = {results.name(row): Line2D([], [], color=shade) for row, shade in colour.items()}
    for name, style in zip(("held out", "best test epoch (oracle)"), _STYLES.values(), strict=True):
        handles[name] = Line2D([], [], color="black", **style)
    legend(figure, handles)
    caption = (
        "Values are evenly spaced. Only the seeds that all of them have are drawn; with several, "
        "bars are their standard deviation."
    )
    return Drawing(figure, results.plan.title, caption)
