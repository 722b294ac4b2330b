"""The robustness sweep's table, figures and robustness.csv."""

from collections.abc import Callable, Iterator
from statistics import fmean

import numpy as np
from matplotlib.lines import Line2D

from pipeline.features.corruptions import BLANK
from pipeline.reporting.drawing import Drawing, colours, legend, panels, short
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables import Block, Cell, Column, Line, Table, marked
from pipeline.robustness.record import CLEAN, SHUFFLED, Swept

ROBUSTNESS_COLUMNS = (
    *("study", "row", "run_id", "dataset", "seed"),
    *("condition", "severity", "metric", "value", "unit"),
)
_METRICS = {"accuracy": "Accuracy", "iou": "IoU"}
_FIGURES: dict[str, tuple[str, Callable[[Swept, str], float]]] = {
    CLEAN: ("Clean", lambda x, metric: x.at(CLEAN, metric)),
    "corrupted": ("Corrupted", lambda x, metric: x.corrupted[metric].mean),
    "drop": ("Mean drop", lambda x, metric: x.at(CLEAN, metric) - x.corrupted[metric].mean),
    SHUFFLED: ("Shuffled", lambda x, metric: x.at(SHUFFLED, metric)),
    BLANK: ("Blank", lambda x, metric: x.at(BLANK, metric)),
}
Seeds = dict[str, Swept]
"""By run."""


def robustness_rows(results: StudyResults) -> Iterator[tuple[object, ...]]:
    for run in (entry.run for entry in results.entries if entry.run.id in results.swept):
        start = (results.plan.name, run.row, run.id, run.dataset, run.seed)
        for condition, levels in results.swept[run.id].scores.items():
            for severity, scores in levels.items():
                for metric in (x for x in ("accuracy", "iou", "iou_published") if x in scores):
                    yield *start, condition, severity, metric, scores[metric], "percent"


def _groups(results: StudyResults, lacking: bool = False) -> dict[str, dict[str, Seeds]]:
    """By dataset and row. With `lacking`, rows without any result are there too."""
    groups: dict[str, dict[str, Seeds]] = {}
    for run in (entry.run for entry in results.entries if entry.run.id in results.plan.swept):
        if lacking or run.id in results.swept:
            seeds = groups.setdefault(run.dataset, {}).setdefault(run.row, {})
            seeds |= {run.id: results.swept[run.id]} if run.id in results.swept else {}
    return groups


def _metrics(rows: dict[str, Seeds]) -> list[str]:
    found = {metric for seeds in rows.values() for x in seeds.values() for metric in x.corrupted}
    return [metric for metric in _METRICS if metric in found] or ["accuracy"]


def _remarks(results: StudyResults, dataset: str, row: str) -> Iterator[str]:
    for entry in results.by_dataset()[dataset][row]:
        swept, record = results.swept.get(entry.run.id), entry.record
        if swept is None:
            cause = results.sweep_status.problems.get(entry.run.id, "it has not been swept yet")
            yield entry.problem(dataset) or f"not run: {cause}"
            continue
        if swept.code != results.plan.sweep_code:
            yield "swept by older code; `reuse: current` sweeps it again"
        if record and swept.questions == record.data[dataset].questions["all"]:
            gap = swept.at(CLEAN, "accuracy") - record.held_out_result(dataset).metrics["accuracy"]
            if abs(gap) >= 0.05:
                yield f"its weights score {gap:+.1f} from its record, as retrained weights can"


def _block(results: StudyResults, dataset: str, rows: dict[str, Seeds]) -> Block:
    columns = [
        Column(_METRICS[metric], name, metric, label)
        for metric in _metrics(rows)
        for name, (label, _) in _FIGURES.items()
    ]
    lines = []
    for row, seeds in rows.items():
        cells = [
            Cell(
                [
                    _FIGURES[x.selection][1](y, x.metric)
                    for y in seeds.values()
                    if x.metric in y.corrupted
                ]
            )
            for x in columns
        ]
        remarks = list(dict.fromkeys(_remarks(results, dataset, row)))
        lines.append(Line(row, str(len(seeds)), cells, remarks, list(seeds)))
    sizes = {(x.questions, x.images) for seeds in rows.values() for x in seeds.values()}
    about = " ".join(
        f"{questions:,} test questions on {images:,} images." for questions, images in sorted(sizes)
    )
    title = marked(f"Robustness on {results.title(dataset)}", results.generated(dataset))
    return Block(dataset, title, about, columns, lines)


