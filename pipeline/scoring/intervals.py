"""95% intervals that allow for seeds, and for questions that share an image or a patient.

A score's error has three parts: the seed, the sample of images, and their interaction.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from pipeline.datasets.table import BOX, GROUP, PATIENT, PIXELS, fold, header_key
from pipeline.errors import UserError
from pipeline.scoring.metrics import Predicted, credit, f1_macro, iou, iou_published, question_kinds

LEAST_PATIENTS = 5
MAX_BLOCKS = 200
Metric = Callable[[pd.DataFrame, Predicted], float | None]


@dataclass(frozen=True)
class Score:
    """A metric's value, and each cluster's contribution to its sampling error.

    Attributes:
        by_image: It adds up to 0, and follows the order in which the clusters first appear.
        shares: Each cluster's weight in the metric, adding up to 1. None stands for equal ones.
    """

    mean: float
    by_image: np.ndarray
    shares: np.ndarray | None = None

    @property
    def weights(self) -> np.ndarray:
        count = len(self.by_image)
        return np.full(count, 1 / count) if self.shares is None else self.shares


def group_count(truth: pd.DataFrame) -> int:
    """Return how many patients, videos or other groups of images the questions name."""
    column = GROUP if GROUP in truth else PATIENT
    return len(set(truth[column]) - {""}) if column in truth else 0


def few_patients_note(truth: pd.DataFrame) -> str:
    if not 0 < (count := group_count(truth)) < LEAST_PATIENTS:
        return ""
    return f"Scores and intervals hold only for the patients or videos tested ({count})."


def cluster_unit(truth: pd.DataFrame) -> str:
    """Return what the test set is resampled by: its groups if there are enough, or else images."""
    if group_count(truth) >= LEAST_PATIENTS:
        return str(truth.attrs.get(GROUP, "group")) if GROUP in truth else PATIENT
    return "image" if "image" in truth and truth["image"].nunique() > 1 else "question"


def clusters_of(truth: pd.DataFrame) -> np.ndarray:
    """Return each question's cluster, counted from 0. One without a patient goes by its image."""
    if group_count(truth) < LEAST_PATIENTS:
        by_image = cluster_unit(truth) == "image"
        return pd.factorize(truth["image"])[0] if by_image else np.arange(len(truth))
    names = truth[GROUP if GROUP in truth else PATIENT]
    if "image" in truth:
        names = names.where(names != "", "image " + truth["image"])
    return pd.factorize(names)[0]


def mean_score(values: np.ndarray, clusters: np.ndarray, *strata: np.ndarray) -> Score:
    """Return the mean of `values` or, with masks as `strata`, the mean of the strata's means."""
    means, contributions, shares, count = [], [], [], clusters.max() + 1
    for rows in strata or [np.ones(len(values), bool)]:
        means.append(values[rows].mean())
        residuals = np.bincount(clusters[rows], values[rows] - means[-1], count)
        contributions.append(residuals / rows.sum())
        shares.append(np.bincount(clusters[rows], minlength=count) / rows.sum())
    return Score(float(np.mean(means)), np.mean(contributions, 0), np.mean(shares, 0))


def jackknife_score(
    clusters: np.ndarray,
    on_rows: Callable[[np.ndarray], float | None],
    most_blocks: int = MAX_BLOCKS,
) -> Score | None:
    """Score a metric that is not a mean over questions, by leaving out each cluster in turn.

    Beyond `most_blocks` clusters, they are grouped into that many blocks. If the metric does not
    apply without a block, that block contributes nothing.
    """
    blocks = clusters % most_blocks
    if (whole := on_rows(np.ones(len(blocks), bool))) is None:
        return None
    count, without = blocks.max() + 1, []
    for block in range(count):
        value = on_rows(blocks != block) if count > 1 else None
        without.append(whole if value is None else value)
    shares = np.bincount(blocks) / len(blocks)
    contributions = (whole - np.array(without)) * (1 - shares)
    return Score(whole, contributions - shares * contributions.sum(), shares)


def clustered_score(
    truth: pd.DataFrame, predicted: Predicted, metric: str | Metric, most_blocks: int = MAX_BLOCKS
) -> Score | None:
    """Score `metric`, which is a function or the name of a metric in `metrics.score`."""
    clusters = clusters_of(truth)
    if not isinstance(metric, str):
        function = metric

        def on_rows(rows: np.ndarray) -> float | None:
            return function(truth[rows].reset_index(drop=True), predicted.take(rows))

        return jackknife_score(clusters, on_rows, most_blocks)
    if metric == "f1_macro":
        f1 = f1_macro(truth, predicted)
        return jackknife_score(clusters, lambda rows: 100 * f1(rows), most_blocks)
    if overlap := {"iou": iou, "iou_published": iou_published}.get(metric):
        assert predicted.boxes is not None
        return mean_score(100 * overlap(truth[BOX].to_numpy(), predicted.boxes), clusters)
    strata = []
    if metric == "yes_no_balanced":
        strata = [(truth["answer"] == answer).to_numpy() for answer in ("yes", "no")]
    elif metric != "accuracy":
        strata = [question_kinds(truth)[metric.removeprefix("accuracy_")]]
    return mean_score(100.0 * credit(truth, predicted), clusters, *strata)


