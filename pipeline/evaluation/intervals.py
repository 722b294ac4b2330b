"""Paired 95% intervals that allow for seeds and for questions that share an image.

A score is a mean over questions, and its error has three parts: the seed, the sample of images,
and their interaction. Images are the independent units (Liang and Zeger 1986), so a run is summed
up by its score and by how far each image moves that score.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pipeline.datasets.table import BOX
from pipeline.evaluation.metrics import Predicted, credit, iou, iou_published

LEVEL = 0.95
MOST_BLOCKS = 200
_HIGHEST = 1 - 1e-9
Spreads = tuple[tuple[float, int], ...]


@dataclass(frozen=True)
class Score:
    """`by_image` adds up to 0, and follows the order in which the images first appear."""

    mean: float
    by_image: np.ndarray


@dataclass(frozen=True)
class Effect:
    """`interval` is None where the data cannot give one.

    Attributes:
        spreads: Each source of error's variance, with its degrees of freedom.
        ratio: The effect is a change in percent, and `spreads` are those of its logarithm.
    """

    mean: float
    interval: tuple[float, float] | None = None
    spreads: Spreads = field(default=(), compare=False)
    ratio: bool = field(default=False, compare=False)

    def p_value(self, value: float) -> float:
        """1 minus the level at which the interval just reaches `value`."""
        from scipy.optimize import brentq

        mean, other = np.log1p([self.mean / 100, value / 100]) if self.ratio else (self.mean, value)
        distance = abs(mean - other)
        if not distance or _margin(self.spreads, _HIGHEST) <= distance:
            return 1 - _HIGHEST if distance else 1.0
        return 1 - float(brentq(lambda x: _margin(self.spreads, x) - distance, 0, _HIGHEST))


def question_values(truth: pd.DataFrame, predicted: Predicted, metric: str) -> np.ndarray:
    """What each question earns toward `metric`, in percent."""
    overlap = {"iou": iou, "iou_published": iou_published}.get(metric)
    if overlap is None:
        return 100.0 * credit(truth, predicted)
    assert predicted.boxes is not None
    return 100 * overlap(truth[BOX].to_numpy(), predicted.boxes)


def _strata(truth: pd.DataFrame, metric: str) -> list[np.ndarray]:
    """The groups of questions whose means `metric` averages."""
    if metric == "yes_no_balanced":
        return [(truth["answer"] == answer).to_numpy() for answer in ("yes", "no")]
    if metric in ("accuracy_open", "accuracy_closed"):
        return [(truth["answer_type"] == metric.removeprefix("accuracy_")).to_numpy()]
    return [np.ones(len(truth), dtype=bool)]


def image_score(truth: pd.DataFrame, values: np.ndarray, metric: str) -> Score:
    images, names = pd.factorize(truth["image"])
    strata = _strata(truth, metric)
    by_image = [
        np.bincount(images[rows], values[rows] - values[rows].mean(), len(names)) / rows.sum()
        for rows in strata
    ]
    return Score(float(np.mean([values[rows].mean() for rows in strata])), np.mean(by_image, 0))


def jackknife_score(
    truth: pd.DataFrame,
    predicted: Predicted,
    metric: Callable[[pd.DataFrame, Predicted], float | None],
) -> Score:
    """For a metric that is no mean over questions: each image's effect is found by leaving it out.

    Past `MOST_BLOCKS` images, they are dealt into so many blocks. One without which the metric does
    not apply counts as moving nothing.
    """
    blocks, whole = pd.factorize(truth["image"])[0] % MOST_BLOCKS, metric(truth, predicted)
    assert whole is not None
    count, without = blocks.max() + 1, []
    for kept in (blocks != block for block in range(count)):
        rest = predicted.take(kept)
        found = metric(truth[kept].reset_index(drop=True), rest) if kept.any() else None
        without.append(whole if found is None else found)
    return Score(whole, (np.mean(without) - np.array(without)) * (count - 1) / count)


def _margin(spreads: Spreads, level: float = LEVEL) -> float:
    from scipy.special import stdtrit

    return float(np.sqrt(sum(stdtrit(df, (1 + level) / 2) ** 2 * x for x, df in spreads)))


def _effect(mean: float, *spreads: tuple[float, int]) -> Effect:
    return Effect(mean, (mean - _margin(spreads), mean + _margin(spreads)), spreads)


def paired_effect(pairs: Sequence[tuple[Score, Score]]) -> Effect:
    """The first score minus the second, from one pair for each seed.

    The spread of the seeds and that of the images both hold the interaction, so it is taken out of
    the first. Each part has its own t quantile (Banerjee 1961): with three seeds, Satterthwaite's
    pooled degrees of freedom cover as little as 91%.
    """
    means = np.array([first.mean - second.mean for first, second in pairs])
    by_image = np.stack([first.by_image - second.by_image for first, second in pairs])
    (seeds, images), mean = by_image.shape, float(means.mean())
    if seeds < 2 or images < 2:
        return Effect(mean)
    from_images = np.square(by_image.mean(0)).sum() * images / (images - 1)
    interaction = by_image.var(0, ddof=1).sum() / seeds * images / (images - 1)
    from_seeds = max(means.var(ddof=1) / seeds - interaction, 0)
    return _effect(mean, (from_seeds, seeds - 1), (from_images, images - 1))


def fold_effect(folds: Sequence[Sequence[tuple[Score, Score]]]) -> Effect:
    """The mean over folds, each of which has other test images, and a pair for each of its seeds.

    It is the t interval over the folds, but never narrower than the images alone make it. Taking
    the two apart, as `paired_effect` does, covers as little as 91% with five folds.
    """
    means = np.array([np.mean([x.mean - y.mean for x, y in pairs]) for pairs in folds])
    by_image = [np.mean([x.by_image - y.by_image for x, y in pairs], 0) for pairs in folds]
    count, mean = len(folds), float(means.mean())
    if count < 2 or min(map(len, by_image)) < 2:
        return Effect(mean)
    from_images = sum(np.square(x).sum() * len(x) / (len(x) - 1) for x in by_image) / count**2
    spreads = (means.var(ddof=1) / count, count - 1), (from_images, sum(map(len, by_image)) - count)
    return _effect(mean, max(spreads, key=lambda spread: _margin((spread,))))


def time_effect(first: Sequence[float], second: Sequence[float]) -> Effect:
    """By how many percent `first` is longer, from rounds in which the two took turns."""
    ratios = np.log(np.divide(first, second))
    spreads = ((ratios.var(ddof=1) / len(ratios), len(ratios) - 1),)
    mean, low, high = 100 * np.expm1(ratios.mean() + np.array([0, -1, 1]) * _margin(spreads))
    return Effect(float(mean), (float(low), float(high)), spreads, ratio=True)


def holm(p_values: Sequence[float]) -> list[bool]:
    """Which tests of a family survive Holm's step-down correction, at 1 - `LEVEL`."""
    order = np.argsort(p_values, kind="stable")
    passed = np.asarray(p_values)[order] * np.arange(len(order), 0, -1) <= 1 - LEVEL
    return np.logical_and.accumulate(passed)[np.argsort(order)].tolist()
