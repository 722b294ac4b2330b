"""Paired 95% intervals that allow for seeds and for questions that share an image.

A score is a mean over questions, and its error has three parts: the seed, the sample of images,
and their interaction. Images are the independent units (Liang and Zeger 1986), so a run is summed
up by its score and by how far each image moves that score.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.datasets.table import BOX
from pipeline.evaluation.metrics import Predicted, credit, iou, iou_published

LEVEL = 0.95
MOST_BLOCKS = 200


@dataclass(frozen=True)
class Score:
    """`by_image` adds up to 0, and follows the order in which the images first appear."""

    mean: float
    by_image: np.ndarray


@dataclass(frozen=True)
class Effect:
    """`interval` is None where the data cannot give one."""

    mean: float
    interval: tuple[float, float] | None = None


def question_values(truth: pd.DataFrame, predicted: Predicted, metric: str) -> np.ndarray:
    """What each question earns toward `metric`, in percent."""
    overlap = {"iou": iou, "iou_published": iou_published}.get(metric)
    if overlap is None:
        return 100.0 * credit(truth, predicted.answers)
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
    count, boxes, without = blocks.max() + 1, predicted.boxes, []
    for kept in (blocks != block for block in range(count)):
        rest = Predicted(predicted.answers[kept], None if boxes is None else boxes[kept])
        found = metric(truth[kept].reset_index(drop=True), rest) if kept.any() else None
        without.append(whole if found is None else found)
    return Score(whole, (np.mean(without) - np.array(without)) * (count - 1) / count)


def _margin(variance: float, count: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, (1 + LEVEL) / 2) * np.sqrt(variance))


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
    margin = float(np.hypot(_margin(from_seeds, seeds), _margin(from_images, images)))
    return Effect(mean, (mean - margin, mean + margin))


def time_effect(first: Sequence[float], second: Sequence[float]) -> Effect:
    """By how many percent `first` is longer, from rounds in which the two took turns."""
    ratios = np.log(np.divide(first, second))
    margin = _margin(ratios.var(ddof=1) / len(ratios), len(ratios))
    mean, low, high = 100 * np.expm1(ratios.mean() + np.array([0, -margin, margin]))
    return Effect(float(mean), (float(low), float(high)))
