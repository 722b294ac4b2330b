"""Figures of counted labels and predictions, from each row's first seed."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from pipeline.report.figures.drawing import Drawing, leave_empty, palette, panels, short
from pipeline.report.figures.files import Styles
from pipeline.results.frames import CONFUSIONS
from pipeline.results.study import StudyResults

Counts = dict[str, dict[str, int]]
_RANKS = {"commonest": "#9ecae1", "second": "#fdae6b", "third": "#a1d99b", "all others": "#e3e3e3"}
_TYPES = 20
_ANSWERS = 7
_FIGURE_6 = ("how", "what")
_LABELS = {"training labels": "#c4c4c4", "test labels": "#222222"}


def _shares(series: dict[str, Counts]) -> pd.DataFrame:
    """Each answer's count and share, within its series and question type."""
    lines = [
        (name, kind, answer, n)
        for name, counts in series.items()
        for kind, x in counts.items()
        for answer, n in x.items()
    ]
    frame = pd.DataFrame(lines, columns=["name", "kind", "answer", "count"])
    frame["total"] = frame.groupby(["name", "kind"])["count"].transform("sum")
    return frame.assign(value=100 * frame["count"] / frame["total"])


def _bars(
    axes: Axes, frame: pd.DataFrame, colours: dict[str, str], order: list[str] | None = None
) -> None:
    """For each `label`, a group with a bar for each `name`."""
    sns.barplot(
        frame,
        x="value",
        y="label",
        hue="name",
        order=order,
        palette=colours,
        errorbar=None,
        saturation=1,
        orient="y",
        ax=axes,
    )
    axes.set_ylabel("")


def _stacks(axes: Axes, labels: dict[str, Counts]) -> None:
    """For each question type, a bar of the training answers above one of the test answers."""
    frame = _shares(labels)
    kinds = frame.groupby("kind")["count"].sum().nlargest(_TYPES).index
    pooled = (
        frame.groupby(["kind", "answer"])["count"]
        .sum()
        .groupby("kind")
        .rank(method="first", ascending=False)
    )
    frame = frame.join(pooled.clip(upper=len(_RANKS)).rename("place"), on=["kind", "answer"])
    frame = frame.set_index("kind").loc[kinds].reset_index()
    frame["label"] = [f"{short(x.kind)}, {x.name} ({x.total:,})" for x in frame.itertuples()]
    frame["rank"] = [list(_RANKS)[int(place) - 1] for place in frame["place"]]
    sns.histplot(
        frame,
        y="label",
        weights="value",
        hue="rank",
        hue_order=list(_RANKS)[::-1],
        palette=_RANKS,
        multiple="stack",
        shrink=0.85,
        alpha=1,
        linewidth=0,
        ax=axes,
    )
    for height, (_, bar) in enumerate(frame.groupby("label", sort=False)):
        named = bar[bar["place"] < len(_RANKS)].sort_values("place")
        for answer, share, end in zip(
            named["answer"], named["value"], named["value"].cumsum(), strict=True
        ):
            if (room := int(share / 1.6)) > min(len(answer), 6):
                axes.text(
                    end - share / 2,
                    height,
                    short(answer, room),
                    ha="center",
                    va="center",
                    size="small",
                )
    axes.tick_params("y", labelsize="small")
    axes.set(xlim=(0, 100), xlabel="Share of the type's questions (%)", ylabel="")
    axes.margins(y=0.01)
    axes.grid(False)


def answer_shares(study: StudyResults, styles: Styles) -> Drawing | None:
    if not (datasets := study.details(study.figures.answer_shares)):
        return None
    labels = {dataset: next(iter(rows.values())).labels for dataset, rows in datasets.items()}
    types = min(_TYPES, max(len(splits["train"]) for splits in labels.values()))
    figure, grid = panels(1, len(labels), (6.2, 0.8 + 0.42 * types))
    for axes, (dataset, splits) in zip(grid[0], labels.items(), strict=True):
        _stacks(axes, splits)
        axes.set_title(study.data_title(dataset))
    caption = "Answers are ranked over both splits together. Brackets give the number of questions."
    return Drawing(figure, "Answers in train and test, by question type (CEDO Figure 3)", caption)


def _largest(frame: pd.DataFrame, by: str) -> list[str]:
    return list(frame.groupby("label", sort=False)[by].sum().nlargest(_ANSWERS).index)