def robustness_table(results: StudyResults) -> Table | None:
    if not (groups := _groups(results, lacking=True)):
        return None
    sweep = results.plan.sweep
    notes = [
        f"The held-out weights, in percent. Corrupted is the mean over {len(sweep.corruptions)} "
        f"corruptions at {len(sweep.severities)} severities, and the drop is clean minus that.",
        "Shuffled gives each question another test image, and blank a black one. A model that "
        "ignores the image keeps its clean score under both.",
    ]
    blocks = [_block(results, dataset, rows) for dataset, rows in groups.items()]
    return Table(
        f"{results.plan.name}.robustness", results.plan.title, results.synthetic, blocks, notes
    )


def _panels(results: StudyResults) -> list[tuple[str, str, dict[str, list[Swept]]]]:
    """Each dataset and metric, with the seeds of the rows that have it."""
    return [
        (
            results.title(dataset),
            metric,
            {
                row: found
                for row, seeds in rows.items()
                if (found := [x for x in seeds.values() if metric in x.corrupted])
            },
        )
        for dataset, rows in _groups(results).items()
        for metric in _metrics(rows)
    ]


def by_severity(results: StudyResults) -> Drawing | None:
    if not (shown := _panels(results)):
        return None
    levels, colour = (
        [0, *results.plan.sweep.severities],
        colours(row for _, _, rows in shown for row in rows),
    )
    figure, grid = panels(1, len(shown), (4, 3.2))
    for axes, (title, metric, rows) in zip(grid[0], shown, strict=True):
        for row, seeds in rows.items():
            values = np.array([[x.at_severity(level, metric) for level in levels] for x in seeds])
            axes.fill_between(
                levels, values.min(0), values.max(0), color=colour[row], alpha=0.15, lw=0
            )
            axes.plot(levels, values.mean(0), color=colour[row], marker="o")
            axes.axhline(fmean(x.at(SHUFFLED, metric) for x in seeds), color=colour[row], ls=":")
        axes.set_xticks(levels, ["clean", *levels[1:]])
        axes.set(title=title, xlabel="Severity", ylabel=f"{_METRICS[metric]} (%)")
    handles = {
        row: Line2D([], [], color=colour[row], marker="o") for _, _, rows in shown for row in rows
    }
    legend(figure, handles | {"shuffled images": Line2D([], [], color="black", ls=":")})
    caption = "Means over the corruptions. With several seeds, bands span them."
    return Drawing(figure, "Scores on corrupted test images", caption)


def by_corruption(results: StudyResults) -> Drawing | None:
    if not (shown := _panels(results)):
        return None
    names = results.plan.sweep.corruptions
    figure, grid = panels(1, len(shown), (3.6, 1 + 0.24 * len(names)))
    for axes, (title, metric, rows) in zip(grid[0], shown, strict=True):
        drops = np.array(
            [
                [
                    fmean(x.at(CLEAN, metric) - x.at(name, metric) for x in seeds)
                    for seeds in rows.values()
                ]
                for name in names
            ]
        )
        limit = max(np.abs(drops).max(), 1)
        axes.imshow(drops, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
        for (line, column), drop in np.ndenumerate(drops):
            ink = "white" if abs(drop) > 0.6 * limit else "black"
            axes.text(column, line, f"{drop:z.1f}", ha="center", va="center", color=ink, size=9)
        axes.set_xticks(
            range(len(rows)), [short(row, 14) for row in rows], rotation=30 * (len(rows) > 3)
        )
        axes.set_yticks(range(len(names)), [name.replace("_", " ") for name in names])
        axes.tick_params(labelleft=axes is grid[0][0], length=0)
        axes.set_title(f"{title}: {_METRICS[metric]}")
        axes.grid(False)
    caption = (
        "Clean minus corrupted, averaged over severities and seeds. Each panel has its own scale."
    )
    return Drawing(figure, "Points lost to each corruption", caption)
