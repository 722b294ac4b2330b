"""Figures of counted labels and predictions, from each row's first seed."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from pipeline.measurement.counts import CONFUSIONS
from pipeline.measurement.details import Counts
from pipeline.reporting.figures.drawing import Drawing, colours, legend, panels, short
from pipeline.reporting.results import StudyResults

_RANKS = {"commonest": "#9ecae1", "second": "#fdae6b", "third": "#a1d99b", "all others": "#e3e3e3"}
_TYPES, _ANSWERS = 20, 7  # the most that a panel shows
_FIGURE_6 = ("how", "what")


def _stacks(axes: Axes, labels: dict[str, Counts]) -> None:
    """For each question type, a bar of the training answers above one of the test answers."""
    pooled: dict[str, Counter[str]] = {}
    for counts in labels.values():
        for kind, answers in counts.items():
            pooled.setdefault(kind, Counter()).update(answers)
    ticks = {}
    for place, kind in enumerate(sorted(pooled, key=lambda x: -pooled[x].total())[:_TYPES]):
        ranked = [answer for answer, _ in pooled[kind].most_common(len(_RANKS) - 1)]
        for offset, (split, counts) in enumerate(labels.items()):
            found, height = Counter(counts.get(kind, {})), 2.5 * place + offset
            ticks[height] = f"{kind}, {split} ({found.total():,})"
            shares = [100 * found[answer] / max(1, found.total()) for answer in ranked]
            axes.barh(height, 100 * bool(found), 0.9, color=_RANKS["all others"])
            starts = np.cumsum([0, *shares[:-1]])
            axes.barh(height, shares, 0.9, starts, color=list(_RANKS.values()))
            for answer, start, share in zip(ranked, starts, shares, strict=True):
                if (room := int(share / 1.6)) >= min(len(answer), 6) + 1:
                    name = short(answer, room)
                    axes.text(start + share / 2, height, name, ha="center", va="center", size=8)
    axes.set_yticks(list(ticks), ticks.values(), size=8)
    axes.set(xlim=(0, 100), ylim=(max(ticks) + 1, -1), xlabel="Share of the type's questions (%)")
    axes.grid(False)


def answer_shares(results: StudyResults) -> Drawing | None:
    if not (datasets := results.details(results.plan.figures.answer_shares)):
        return None
    labels = {dataset: next(iter(found.values())).labels for dataset, found in datasets.items()}
    types = min(_TYPES, max(len(found["train"]) for found in labels.values()))
    figure, grid = panels(1, len(labels), (6.2, 0.8 + 0.42 * types))
    for axes, (dataset, found) in zip(grid[0], labels.items(), strict=True):
        _stacks(axes, found)
        axes.set_title(results.title(dataset))
    legend(figure, {name: Patch(color=colour) for name, colour in _RANKS.items()})
    caption = "Answers are ranked over both splits together. Brackets give the number of questions."
    return Drawing(figure, "Answers in train and test, by question type (CEDO Figure 3)", caption)


def _groups(
    axes: Axes, names: list[str], bars: dict[str, list[float]], colour: dict[str, str]
) -> None:
    """For each name, a group with one horizontal bar of each series."""
    thickness = 0.85 / len(bars)
    for index, (series, values) in enumerate(bars.items()):
        offset = (index - (len(bars) - 1) / 2) * thickness
        axes.barh(np.arange(len(names)) + offset, values, thickness, color=colour[series])
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.grid(False, axis="y")


def _patches(results: StudyResults, colour: dict[str, str]) -> dict[str, Patch]:
    return {results.name(row): Patch(color=shade) for row, shade in colour.items()}


def failures(results: StudyResults) -> Drawing | None:
    rows = results.plan.figures.failures
    counted = {x: y for x, y in results.details(rows).items() if all(z.by_type for z in y.values())}
    if not counted:
        return None
    colour = colours(rows, results.plan)
    figure, grid = panels(len(counted), 2, (5.6, 3.8))
    for (left, right), (dataset, found) in zip(grid, counted.items(), strict=True):
        sizes = Counter(
            {kind: total for kind, (_, total) in next(iter(found.values())).by_type.items()}
        )
        kinds = dict(sizes.most_common(_ANSWERS))
        scores = {row: [x.by_type.get(kind, (0, 1)) for kind in kinds] for row, x in found.items()}
        bars = {row: [100 * hits / total for hits, total in x] for row, x in scores.items()}
        _groups(left, [f"{short(kind)} ({total:,})" for kind, total in kinds.items()], bars, colour)
        left.set(title=results.title(dataset), xlabel="Test accuracy (%)", xlim=(0, 100))
        mistakes = {
            row: Counter({(x, y): n for x, y, n in z.confusions}) for row, z in found.items()
        }
        pairs = [pair for pair, _ in sum(mistakes.values(), Counter()).most_common(_ANSWERS)]
        bars = {row: [x[pair] for pair in pairs] for row, x in mistakes.items()}
        _groups(right, [f"{short(truth)} → {short(said)}" for truth, said in pairs], bars, colour)
        right.set(title="True answer → given answer", xlabel="Test questions")
    legend(figure, _patches(results, {row: colour[row] for x in counted.values() for row in x}))
    caption = (
        "Held-out epoch of the first seed. Left: the commonest question types, with their counts. "
        f"Right: the commonest confusions; one outside a row's own top {CONFUSIONS} has no bar."
    )
    return Drawing(figure, "Where the models fail", caption)


def rare_answers(results: StudyResults) -> Drawing | None:
    rows = results.plan.figures.rare_answers
    if not (datasets := results.details(rows)):
        return None
    figure, grid = panels(1, len(datasets), (5, 2.6))
    for axes, (dataset, found) in zip(grid[0], datasets.items(), strict=True):
        groups = next(iter(found.values())).by_rarity
        names = [f"{name}\n({total:,} questions)" for name, (_, total) in groups.items()]
        bars = {
            row: [100 * right / max(1, total) for right, total in details.by_rarity.values()]
            for row, details in found.items()
        }
        _groups(axes, names, bars, colours(rows, results.plan))
        for series in axes.containers:
            axes.bar_label(series, fmt="%.0f", padding=2, size=8)
        axes.set(title=results.title(dataset), xlabel="Test accuracy (%)", xlim=(0, 105))
    grid[0, 0].set_ylabel("Training rows with the answer")
    legend(figure, _patches(results, colours(rows, results.plan)))
    caption = (
        "Held-out epoch of the first seed. Yes and no are left out, and so are answers that "
        "training never saw, which are always wrong."
    )
    return Drawing(figure, "Rare against common answers (CEDO Figure 5b)", caption)


def predicted_answers(results: StudyResults) -> Drawing | None:
    rows = results.plan.figures.predicted_answers
    if not (datasets := results.details(rows)):
        return None
    colour = {"training labels": "#c4c4c4", "test labels": "#222222"} | colours(rows, results.plan)
    figure, grid = panels(len(datasets), len(_FIGURE_6), (5.6, 3.6))
    for line, (dataset, found) in zip(grid, datasets.items(), strict=True):
        labels = next(iter(found.values())).labels
        series = {"training labels": labels["train"], "test labels": labels["test"]}
        series |= {row: details.predicted for row, details in found.items()}
        for axes, kind in zip(line, _FIGURE_6, strict=True):
            counts = {name: Counter(x.get(kind, {})) for name, x in series.items()}
            shares = {
                name: Counter({answer: 100 * n / x.total() for answer, n in x.items()})
                for name, x in counts.items()
            }
            ranked = (shares["training labels"] + shares["test labels"]).most_common(_ANSWERS)
            bars = {name: [float(x[answer]) for answer, _ in ranked] for name, x in shares.items()}
            _groups(axes, [short(answer) for answer, _ in ranked], bars, colour)
            asked = f"{counts['test labels'].total():,} “{kind.title()}” test questions"
            axes.set(title=f"{results.title(dataset)}: {asked}", xlabel="Share of the answers (%)")
    legend(figure, _patches(results, colour))
    caption = (
        f"The {_ANSWERS} answers with the largest shares of the labels, and how often each row "
        "gives them on the test set, at the held-out epoch of its first seed."
    )
    return Drawing(figure, "Predicted against true answers (CEDO Figure 6)", caption)


def dlr(results: StudyResults) -> Drawing | None:
    if not (datasets := results.details(results.plan.figures.dlr)):
        return None
    figure, grid = panels(1, len(datasets), (5, 2.6))
    for axes, (dataset, found) in zip(grid[0], datasets.items(), strict=True):
        weights, rows = np.array(next(iter(found.values())).dlr).T
        axes.hist(weights, 40, weights=rows, log=True)
        axes.yaxis.set_major_formatter("{x:,g}")  # the default is mathtext, which is switched off
        axes.yaxis.set_minor_formatter("")
        axes.axvline(np.log(2), color="black", linestyle="--", linewidth=1)
        near = rows[weights < 1.01 * np.log(2)].sum() / rows.sum()
        title = f"{results.title(dataset)}: {near:.1%} of rows within 1% of ln 2"
        axes.set(title=title, xlabel="Weight", ylabel="Training rows")
        axes.locator_params("x", nbins=5)
    caption = "Dashed: ln 2, the least that Eq. 15 can give. Equal weights only scale the loss."
    return Drawing(figure, "The spread of DLR's weights", caption)
