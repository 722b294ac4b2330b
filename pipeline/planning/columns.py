"""Checking the columns that a study's `by` and `latex_columns` name."""

import re
from collections.abc import Collection
from typing import get_args

from pipeline.config.review import TEXT_METRICS, ClaimMetric
from pipeline.config.studies import Study
from pipeline.datasets.catalogue import Catalogue
from pipeline.planning.names import require

_OF_BUILT_IN = (
    *("question", "question_type", "answer", "answer_type"),
    *("image", "image_class", "patient", "subset"),
)
_KINDS = ("published", "oracle", "gap", "held_out")
_OTHERS = (
    *("difference.accuracy", "difference.iou", "last.accuracy"),
    *("parameters", "flips", "step_ms", "solver_ms"),
    *("transport_cost", "cell_similarity", "word_similarity"),
    *("calibration_error", "accuracy_confident_half"),
)


def _plain(header: str) -> str:
    return re.sub(r"[\W_]+", "_", header.casefold()).strip("_")


def require_columns(name: str, study: Study, datasets: Catalogue, metrics: Collection[str]) -> None:
    """A dataset that has not been read may have any column."""
    pinned = [datasets[dataset].own for dataset in study.all_datasets]
    if all(own is None or own.columns for own in pinned):
        headers = {_plain(x) for own in pinned for x in (own.columns if own else _OF_BUILT_IN)}
        require(f"studies.{name}.by", "column", map(_plain, study.by), headers)
    scores = [*get_args(ClaimMetric), *TEXT_METRICS, *metrics, *study.metrics]
    keys = [*(f"{kind}.{metric}" for kind in _KINDS for metric in scores), *_OTHERS]
    require(f"studies.{name}.latex_columns", "column", study.latex_columns, keys)