def failures(study: StudyResults, styles: Styles) -> Drawing | None:
    rows = study.figures.failures
    if not (datasets := study.details(rows)):
        return None
    figure, grid = panels(len(datasets), 2, (5.6, 3.8))
    for (left, right), (dataset, details) in zip(grid, datasets.items(), strict=True):
        types = []
        mistakes = []
        for row, counts in details.items():
            name = study.row_name(row)
            types += [
                (name, f"{short(x)} ({n:,})", 100 * hits / n, n)
                for x, (hits, n) in counts.by_type.items()
            ]
            mistakes += [
                (name, f"{short(truth)} → {short(said)}", n, n)
                for truth, said, n in counts.confusions
            ]
        for axes, lines in ((left, types), (right, mistakes)):
            frame = pd.DataFrame(lines, columns=["name", "label", "value", "size"])
            if lines:
                _bars(axes, frame, palette(study, styles, rows), _largest(frame, "size"))
        left.set(title=study.data_title(dataset), xlabel="Accuracy (%)", xlim=(0, 100))
        right.set(title="True answer → given answer", xlabel="Questions")
    caption = (
        "The commonest question types, with their counts, and the commonest confusions, at the "
        f"held-out epoch of the first seed. Bars show each row's top {CONFUSIONS} confusions."
    )
    return Drawing(figure, "Where the models fail", caption)


def rare_answers(study: StudyResults, styles: Styles) -> Drawing | None:
    rows = study.figures.rare_answers
    if not (datasets := study.details(rows)):
        return None
    figure, grid = panels(1, len(datasets), (5, 2.6))
    for axes, (dataset, details) in zip(grid[0], datasets.items(), strict=True):
        lines = [
            (study.row_name(row), f"{group}\n({total:,} questions)", 100 * right / max(1, total))
            for row, counts in details.items()
            for group, (right, total) in counts.by_rarity.items()
        ]
        _bars(
            axes,
            pd.DataFrame(lines, columns=["name", "label", "value"]),
            palette(study, styles, rows),
        )
        for series in axes.containers:
            axes.bar_label(series, fmt="%.0f", padding=2, size="small")
        axes.set(title=study.data_title(dataset), xlabel="Test accuracy (%)", xlim=(0, 105))
    grid[0, 0].set_ylabel("Training rows with the answer")
    caption = (
        "Held-out epoch of the first seed. Yes and no are left out, and so are answers that "
        "training never saw, which are always wrong."
    )
    return Drawing(figure, "Rare against common answers (CEDO Figure 5b)", caption)


def predicted_answers(study: StudyResults, styles: Styles) -> Drawing | None:
    rows = study.figures.predicted_answers
    if not (datasets := study.details(rows)):
        return None
    figure, grid = panels(len(datasets), len(_FIGURE_6), (5.6, 3.6))
    for line, (dataset, details) in zip(grid, datasets.items(), strict=True):
        labels = next(iter(details.values())).labels
        series = dict(zip(_LABELS, (labels["train"], labels["test"]), strict=True))
        shares = _shares(
            series | {study.row_name(row): counts.predicted for row, counts in details.items()}
        )
        for axes, kind in zip(line, _FIGURE_6, strict=True):
            part = shares[shares["kind"] == kind].assign(label=shares["answer"].map(short))
            if not (asked := sum(labels["test"].get(kind, {}).values())):
                leave_empty(axes, f"No “{kind.title()}” questions\non {study.data_title(dataset)}")
                continue
            _bars(
                axes,
                part,
                _LABELS | palette(study, styles, rows),
                _largest(part[part["name"].isin(_LABELS)], "value"),
            )
            axes.set(
                title=f"{study.data_title(dataset)}: {asked:,} “{kind.title()}” test questions",
                xlabel="Share of the answers (%)",
            )
    caption = (
        f"The {_ANSWERS} answers with the largest shares of the labels, and how often each row "
        "gives them on the test set, at the held-out epoch of its first seed."
    )
    return Drawing(figure, "Predicted against true answers (CEDO Figure 6)", caption)


def dlr(study: StudyResults, styles: Styles) -> Drawing | None:
    if not (datasets := study.details(study.figures.dlr)):
        return None
    figure, grid = panels(1, len(datasets), (5, 2.6))
    for axes, (dataset, details) in zip(grid[0], datasets.items(), strict=True):
        frame = pd.DataFrame(next(iter(details.values())).dlr, columns=["weight", "rows"])
        sns.histplot(frame, x="weight", weights="rows", bins=40, ax=axes)
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:,g}")  # the default is mathtext, which is switched off
        axes.yaxis.set_minor_formatter("")
        axes.axvline(np.log(2), color="black", linestyle="--", linewidth=1)
        near = frame.loc[frame["weight"] < 1.01 * np.log(2), "rows"].sum() / frame["rows"].sum()
        axes.set(
            title=f"{study.data_title(dataset)}: {near:.1%} of rows within 1% of ln 2",
            xlabel="Weight",
            ylabel="Training rows",
        )
        axes.locator_params("x", nbins=5)
    caption = "Dashed: ln 2, the least that Eq. 15 can give. Equal weights only scale the loss."
    return Drawing(figure, "The spread of DLR's weights", caption)
