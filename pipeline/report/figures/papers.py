"""The two plots that sum a paper up: do its numbers come back, and do its effects hold?"""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from pipeline.report.claims import CLOSE
from pipeline.report.figures.drawing import Drawing, palette, short
from pipeline.report.figures.files import Styles
from pipeline.results.papers import JudgedClaim, PaperResults

WIDTH = 6.4  # inches
REACH = 12  # points on either side of 0, past which an interval or one seed runs off the plot
_GREY = "#8a8a8a"
_OTHERS = "other rows"
_ORACLE = "ours, oracle"
_HELD_OUT = "ours, held out"
_PUBLISHED = "published"
_ELSEWHERE = "published, on other data"
_COLOURS = {_ORACLE: "black", _HELD_OUT: _GREY, _PUBLISHED: "#882255", _ELSEWHERE: "#dd99bb"}
_MARKERS = {_ORACLE: "o", _HELD_OUT: "s", _PUBLISHED: "D", _ELSEWHERE: "D"}


def _claimed_colours(paper: PaperResults, styles: dict[str, Styles]) -> dict[str, str]:
    """Of the rows that the main claims are about."""
    claimed = {(x.study, row) for x, _ in paper.claims(main=True) for row in (x.row, x.against)}
    colours: dict[str, str] = {}
    for study in paper.studies:
        rows = [row for row in study.rows if (study.name, row) in claimed]
        colours = palette(study, styles[study.name], rows) | colours
    return colours


def agreement(paper: PaperResults, styles: dict[str, Styles]) -> Drawing | None:
    if paper.numbers.empty:
        return None
    colours = _claimed_colours(paper, styles)
    numbers = paper.numbers
    numbers = numbers.assign(
        name=numbers["name"].where(numbers["name"].isin(colours), _OTHERS),
        data=numbers["data_title"],
    )
    figure = Figure((WIDTH, 6), layout="constrained")
    axes = figure.subplots()
    values = numbers[["published", "ours"]].to_numpy()
    low = values.min() - 4
    high = values.max() + 4
    axes.fill_between(
        [low, high], [low - CLOSE, high - CLOSE], [low + CLOSE, high + CLOSE], color="#e6e6e6"
    )
    numbers = numbers.sort_values("name", key=lambda names: names != _OTHERS, kind="stable")
    sns.scatterplot(
        numbers,
        x="published",
        y="ours",
        hue="name",
        palette=colours | {_OTHERS: _GREY},
        style="data",
        s=45,
        ax=axes,
    )
    axes.set(
        xlim=(low, high),
        ylim=(low, high),
        xlabel="Published (%)",
        ylabel="Ours, best test epoch (%)",
    )
    caption = (
        "Every published score that we ran, as the mean over our seeds. "
        f"The band is ±{CLOSE} points."
    )
    return Drawing(figure, f"Do {paper.name}'s numbers come back?", caption)


def _effects(claims: list[JudgedClaim]) -> pd.DataFrame:
    marks = []
    measured = [x for x in claims if any(line.effect is not None for line in x)]
    for place, (line, oracle) in enumerate(x for x in measured if x[0].metric != "step_ms"):
        label = f"{short(line.claim, 56)} · {short(line.data_title)}"
        for rule, each, offset in ((_ORACLE, oracle, 0.56), (_HELD_OUT, line, 0.82)):
            if each.effect is not None:
                low, high = each.interval or (each.effect, each.effect)
                marks.append((place, label, place + offset, rule, each.effect, low, high))
        if (figure := line.published) is not None:
            rule = _ELSEWHERE if line.comparable is None else _PUBLISHED
            marks.append((place, label, place + 0.56, rule, figure, figure, figure))
    return pd.DataFrame(marks, columns=["place", "label", "height", "rule", "mean", "low", "high"])


def _limits(marks: pd.DataFrame) -> tuple[float, float]:
    """One seed can flip by 40 points, so its effect may not squeeze those that have intervals."""
    means, has_bar = marks["mean"], marks["low"] < marks["high"]
    if has_bar.any():
        means = means[has_bar | marks["rule"].isin([_PUBLISHED, _ELSEWHERE])]
    low = max(min(marks["low"].min(), 0) - 1, min(-REACH, means.min() - 1))
    high = min(max(marks["high"].max(), 0) + 1, max(REACH, means.max() + 1))
    return low, high


def forest(paper: PaperResults, styles: dict[str, Styles], main: bool = False) -> Drawing | None:
    claims = [claim for claim in paper.claims() if claim[0].main or not main]
    if (marks := _effects(claims)).empty:
        return None
    count = marks["place"].max() + 1
    figure = Figure((WIDTH, 1.7 + 0.44 * count), layout="constrained")
    axes = figure.subplots()
    low, high = _limits(marks)
    axes.axvline(0, color="black", linewidth=0.8, zorder=1)
    axes.hlines(marks["height"], marks["low"], marks["high"], marks["rule"].map(_COLOURS))
    sns.scatterplot(
        marks,
        x="mean",
        y="height",
        hue="rule",
        style="rule",
        palette=_COLOURS,
        markers=_MARKERS,
        s=45,
        zorder=3,
        ax=axes,
    )
    for limit, beyond, arrow in (
        (low, marks[marks["low"] < low], "<"),
        (high, marks[marks["high"] > high], ">"),
    ):
        axes.scatter(
            [limit] * len(beyond),
            beyond["height"],
            s=25,
            c=list(beyond["rule"].map(_COLOURS)),
            marker=arrow,
            clip_on=False,
        )
    for place, label in marks[["place", "label"]].drop_duplicates().itertuples(index=False):
        axes.text(
            low,
            place + 0.24,
            label,
            size=9,
            va="center",
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.8},
        )
    axes.set(xlim=(low, high), ylim=(count, 0), yticks=[], xlabel="Effect, in points", ylabel="")
    axes.spines["left"].set_visible(False)
    caption = "Bars are 95% intervals; one seed gives none. An arrow marks what lies off the plot."
    if any(line.metric == "iou" for line, _ in claims):
        caption += " A held-out effect is in true IoU, and the others in IoU by their formula."
    whose = f"{paper.name}'s{' main' * main}" if paper.name else "the other"
    return Drawing(figure, f"Do {whose} effects hold?", caption)
