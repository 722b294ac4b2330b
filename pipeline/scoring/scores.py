"""Every metric for one model's predictions, each with its interval."""

import math
import re
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.config.studies import TEXT_METRICS
from pipeline.datasets.table import BOX, as_table, fold, has_boxes, sample
from pipeline.datasets.user.answers import answer_type
from pipeline.errors import UserError, unknown
from pipeline.scoring import free_text
from pipeline.scoring.free_text import WORD_METRICS, read_credit, word_values
from pipeline.scoring.intervals import (
    Score,
    cluster_unit,
    clustered_score,
    clusters_of,
    jackknife_score,
    mean_effect,
    mean_score,
    part_score,
    share_effect,
)
from pipeline.scoring.metrics import (
    CALIBRATION,
    Predicted,
    credit,
    iou,
    iou_published,
    question_counts,
    question_kinds,
)
from pipeline.user_code import describe, load


def added_score(code: str, truth: pd.DataFrame, predicted: Predicted) -> float | None:
    """In percent. A metric that returns None, or NaN, does not apply to this table."""
    built_in = code in TEXT_METRICS.values()
    metric = getattr(free_text, code.partition(":")[2]) if built_in else load(code, "metric")
    try:
        share = metric(truth, predicted)
    except Exception as error:  # it is the user's code
        raise UserError(f"the metric '{code}' failed: {describe(error, code)}") from None
    if share is None:
        return None
    if np.ndim(share) or not hasattr(share, "__float__"):
        kind = type(share).__name__
        raise UserError(f"the metric '{code}' returns a {kind}, and must return one number or None")
    return round(100 * float(share), 4) if math.isfinite(share) else None


def check_metrics(metrics: Mapping[str, str]) -> None:
    """Try each on four made-up rows."""
    answers = {"yes": "closed", "no": "closed", "left lung": "open", "2": "open"}
    truth = as_table(sample("test", f"{x}.png", "Is it?", x, kind) for x, kind in answers.items())
    truth[BOX] = boxes = np.tile([0.1, 0.1, 0.5, 0.5], (len(truth), 1))
    said = np.array(["yes", "yes", "lung", "2"], object)
    for code in metrics.values():
        added_score(code, truth, Predicted(said, boxes, np.array([0.9, 0.6, 0.4, 0.7])))


TYPED_ANSWER_TYPE = "answer_type_typed"
ACCURACIES = ("accuracy", "accuracy_read")
MOST_TYPES = 64
FEW_BLOCKS = 20  # for a metric that may be slow, since it is computed again without each


class Mean(NamedTuple):
    """A metric that is the mean of `values`, in percent, over the questions in the mask `rows`."""

    values: np.ndarray
    rows: np.ndarray


def _figures(scores: Mapping[str, Score]) -> dict[str, Any]:
    """Each mean, and under `intervals` its limits. Only a user's metric can leave 0..100."""
    figures: dict[str, Any] = {name: round(score.mean, 4) for name, score in scores.items()}
    figures["intervals"] = {}
    for name, score in scores.items():
        effect = share_effect([score]) if 0 <= figures[name] <= 100 else mean_effect([score])
        if effect.interval:
            figures["intervals"][name] = [round(limit, 4) for limit in effect.interval]
    return figures


