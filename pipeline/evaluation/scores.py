"""Every metric for one model's predictions, each with its interval."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from pipeline.datasets.table import fold
from pipeline.datasets.user.answers import answer_type
from pipeline.errors import UserError, unknown
from pipeline.evaluation import free_text
from pipeline.evaluation.added import added_score
from pipeline.evaluation.breakdown import part_score, value_rows
from pipeline.evaluation.calibration import CALIBRATION
from pipeline.evaluation.clusters import (
    Score,
    cluster_unit,
    clustered_score,
    clusters_of,
    jackknife_score,
    mean_score,
)
from pipeline.evaluation.intervals import mean_effect, share_effect
from pipeline.evaluation.metrics import Predicted, credit, question_counts, score

TYPED_ANSWER_TYPE = "answer_type_typed"
MOST_TYPES = 64
USERS_BLOCKS = 20  # a user's metric may be slow, and is called once for each


class Scoring:
    """`metrics` has the user's functions, by name."""

    def __init__(
        self, truth: pd.DataFrame, predicted: Predicted, metrics: Mapping[str, str]
    ) -> None:
        self.truth, self.predicted, self.metrics = truth, predicted, metrics
        self.clusters = clusters_of(truth)

    @cached_property
    def by_question(self) -> dict[str, np.ndarray]:
        """In percent."""
        shares = {
            "accuracy": credit(self.truth, self.predicted),
            "accuracy_read": free_text.read_credit(self.truth, self.predicted),
            **free_text.word_values(self.truth, self.predicted),
        }
        return {name: 100.0 * values for name, values in shares.items()}

    def _of_sentences(self) -> dict[str, Score]:
        names, is_open = free_text.WORD_METRICS, (self.truth["answer_type"] == "open").to_numpy()
        scores = {
            x: mean_score(self.by_question[x], self.clusters) for x in ("accuracy_read", *names)
        }
        if is_open.any():
            scores |= {
                f"{x}_open": mean_score(self.by_question[x], self.clusters, is_open) for x in names
            }
        return scores

    def _of_probabilities(self) -> dict[str, Score | None]:
        if (chances := self.predicted.probabilities) is None:
            return {}
        earned = self.by_question["accuracy_read"] / 100
        return {
            name: jackknife_score(
                self.clusters, partial(_on_rows, metric, chances, earned), USERS_BLOCKS
            )
            for name, metric in CALIBRATION.items()
        }

    @cached_property
    def _other_types(self) -> dict[str, np.ndarray]:
        """The rows of each answer type beside open and closed."""
        if TYPED_ANSWER_TYPE not in self.truth:
            return {}
        typed = self.truth[TYPED_ANSWER_TYPE]
        names = {
            x: "" if answer_type(x) else re.sub(r"\W+", "_", fold(x)).strip("_")
            for x in typed.unique()
        }
        kinds = typed.map(names)
        common = kinds[kinds != ""].value_counts().index[:MOST_TYPES]
        return {kind: (kinds == kind).to_numpy() for kind in common}

    @cached_property
    def scores(self) -> dict[str, Score]:
        truth, predicted = self.truth, self.predicted
        scores = {name: clustered_score(truth, predicted, name) for name in score(truth, predicted)}
        scores |= self._of_sentences() | self._of_probabilities()
        for name, function in self.metrics.items():
            scores[name] = clustered_score(
                truth, predicted, partial(added_score, function), USERS_BLOCKS
            )
        for kind, rows in self._other_types.items():
            scores.setdefault(
                f"accuracy_{kind}", mean_score(self.by_question["accuracy"], self.clusters, rows)
            )
        return {name: found for name, found in scores.items() if found}

    def score(self, name: str) -> Score:
        if name not in self.scores:
            raise UserError(unknown("metric", name, self.scores))
        return self.scores[name]

    def _figures(self, scores: Mapping[str, Score]) -> dict[str, Any]:
        intervals = {}
        for name, found in scores.items():
            effect = mean_effect([found]) if name in self.metrics else share_effect([found])
            if effect.interval:
                intervals[name] = [round(limit, 4) for limit in effect.interval]
        return {name: round(found.mean, 4) for name, found in scores.items()} | {
            "intervals": intervals
        }

    def _by(self, column: str) -> dict[str, Any]:
        found = {}
        for value, rows in value_rows(self.truth, column).items():
            names = ("accuracy", "accuracy_read")
            scores = {
                name: part_score(self.by_question[name], self.clusters, rows) for name in names
            }
            found[value] = {"questions": len(rows)} | self._figures(scores)
        return found

    def summary(self, by: Sequence[str] = ()) -> dict[str, Any]:
        """Scores in percent, counts of questions, and 95% intervals."""
        counts = {
            kind: int(rows.sum()) for kind, rows in self._other_types.items()
        } | question_counts(self.truth)
        found = self._figures(self.scores) | {"clustered_by": cluster_unit(self.truth)}
        found |= {f"questions_{kind}": count for kind, count in counts.items() if kind != "all"}
        found["questions"] = len(self.truth)
        for column in by:
            start = f"{column}=" if by[1:] else ""
            found.setdefault("by", {}).update({start + x: y for x, y in self._by(column).items()})
        return found


def _on_rows(metric: Any, chances: np.ndarray, earned: np.ndarray, rows: np.ndarray) -> float:
    return metric(chances[rows], earned[rows])
