"""A run's scores split by image, which is all that a claim's interval needs from the labels."""

from collections.abc import Collection, Mapping
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from pipeline.config.base import Document
from pipeline.config.registry import METRICS
from pipeline.evaluation.added import added_scores
from pipeline.evaluation.intervals import Score, image_score, jackknife_score, question_values
from pipeline.evaluation.metrics import Predicted, score
from pipeline.evaluation.selection import ORACLE, held_out
from pipeline.runs.record import Record
from pipeline.training.outcome import pack, unpack

_MEANS = ("accuracy", "accuracy_open", "accuracy_closed", "yes_no_balanced", "iou", "iou_published")


class StoredScore(BaseModel):
    """`by_image` is little-endian float32, deflated and in base64."""

    mean: float
    by_image: str

    @classmethod
    def of(cls, score: Score) -> Self:
        return cls(mean=round(score.mean, 4), by_image=pack(score.by_image.astype("<f4")))

    def score(self) -> Score:
        return Score(self.mean, unpack(self.by_image, "<f4").astype(np.float64))


class Evidence(Document):
    """`scores` is keyed by `<scored dataset>/<rule>/<metric>`; `finished` is the record's.

    `added` names the code of the user's metrics that are among the scores.
    """

    finished: str
    added: list[str] = Field(default_factory=list)
    scores: dict[str, StoredScore] = Field(default_factory=dict)


def under_rule(record: Record, metric: str, oracle: bool) -> tuple[str, str]:
    """The rule and the metric of either protocol. The papers' goes with their formula for IoU."""
    if oracle:
        return ORACLE, "iou_published" if metric == "iou" else metric
    return held_out(record.selected), metric


def wanted_scores(record: Record, dataset: str, metrics: Collection[str]) -> list[str]:
    """The keys for `metrics` under both protocols, where the record has them."""
    pairs = (under_rule(record, metric, oracle) for metric in metrics for oracle in (False, True))
    return [f"{dataset}/{rule}/{x}" for rule, x in pairs if x in record.metrics(rule, dataset)]


def stored_score(
    record: Record, key: str, test: pd.DataFrame, metrics: Mapping[str, str] = METRICS
) -> StoredScore:
    """`metrics` are the user's."""
    dataset, rule, metric = key.split("/")
    result = record.result(rule, dataset)
    assert result is not None
    predicted = result.predicted()
    if metric in _MEANS:
        return StoredScore.of(image_score(test, question_values(test, predicted, metric), metric))

    def value(truth: pd.DataFrame, said: Predicted) -> float | None:
        if metric in metrics:
            return added_scores(truth, said, {metric: metrics[metric]}).get(metric)
        return score(truth, said).get(metric)

    return StoredScore.of(jackknife_score(test, predicted, value))
