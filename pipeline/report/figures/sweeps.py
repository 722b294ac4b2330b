"""A sweep's scores against the swept setting, and a search's best score against its budget."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pipeline.report.figures.drawing import Drawing, leave_empty, palette, panels
from pipeline.report.figures.files import Styles
from pipeline.report.words import counted, heading
from pipeline.results.frames import ORACLE, SCORE, TrialLine, select
from pipeline.results.study import StudyResults

_HELD_OUT = "held out"
_ORACLE = "oracle"


def _swept(study: StudyResults) -> pd.DataFrame:
    """Only the lines that have at least two values."""
    points = study.sweep_points
    scores = select(study.scores, kind=SCORE, metric=["accuracy", "iou"], row=list(points))
    frame = pd.concat(
        [
            scores[scores["held_out"]].assign(rule=_HELD_OUT),
            select(scores, selection=ORACLE).assign(rule=_ORACLE),
        ]
    )
    frame["key"] = [points[row].key for row in frame["row"]]
    frame["setting"] = [points[row].value for row in frame["row"]]
    frame["name"] = [study.row_name(points[row].row) for row in frame["row"]]
    return frame[frame.groupby(["dataset", "key", "name"])["setting"].transform("nunique") > 1]


def _panel(axes: Axes, frame: pd.DataFrame, values: list[str], colours: dict[str, str]) -> None:
    frame = frame.assign(place=frame["setting"].map(values.index))
    shared = {
        "x": "place",
        "y": "value",
        "hue": "name",
        "palette": colours,
        "style": "rule",
        "markers": {_HELD_OUT: "o", _ORACLE: "^"},
        "ax": axes,
    }
    sns.lineplot(
        frame, dashes={_HELD_OUT: "", _ORACLE: (1, 2)}, errorbar=None, markersize=8, **shared
    )
    seeds = frame.groupby(["setting", "name"])["run_id"].nunique().groupby("setting").max()
    if seeds.max() > 1:
        sns.scatterplot(frame, s=14, alpha=0.45, legend=False, **shared)
    uneven = seeds.nunique() > 1
    axes.set_xticks(
        range(len(values)),
        [f"{x}\n{counted(seeds.get(x, 0), 'seed')}" if uneven else x for x in values],
    )


def sweep(study: StudyResults, styles: Styles) -> Drawing | None:
    """A panel for each dataset, setting and metric."""
    if (frame := _swept(study)).empty:
        return None
    points = study.sweep_points.values()
    colours = palette(study, styles, dict.fromkeys(point.row for point in points))
    datasets = [name for name in study.data if name in set(frame["dataset"])]
    shown = list(frame[["key", "metric"]].drop_duplicates().itertuples(index=False))
    figure, grid = (
        panels(1, len(datasets)) if len(shown) == 1 else panels(len(datasets), len(shown))
    )
    for line, dataset in zip(grid.T if len(shown) == 1 else grid, datasets, strict=True):
        for axes, (key, metric) in zip(line, shown, strict=True):
            part = select(frame, dataset=dataset, key=key, metric=metric)
            if part.empty:
                leave_empty(axes, f"{key}:\nnot run on {study.data_title(dataset)}")
                continue
            _panel(
                axes, part, list(dict.fromkeys(x.value for x in points if x.key == key)), colours
            )
            axes.set(
                title=study.data_title(dataset),
                xlabel=key,
                ylabel=f"{heading(metric)}, {study.data[dataset].split} (%)",
            )
            if frame["metric"].nunique() == 1 and axes is not line[0]:
                axes.sharey(line[0])
                axes.autoscale()
    caption = (
        "Values are evenly spaced. Large marks are the table's means, and small ones single seeds."
    )
    return Drawing(figure, study.title, caption)


def search(study: StudyResults, styles: Styles) -> Drawing | None:
    trials = pd.DataFrame(study.trials, columns=TrialLine._fields).astype({"score": float})
    trials = trials[trials["state"] != "not run"]
    if trials["score"].isna().all():
        return None
    cells = [trials["dataset"], trials["row"]]
    trials["best"] = trials["score"].groupby(cells).cummax().groupby(cells).ffill()
    colours, datasets = (
        palette(study, styles, trials["row"].unique()),
        trials.groupby("dataset", sort=False),
    )
    figure, grid = panels(1, len(datasets))
    for axes, (dataset, part) in zip(grid[0], datasets, strict=True):
        data = study.data[str(dataset)]
        shared = {"x": "number", "hue": "name", "palette": colours, "ax": axes}
        sns.lineplot(part, y="best", drawstyle="steps-post", errorbar=None, **shared)
        sns.scatterplot(part, y="score", s=14, alpha=0.6, legend=False, **shared)
        score = "mean of accuracy and IoU" if data.boxes else "accuracy"
        axes.set(title=data.title, xlabel="Trials", ylabel=f"Validation {score} (%)")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    caption = "Lines are the best score so far, and dots the single trials."
    return Drawing(figure, "The best validation score against the tuning budget", caption)
