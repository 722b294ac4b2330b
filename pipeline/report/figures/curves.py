"""Figures of what runs log for each epoch: one line of panels for each dataset."""

from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pipeline.report.figures.drawing import Drawing, leave_empty, line_styles, panels, seed_band
from pipeline.report.figures.files import Styles
from pipeline.results.frames import in_domain, select
from pipeline.results.study import StudyResults

_TRAINING = {
    "train/loss_answer": "Training answer loss",
    "validation/accuracy": "Validation accuracy (%)",
    "test/accuracy": "{split} accuracy (%)",
    "test/iou": "{split} IoU (%)",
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
_SELECTION = {
    "test/accuracy": "{split} accuracy (%)",
    "test/yes_no_balanced": "Yes/no balanced (%)",
}
_PICKS = {
    "validation": "best validation epoch",
    "last": "last epoch",
    "test_best": "best test epoch (oracle)",
}
_MARKERS = dict(zip(_PICKS.values(), "os^", strict=True))
_SEEDS = "With several seeds, lines are their means and bands span them."


def _final_scores(study: StudyResults, rows: list[str]) -> pd.DataFrame:
    """On the dataset that each run was trained on, under the names of their curves."""
    scores = select(in_domain(study.scores), row=rows)
    return scores.assign(metric="test/" + scores["metric"])


def _with_controls(study: StudyResults, rows: list[str]) -> pd.DataFrame:
    """A row that needs no training is a level line."""
    curves = study.curves[study.curves["row"].isin(rows)]
    controls = select(_final_scores(study, rows), step=0, held_out=True)
    ends = controls["dataset"].map(curves.groupby("dataset")["step"].max())
    return pd.concat(
        [
            curves,
            controls.assign(step=1)[ends.notna()],
            controls.assign(step=ends).dropna(subset="step"),
        ]
    )


def _panel(
    axes: Axes, style: dict[str, Any], lines: pd.DataFrame, picks: pd.DataFrame | None
) -> None:
    marker = "o" if lines["step"].max() == 1 else None
    has_seeds = lines.groupby("name")["run_id"].transform("nunique") > 1
    for _, part in lines.groupby(has_seeds):
        sns.lineplot(part, x="step", y="value", marker=marker, ax=axes, **style, **seed_band(part))
    if picks is not None and len(picks):
        picks = picks.assign(rule=picks["selection"].map(_PICKS))
        sns.scatterplot(
            picks,
            x="step",
            y="value",
            hue="name",
            palette=style["palette"],
            style="rule",
            markers=_MARKERS,
            s=60,
            zorder=3,
            ax=axes,
        )
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _curves(
    study: StudyResults,
    styles: Styles,
    rows: list[str],
    labels: dict[str, str],
    title: str,
    caption: str,
    picks: bool = False,
) -> Drawing | None:
    trained = study.curves[study.curves["row"].isin(rows) & study.curves["metric"].isin(labels)]
    if trained.empty:
        return None
    frame = _with_controls(study, rows)
    scores = _final_scores(study, rows)
    picked = scores[scores["step"] > 0]
    datasets = [name for name in study.data if name in set(trained["dataset"])]
    shown = [series for series in labels if series in set(trained["metric"])]
    figure, grid = panels(len(datasets), len(shown))
    for line, dataset in zip(grid, datasets, strict=True):
        for axes, series in zip(line, shown, strict=True):
            label = labels[series].format(split=study.data[dataset].split.capitalize())
            lines = select(frame, dataset=dataset, metric=series)
            if lines.empty:
                leave_empty(
                    axes, f"{label.removesuffix(' (%)')}:\nnone on {study.data_title(dataset)}"
                )
                continue
            _panel(
                axes,
                line_styles(study, styles, frame["row"].unique()),
                lines,
                select(picked, dataset=dataset, metric=series) if picks else None,
            )
            axes.set(title=study.data_title(dataset), xlabel="Epoch", ylabel=label)
    return Drawing(figure, title, f"{caption} {_SEEDS}")


def training_curves(study: StudyResults, styles: Styles) -> Drawing | None:
    caption = "Methods differ in their losses."
    if any(run.kind != "network" and run.scored for run in study.run_lines):
        caption += " Level lines are rows that have no epochs."
    return _curves(study, styles, study.rows, _TRAINING, study.title, caption)


def collapse(study: StudyResults, styles: Styles) -> Drawing | None:
    caption = (
        "OTAM's outputs during training. The cost can reach 0 by making all of a sample's cells "
        "and words point one way; the cosines then approach 1."
    )
    return _curves(
        study,
        styles,
        study.figures.collapse,
        _COLLAPSE,
        "Does the transport loss collapse the embeddings?",
        caption,
    )


def gms(study: StudyResults, styles: Styles) -> Drawing | None:
    caption = (
        "The three Pareto weights add up to 1. A pair conflicts if its gradients on the question "
        "parameters have a negative inner product; the last panel is the share that do."
    )
    return _curves(study, styles, study.figures.gms, _GMS, "GMS during training", caption)


def selection(study: StudyResults, styles: Styles) -> Drawing | None:
    title = "Which epoch each rule reports"
    caption = "Each seed's picks are marked."
    return _curves(study, styles, study.figures.selection, _SELECTION, title, caption, picks=True)