class Scoring:
    """`metrics` has the user's functions, by name."""

    def __init__(
        self, truth: pd.DataFrame, predicted: Predicted, metrics: Mapping[str, str]
    ) -> None:
        self.truth, self.predicted, self.metrics = truth, predicted, metrics
        self.clusters = clusters_of(truth)
        self._yes, self._no = ((truth["answer"] == x).to_numpy() for x in ("yes", "no"))

    @cached_property
    def _other_types(self) -> dict[str, np.ndarray]:
        """The rows of each answer type beside open and closed."""
        if TYPED_ANSWER_TYPE not in self.truth:
            return {}
        typed = self.truth[TYPED_ANSWER_TYPE]
        others = [
            cell for cell in typed.unique() if re.search(r"\w", cell) and not answer_type(cell)
        ]
        kinds = typed.map({cell: re.sub(r"\W+", "_", fold(cell)).strip("_") for cell in others})
        common = kinds.value_counts().index[:MOST_TYPES]
        return {kind: (kinds == kind).to_numpy() for kind in common}

    @cached_property
    def means(self) -> dict[str, Mean]:
        truth, predicted = self.truth, self.predicted
        every, kinds = np.ones(len(truth), bool), question_kinds(truth)
        strict = 100.0 * credit(truth, predicted)
        means = {"accuracy": Mean(strict, every)}
        for kind, rows in (self._other_types | kinds).items():
            means[f"accuracy_{kind}"] = Mean(strict, rows)
        means["accuracy_read"] = Mean(100.0 * read_credit(truth, predicted), every)
        for name, values in word_values(truth, predicted).items():
            means[name] = Mean(100 * values, every)
        if "open" in kinds:
            for name in WORD_METRICS:
                means[f"{name}_open"] = Mean(means[name].values, kinds["open"])
        if predicted.boxes is not None and has_boxes(truth):
            for name, overlap in (("iou", iou), ("iou_published", iou_published)):
                means[name] = Mean(100 * overlap(truth[BOX].to_numpy(), predicted.boxes), every)
        return means

    def _balanced(self) -> Score | None:
        if not (self._yes.any() and self._no.any()):
            return None
        rows = self._yes | self._no
        values, clusters = self.means["accuracy"].values[rows], pd.factorize(self.clusters[rows])[0]
        return mean_score(values, clusters, self._yes[rows], self._no[rows])

    def _calibration(self, metric: Callable[[np.ndarray, np.ndarray], float]) -> Score | None:
        if (chances := self.predicted.probabilities) is None:
            return None
        earned = self.means["accuracy_read"].values / 100
        return jackknife_score(
            self.clusters, lambda rows: metric(chances[rows], earned[rows]), FEW_BLOCKS
        )

    @cached_property
    def scores(self) -> dict[str, Score]:
        """Those that apply."""
        scores: dict[str, Score | None] = {
            name: part_score(mean.values, self.clusters, mean.rows)
            for name, mean in self.means.items()
        }
        scores["yes_no_balanced"] = self._balanced()
        scores["f1_macro"] = clustered_score(self.truth, self.predicted, "f1_macro")
        scores |= {name: self._calibration(metric) for name, metric in CALIBRATION.items()}
        for name, code in self.metrics.items():
            function = partial(added_score, code)
            scores[name] = clustered_score(self.truth, self.predicted, function, FEW_BLOCKS)
        return {name: score for name, score in scores.items() if score}

    def score(self, name: str) -> Score:
        if name not in self.scores:
            valid = ", ".join(self.scores)
            raise UserError(f"{unknown('metric', name, self.scores)} Those that apply are {valid}.")
        return self.scores[name]

    def questions_of(self, name: str) -> Mean:
        """Those behind a metric, with their values or, if it has none, their `accuracy_read`."""
        if name == "yes_no_balanced":
            return Mean(self.means["accuracy"].values, self._yes | self._no)
        is_mean = name in self.means and name not in self.metrics
        return self.means[name if is_mean else "accuracy_read"]

    def breakdown(self, groups: Mapping[str, np.ndarray]) -> dict[str, Any]:
        """Both accuracies on each group's rows."""
        parts = {}
        for value, rows in groups.items():
            scores = {x: part_score(self.means[x].values, self.clusters, rows) for x in ACCURACIES}
            parts[value] = {"questions": len(rows)} | _figures(scores)
        return parts

    def summary(self) -> dict[str, Any]:
        """Scores in percent, counts of questions, and 95% intervals."""
        summary = _figures(self.scores)
        summary |= {"clustered_by": cluster_unit(self.truth), "questions": len(self.truth)}
        counts = {kind: int(rows.sum()) for kind, rows in self._other_types.items()}
        counts |= question_counts(self.truth)
        summary |= {f"questions_{kind}": count for kind, count in counts.items() if kind != "all"}
        return summary