LEVEL = 0.95
LEAST_P = 1e-9
"""Smaller p-values are reported as this one."""
_HIGHEST = 1 - LEAST_P
Spreads = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Effect:
    """An estimate with its 95% interval, which is None if the data cannot give one.

    Attributes:
        spreads: Each source of error's variance, with its degrees of freedom.
        ratio: The effect is a change in percent, and `spreads` are those of its logarithm.
    """

    mean: float
    interval: tuple[float, float] | None = None
    spreads: Spreads = field(default=(), compare=False)
    ratio: bool = field(default=False, compare=False)

    def p_value(self, value: float) -> float:
        """Return 1 minus the level at which the interval just reaches `value`."""
        from scipy.optimize import brentq

        mean, other = np.log1p([self.mean / 100, value / 100]) if self.ratio else (self.mean, value)
        distance = abs(mean - other)
        if not distance:
            return 1.0
        if _margin(self.spreads, _HIGHEST) <= distance:
            return LEAST_P
        return 1 - float(brentq(lambda x: _margin(self.spreads, x) - distance, 0, _HIGHEST))


def _margin(spreads: Spreads, level: float = LEVEL) -> float:
    from scipy.special import stdtrit

    return float(np.sqrt(sum(stdtrit(df, (1 + level) / 2) ** 2 * x for x, df in spreads)))


def _effect(mean: float, *spreads: tuple[float, float]) -> Effect:
    """Add the interval, clipped to ±100 for a difference of percentages."""
    limit = 100 if abs(mean) <= 100 else np.inf
    low, high = np.clip([mean - _margin(spreads), mean + _margin(spreads)], -limit, limit)
    return Effect(mean, (float(low), float(high)), spreads)


def _has_clusters(score: Score) -> bool:
    return int(np.count_nonzero(score.weights)) > 1


