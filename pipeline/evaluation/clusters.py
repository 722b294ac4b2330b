"""A score, with how far each image or patient moves it.

Questions on one image are not independent, nor are the images of one patient. So those clusters
are the units of every interval (Liang and Zeger 1986).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.datasets.table import ACCEPTED, BOX, PATIENT
from pipeline.evaluation.metrics import Predicted, credit, iou, iou_published, question_kinds

LEAST_PATIENTS = 5
MOST_BLOCKS = 200
Metric = Callable[[pd.DataFrame, Predicted], float | None]


@dataclass(frozen=True)
class Score:
    """`by_image` adds up to 0, and follows the order in which the clusters first appear."""

    mean: float
    by_image: np.ndarray


def _patients(truth: pd.DataFrame) -> int:
    return len(set(truth[PATIENT]) - {""}) if PATIENT in truth else 0


def few_patients_note(truth: pd.DataFrame) -> str:
    if not 0 < (count := _patients(truth)) < LEAST_PATIENTS:
        return ""
    return f"Scores and intervals hold only for the patients or videos tested ({count})."


def cluster_unit(truth: pd.DataFrame) -> str:
    """Too few patients give no useful interval. One by image then holds for those only."""
    if _patients(truth) >= LEAST_PATIENTS:
        return PATIENT
    return "image" if "image" in truth and truth["image"].nunique() > 1 else "question"


def clusters_of(truth: pd.DataFrame) -> np.ndarray:
    """Each question's cluster, counted from 0. One without a patient goes by its image."""
    if (unit := cluster_unit(truth)) == "question":
        return np.arange(len(truth))
    names = truth[unit]
    if unit == PATIENT and "image" in truth:
        names = names.where(names != "", "image " + truth["image"])
    return pd.factorize(names)[0]


def mean_score(values: np.ndarray, clusters: np.ndarray, *strata: np.ndarray) -> Score:
    """The mean of `values` or, with masks as `strata`, the mean of their means."""
    means, moves = [], []
    for rows in strata or [np.ones(len(values), bool)]:
        means.append(values[rows].mean())
        moves.append(
            np.bincount(clusters[rows], values[rows] - means[-1], clusters.max() + 1) / rows.sum()
        )
    return Score(float(np.mean(means)), np.mean(moves, 0))


def jackknife_score(
    clusters: np.ndarray,
    on_rows: Callable[[np.ndarray], float | None],
    most_blocks: int = MOST_BLOCKS,
) -> Score | None:
    """For a metric that is no mean over questions: a cluster's effect is found by leaving it out.

    Past `most_blocks` clusters, they are dealt into so many blocks. One without which the metric
    does not apply counts as moving nothing.
    """
    blocks = clusters % most_blocks
    if (whole := on_rows(np.ones(len(blocks), bool))) is None:
        return None
    count, without = blocks.max() + 1, []
    for block in range(count):
        value = on_rows(blocks != block) if count > 1 else None
        without.append(whole if value is None else value)
    return Score(whole, (np.mean(without) - np.array(without)) * (count - 1) / count)


def _f1_on_rows(truth: pd.DataFrame, predicted: Predicted) -> Callable[[np.ndarray], float]:
    answers = truth["answer"].to_numpy(dtype=object)
    if ACCEPTED in truth:
        answers = np.where(credit(truth, predicted), predicted.answers, answers)
    true, said = np.split(pd.factorize(np.concatenate([answers, predicted.answers]))[0], 2)

    def on_rows(rows: np.ndarray) -> float:
        uses = np.bincount(np.concatenate([true[rows], said[rows]]))
        hits = np.bincount(true[rows & (true == said)], minlength=len(uses))
        return float(100 * np.mean(2 * hits[uses > 0] / uses[uses > 0]))

    return on_rows


def clustered_score(
    truth: pd.DataFrame, predicted: Predicted, metric: str | Metric, most_blocks: int = MOST_BLOCKS
) -> Score | None:
    """`metric` is a function, or the name of one that `metrics.score` gives for this table."""
    clusters = clusters_of(truth)
    if not isinstance(metric, str):
        function = metric

        def on_rows(rows: np.ndarray) -> float | None:
            return function(truth[rows].reset_index(drop=True), predicted.take(rows))

        return jackknife_score(clusters, on_rows, most_blocks)
    if metric == "f1_macro":
        return jackknife_score(clusters, _f1_on_rows(truth, predicted), most_blocks)
    if overlap := {"iou": iou, "iou_published": iou_published}.get(metric):
        assert predicted.boxes is not None
        return mean_score(100 * overlap(truth[BOX].to_numpy(), predicted.boxes), clusters)
    strata = []
    if metric == "yes_no_balanced":
        strata = [(truth["answer"] == answer).to_numpy() for answer in ("yes", "no")]
    elif metric != "accuracy":
        strata = [question_kinds(truth)[metric.removeprefix("accuracy_")]]
    return mean_score(100.0 * credit(truth, predicted), clusters, *strata)
