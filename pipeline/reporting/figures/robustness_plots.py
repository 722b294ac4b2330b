"""The figures of the robustness trial."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.reporting.figures.drawing import Drawing, palette, panels, seed_band, short
from pipeline.reporting.frame import trial_scores
from pipeline.reporting.studies import Study
from pipeline.reporting.words import heading
from pipeline.runs.measurements import CLEAN, SHUFFLED


def _by_panel(study: Study) -> list[tuple[str, str, pd.DataFrame]]:
    groups = trial_scores(study.scores).groupby(["dataset", "metric"], sort=False)
    return [(study.title(dataset), heading(metric), frame) for (dataset, metric), frame in groups]


def _grid(count: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """Past three panels, two to a line."""
    columns = count if count <= 3 else 2
    figure, grid = panels(-(-count // columns), columns, size)
    for unused in grid.flat[count:]:
        unused.set_axis_off()
    return figure, list(grid.flat[:count])


def by_severity(study: Study) -> Drawing | None:
    if not (shown := _by_panel(study)):
        return None
    trial = study.plan.corruptions
    colours = palette(study, trial_scores(study.scores)["row"].unique())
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


def by_corruption(study: Study) -> Drawing | None:
    if not (shown := _by_panel(study)):
        return None
    names = study.plan.corruptions.corruptions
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