def _cluster_spread(by_image: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    """Return the CR2 variance (Bell and McCaffrey 2002), with its degrees of freedom.

    Those are Satterthwaite's for clusters whose questions all go the same way, which is the worst
    case. With clusters of equal size, both are the t-test's.
    """
    weight, offset = shares**2 / (1 - shares), np.square(shares).sum() / 2 - shares
    # The variance is a quadratic form in the clusters' means. These are tr(M) and tr(M²).
    trace = weight @ (1 + 2 * offset)
    of_square = weight**2 @ (1 + 4 * offset) + 2 * (weight @ offset) ** 2
    of_square += 2 * weight.sum() * (weight @ offset**2)
    return float(np.square(by_image) @ (1 / (1 - shares))), float(trace**2 / of_square)


def mean_effect(scores: Sequence[Score]) -> Effect:
    """Return the mean over seeds. With one score, the interval covers the sample of images alone.

    The spread of the seeds and that of the images both hold the interaction, so it is taken out of
    the first. Each part has its own t quantile (Banerjee 1961): with three seeds, Satterthwaite's
    pooled degrees of freedom cover as little as 91%.
    """
    means, by_image = np.array([x.mean for x in scores]), np.stack([x.by_image for x in scores])
    seeds, mean, shares = len(scores), float(means.mean()), scores[0].weights
    if not _has_clusters(scores[0]):
        return Effect(mean)
    from_images = _cluster_spread(by_image.mean(0), shares)
    if seeds < 2:
        return _effect(mean, from_images)
    interaction = by_image.var(0, ddof=1) @ (1 / (1 - shares)) / seeds
    from_seeds = max(means.var(ddof=1) / seeds - interaction, 0)
    return _effect(mean, (from_seeds, seeds - 1), from_images)


def share_effect(scores: Sequence[Score]) -> Effect:
    """Return a percentage with Wilson's interval, at the sample size that gives the same margin.

    The interval stays within 0..100, and does not shrink to a point when every answer is right.
    """
    effect = mean_effect(scores)
    if effect.interval is None:
        return effect
    return _within_shares(effect, len(scores[0].by_image))


def _within_shares(effect: Effect, units: int) -> Effect:
    share = min(max(effect.mean / 100, 0), 1)
    variance, margin = share * (1 - share), _margin(effect.spreads) / 100
    if min(margin, variance) > 1e-9:
        ratio = margin**2 / variance  # Wilson's z² / n
    else:  # nothing varies, so each unit counts as one trial
        ratio = _margin(((1 / units, units - 1),)) ** 2
    centre, half = share + ratio / 2, np.sqrt(ratio * variance + ratio**2 / 4)
    low, high = 100 * (centre + np.array([-half, half])) / (1 + ratio)
    return replace(effect, interval=(max(float(low), 0.0), min(float(high), 100.0)))


def difference(first: Score, second: Score) -> Score:
    return Score(first.mean - second.mean, first.by_image - second.by_image, first.shares)


def sampled_difference(first: Score, second: Score, questions: int) -> Effect:
    """Return the difference of two fixed models, with an interval over the images alone.

    Its standard error is at least one question's worth. Otherwise a few questions that happen to go
    the same way would give an interval of no width.
    """
    effect = mean_effect([difference(first, second)])
    if effect.interval is None:
        return effect
    ((variance, degrees),) = effect.spreads
    return _effect(effect.mean, (max(variance, (100 / questions) ** 2), degrees))


def paired_effect(pairs: Sequence[tuple[Score, Score]]) -> Effect:
    """Return the mean difference of the pairs, one for each seed. One seed gives no interval."""
    effect = mean_effect([difference(*pair) for pair in pairs])
    return effect if pairs[1:] else Effect(effect.mean)


def fold_effect(folds: Sequence[Sequence[tuple[Score, Score]]]) -> Effect:
    """Return the mean difference over folds. Each has other test images, and a pair for each seed.

    It is the t interval over the folds, but never narrower than the images alone make it. Taking
    the two apart, as `paired_effect` does, covers as little as 91% with five folds.
    """
    means = np.array([np.mean([x.mean - y.mean for x, y in pairs]) for pairs in folds])
    count, mean = len(folds), float(means.mean())
    if count < 2 or not all(_has_clusters(pairs[0][0]) for pairs in folds):
        return Effect(mean)
    of_folds = [
        _cluster_spread(np.mean([difference(*x).by_image for x in pairs], 0), pairs[0][0].weights)
        for pairs in folds
    ]
    variance, degrees = np.sum(of_folds, 0)
    spreads = (means.var(ddof=1) / count, count - 1), (variance / count**2, degrees)
    return _effect(mean, max(spreads, key=lambda spread: _margin((spread,))))


def time_effect(first: Sequence[float], second: Sequence[float]) -> Effect:
    """Return by how many percent `first` is slower, from rounds in which the two took turns."""
    ratios = np.log(np.divide(first, second))
    spreads = ((ratios.var(ddof=1) / len(ratios), len(ratios) - 1),)
    mean, low, high = 100 * np.expm1(ratios.mean() + np.array([0, -1, 1]) * _margin(spreads))
    return Effect(float(mean), (float(low), float(high)), spreads, ratio=True)


def holm(p_values: Sequence[float]) -> list[bool]:
    """Return which tests of a family survive Holm's step-down correction, at 1 - `LEVEL`."""
    order = np.argsort(p_values, kind="stable")
    passed = np.asarray(p_values)[order] * np.arange(len(order), 0, -1) <= 1 - LEVEL
    return np.logical_and.accumulate(passed)[np.argsort(order)].tolist()


MAX_VALUES = 200
EMPTY = "(empty)"


def column_named(headers: Iterable[str], name: str) -> str | None:
    return next((header for header in headers if header_key(header) == header_key(name)), None)


def value_rows(truth: pd.DataFrame, name: str) -> dict[str, np.ndarray]:
    """Return the rows of each value of a column, commonest first, ignoring case and spacing."""
    if (column := column_named(truth, name)) is None:
        valid = [x for x in truth if x not in (PIXELS, "answer_typed") and truth[x].ne("").any()]
        raise UserError(f"there is no column '{name}' to go by, but {', '.join(valid)}")
    cells = truth[column].fillna("").astype(str)
    groups = cells.groupby(cells.map(fold).to_numpy()).indices
    if len(groups) > MAX_VALUES:
        raise UserError(
            f"'{name}' has {len(groups):,} values, and a breakdown has at most {MAX_VALUES}"
        )
    ranked = sorted(groups.values(), key=len, reverse=True)
    return {cells.iloc[rows[0]] or EMPTY: rows for rows in ranked}


def subset_score(values: np.ndarray, clusters: np.ndarray, rows: np.ndarray) -> Score:
    """Return the mean over `rows`, with only the clusters that occur in them."""
    return mean_score(values[rows], pd.factorize(clusters[rows])[0])


def accuracy_by(
    truth: pd.DataFrame, predicted: Predicted, name: str
) -> dict[str, tuple[Score, int]]:
    """Return the accuracy and the number of questions for each value of a column, if it exists."""
    if column_named(truth, name) is None:
        return {}
    earned, clusters = 100.0 * credit(truth, predicted), clusters_of(truth)
    groups = value_rows(truth, name)
    return {
        value: (subset_score(earned, clusters, rows), len(rows)) for value, rows in groups.items()
    }
