"""The figures of the robustness trial, and of risk against coverage."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.report.figures.drawing import SEED_RANGE, Drawing, palette, panels, seed_band, short
from pipeline.report.figures.files import Styles
from pipeline.report.words import heading
from pipeline.results.frames import CLEAN, SHUFFLED, select, trial_scores
from pipeline.results.questions import risk_curves
from pipeline.results.study import StudyResults


def _by_panel(study: StudyResults) -> list[tuple[str, str, pd.DataFrame]]:
    runs = [run.run_id for run in study.run_lines if run.trial == study.trial]
    groups = select(trial_scores(study.scores), run_id=runs).groupby(
        ["dataset", "metric"], sort=False
    )
    return [
        (study.data_title(dataset), heading(metric), frame) for (dataset, metric), frame in groups
    ]


def _grid(count: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """Past three panels, two to a line."""
    columns = count if count <= 3 else 2
    figure, grid = panels(-(-count // columns), columns, size)
    for unused in grid.flat[count:]:
        unused.set_axis_off()
    return figure, list(grid.flat[:count])


def by_severity(study: StudyResults, styles: Styles) -> Drawing | None:
    if not (shown := _by_panel(study)):
        return None
    trial = study.trial
    colours = palette(study, styles, trial_scores(study.scores)["row"].unique())
    figure, grid = _grid(len(shown), (4, 3.2))
    for axes, (title, metric, frame) in zip(grid, shown, strict=True):
        levels = frame[frame["selection"].isin([CLEAN, *trial.corruptions])]
        means = levels.groupby(["name", "run_id", "step"], sort=False, as_index=False)[
            "value"
        ].mean()
        sns.lineplot(
            means,
            x="step",
            y="value",
            hue="name",
            palette=colours,
            marker="o",
            ax=axes,
            **seed_band(means),
        )
        for name, value in (
            frame[frame["selection"] == SHUFFLED].groupby("name")["value"].mean().items()
        ):
            axes.axhline(value, color=colours[name], linestyle=":")
        axes.set_xticks([0, *trial.severities], ["clean", *map(str, trial.severities)])
        axes.set(title=title, xlabel="Severity", ylabel=f"{metric} (%)")
    caption = (
        "Means over the corruptions; with several seeds, bands span them. "
        "Dotted lines are the scores with shuffled images."
    )
    return Drawing(figure, "Scores on corrupted test images", caption)


def by_corruption(study: StudyResults, styles: Styles) -> Drawing | None:
    if not (shown := _by_panel(study)):
        return None
    names = study.trial.corruptions
    figure, grid = _grid(len(shown), (4.6, 1 + 0.24 * len(names)))
    for axes, (title, metric, frame) in zip(grid, shown, strict=True):
        means = frame.pivot_table("value", "selection", "name", sort=False)
        drops = (means.loc[CLEAN] - means.loc[names]).rename(
            index=lambda x: x.replace("_", " "), columns=lambda x: short(x, 14)
        )
        limit = max(drops.abs().max().max(), 1)
        sns.heatmap(
            drops,
            cmap="RdBu_r",
            vmin=-limit,
            vmax=limit,
            annot=True,
            fmt="z.1f",
            cbar=False,
            yticklabels=True,
            xticklabels=True,
            ax=axes,
        )
        axes.set(title=f"{title}: {metric}", xlabel="", ylabel="")
    caption = (
        "Clean minus corrupted, averaged over severities and seeds. Each panel has its own scale."
    )
    return Drawing(figure, "Points lost to each corruption", caption)


def risk_drawing(curves: pd.DataFrame, colours: dict[str, str] | None = None) -> Drawing:
    """`curves` also has each line's `name` and `panel`."""
    groups = curves.groupby("panel", sort=False)
    figure, grid = panels(1, len(groups), (4, 3.2))
    for axes, (title, lines) in zip(grid[0], groups, strict=True):
        sns.lineplot(
            lines, x="coverage", y="risk", hue="name", palette=colours, errorbar=SEED_RANGE, ax=axes
        )
        axes.set(
            title=title,
            xlabel="Answers kept, surest first (%)",
            ylabel="Their error (%)",
            xlim=(0, 100),
            ylim=(0, None),
        )
    caption = (
        "A model whose probabilities mean nothing has a level line. "
        "With several seeds, bands span them."
    )
    return Drawing(figure, "Risk against coverage", caption)


def risk(study: StudyResults, styles: Styles) -> Drawing | None:
    rows = study.figures.calibration
    curves = list(risk_curves(study, rows))
    return risk_drawing(pd.concat(curves), palette(study, styles, rows)) if curves else None
