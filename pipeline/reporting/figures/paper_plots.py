"""The two plots that sum a paper up: do its numbers come back, and do its effects hold?"""

from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pipeline.reporting.claims.ledger import Ledger
from pipeline.reporting.claims.numbers import CLOSE
from pipeline.reporting.claims.verdicts import Finding, Judged
from pipeline.reporting.figures.drawing import Drawing, Picture, colours, legend, save_figure, short
from pipeline.reporting.published import paper_of
from pipeline.reporting.results import StudyResults

WIDTH = 6.4  # inches, so that two papers stand side by side
REACH = 12  # points on either side of 0, past which an interval runs off the plot
_MARKERS, _GREY, _BAND = "os^Dv<>p", "#8a8a8a", "#e6e6e6"
_RULES: dict[str, dict[str, Any]] = {
    "papers' rule (oracle)": {"color": "black", "marker": "o"},
    "held out": {"color": _GREY, "marker": "s", "markerfacecolor": "white"},
}
_PUBLISHED: dict[str, Any] = {"color": "#882255", "marker": "D", "linestyle": "", "markersize": 6}


def agreement(ledger: Ledger, colour: dict[str, str], size: str) -> Drawing | None:
    """`colour` is by name, for the rows that stand out."""
    if not ledger.numbers:
        return None
    figure = Figure((WIDTH, 6), layout="constrained")
    axes = figure.subplots()
    titles = dict.fromkeys(x.data_title for x in ledger.numbers)
    marker = {title: _MARKERS[place % len(_MARKERS)] for place, title in enumerate(titles)}
    values = [value for x in ledger.numbers for value in (x.published, x.ours)]
    low, high = min(values) - 4, max(values) + 4
    axes.fill_between(
        [low, high], [low - CLOSE, high - CLOSE], [low + CLOSE, high + CLOSE], color=_BAND
    )
    for x in sorted(ledger.numbers, key=lambda x: x.name in colour):
        style: dict[str, Any] = {
            "marker": marker[x.data_title],
            "fillstyle": "full" if x.metric == "accuracy" else "none",
        }
        axes.plot(x.published, x.ours, color=colour.get(x.name, _GREY), markersize=5.5, **style)
    axes.set(
        xlim=(low, high),
        ylim=(low, high),
        xlabel="Published (%)",
        ylabel="Ours, best test epoch (%)",
    )
    names = {
        x.name if x.name in colour else "other rows": x
        for x in sorted(ledger.numbers, key=lambda x: x.name not in colour)
    }
    handles: dict[str, Any] = {name: Patch(color=colour.get(name, _GREY)) for name in names}
    handles |= {x: Line2D([], [], color="black", marker=y, linestyle="") for x, y in marker.items()}
    legend(figure, handles)
    caption = (
        "Every published cell that we ran, as the mean over our seeds. Filled marks are overall "
        f"accuracies, and hollow ones the other scores. The band is ±{CLOSE} points."
    )
    return Drawing(figure, f"Do {ledger.paper}'s numbers come back?{size}", caption)


def _interval(axes: Axes, height: float, finding: Finding, style: dict[str, Any]) -> None:
    if (effect := finding.effect) is None:
        return
    ends = effect.interval or (effect.mean, effect.mean)
    axes.plot(ends, [height] * 2, color=style["color"], linewidth=1.5)
    axes.plot(effect.mean, height, markersize=5, **style)
    for limit, arrow, beyond in zip(axes.get_xlim(), "<>", (min, max), strict=True):
        if beyond(*ends, limit) != limit:
            axes.plot(
                limit, height, color=style["color"], marker=arrow, markersize=5, clip_on=False
            )


def _drawn(line: Judged) -> bool:
    return line.claim.metric != "step_ms" and bool(line.held_out.effect or line.oracle.effect)


def forest(ledger: Ledger, size: str) -> Drawing | None:
    if not (lines := list(filter(_drawn, ledger.lines))):
        return None
    figure = Figure((WIDTH, 1.5 + 0.44 * len(lines)), layout="constrained")
    axes = figure.subplots()
    effects = [x.effect for line in lines for x in (line.oracle, line.held_out) if x.effect]
    ends = [end for x in effects for end in x.interval or [x.mean]] + [
        x.published or 0 for x in lines
    ]
    low, high = (
        max(min(ends) - 1, min(-REACH, *(x.mean - 1 for x in effects))),
        min(max(ends) + 1, max(REACH, *(x.mean + 1 for x in effects))),
    )
    axes.set(xlim=(low, high), ylim=(len(lines), 0), yticks=[], xlabel="Effect, in points")
    axes.spines["left"].set_visible(False)
    axes.axvline(0, color="black", linewidth=0.8, zorder=1)
    marks = dict(_RULES)
    for place, line in enumerate(lines):
        label = f"{short(line.text, 58)} · {short(line.data_title)}"
        paper = {"facecolor": "white", "edgecolor": "none", "pad": 0.8}
        axes.text(low, place + 0.24, label, size=9, va="center", bbox=paper)
        for offset, finding, style in zip(
            (0.56, 0.82), (line.oracle, line.held_out), _RULES.values(), strict=True
        ):
            _interval(axes, place + offset, finding, style)
        if line.published is not None:
            other = line.comparable is None
            style = _PUBLISHED | {"fillstyle": "none" if other else "full"}
            marks["published" + ", on other data" * other] = style
            axes.plot(line.published, place + 0.56, **style)
    legend(figure, {name: Line2D([], [], **style) for name, style in marks.items()})
    caption = "Bars are 95% intervals, and an arrow marks one that runs on. One seed gives no bar."
    whose = f"{ledger.paper}'s" if ledger.paper else "the other"
    return Drawing(figure, f"Do {whose} effects hold?{size}", caption)


def write_paper_plots(ledger: Ledger, studies: list[StudyResults], folder: Path) -> list[Picture]:
    own = [study for study in studies if paper_of(study.plan.name) == ledger.paper]
    size = " (reduced runs)" * any(study.reduced for study in own)
    claimed = {(x.study, row) for x in ledger.lines for row in (x.claim.row, x.claim.against)}
    colour = {
        study.name(row): shade
        for study in own
        for row, shade in colours(study.rows, study.plan).items()
        if (study.plan.name, row) in claimed and row in {run.method for run in study.plan.runs}
    }
    plots = {
        "numbers": partial(agreement, ledger, colour, size),
        "effects": partial(forest, ledger, size),
    }
    synthetic = any(study.synthetic for study in own)
    # No study's name has a dot, so these cannot take the place of its figures.
    saved = (
        save_figure(draw, folder / f"{ledger.key}.{kind}.png", synthetic)
        for kind, draw in plots.items()
    )
    return [picture for picture in saved if picture]
