"""The figures of the robustness trial."""

from statistics import fmean

import numpy as np
from matplotlib.lines import Line2D

from pipeline.measurement.robustness.scores import CLEAN, SHUFFLED, RobustnessScores
from pipeline.reporting.figures.drawing import Drawing, colours, legend, panels, short
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.robustness_table import METRIC_NAMES, scored_metrics, scores_by_row


def _panels(results: StudyResults) -> list[tuple[str, str, dict[str, list[RobustnessScores]]]]:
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
        for dataset, rows in scores_by_row(results).items()
        for metric in scored_metrics(rows)
    ]


def by_severity(results: StudyResults) -> Drawing | None:
    if not (shown := _panels(results)):
        return None
    levels, colour = (
        [0, *results.plan.sweep.severities],
        colours((row for _, _, rows in shown for row in rows), results.plan),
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
        axes.set(title=title, xlabel="Severity", ylabel=f"{METRIC_NAMES[metric]} (%)")
    handles = {
        results.name(row): Line2D([], [], color=colour[row], marker="o")
        for _, _, rows in shown
        for row in rows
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
            range(len(rows)),
            [short(results.name(row), 14) for row in rows],
            rotation=30 * (len(rows) > 3),
        )
        axes.set_yticks(range(len(names)), [name.replace("_", " ") for name in names])
        axes.tick_params(labelleft=axes is grid[0][0], length=0)
        axes.set_title(f"{title}: {METRIC_NAMES[metric]}")
        axes.grid(False)
    caption = (
        "Clean minus corrupted, averaged over severities and seeds. Each panel has its own scale."
    )
    return Drawing(figure, "Points lost to each corruption", caption)
