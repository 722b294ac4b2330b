"""What MLflow calls each score."""

import re

from pipeline.reporting.mlflow.items import Point
from pipeline.scoring.selection import ORACLE, History

HELD_OUT, PUBLISHED = "held_out", "published"
VALIDATION_SCORE = "validation_at_best_validation_epoch/accuracy"
_CURVES = ("accuracy", "iou")


def _part(name: str) -> str:
    """A user's name for a dataset or a metric, in the characters that MLflow allows."""
    return re.sub(r"[^\w. -]|^\.", "_", name[:80])


def score_name(rule: str, metric: str, split: str, dataset: str | None = None) -> str:
    """`split` is what the scored rows really are. `dataset` names a further test set."""
    groups = {
        HELD_OUT: f"{split}_held_out",
        ORACLE: f"{split}_at_best_{split}_epoch",
        "last": f"{split}_at_last_epoch",
        PUBLISHED: PUBLISHED,
    }
    metric = "iou_by_their_formula" if metric == "iou_published" else _part(metric)
    name = f"{groups[rule]}/{metric}"
    return f"{_part(dataset)}/{name}" if dataset else name


def curve_points(history: History, split: str) -> list[Point]:
    """The losses, the accuracies and the IoUs. The record has the other curves."""
    points = []
    for name, values in history.items():
        rows, _, metric = name.partition("/")
        if metric.startswith("loss") if rows == "train" else metric in _CURVES:
            curve = f"curve/{split if rows == 'test' else rows}/{_part(metric)}"
            points += [Point(curve, epoch, value) for epoch, value in enumerate(values, 1)]
    return points
