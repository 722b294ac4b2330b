"""The metrics that params.yaml's `metrics` adds to the built-in ones."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from pipeline.datasets.table import BOX, as_table, sample
from pipeline.errors import UserError
from pipeline.evaluation.metrics import Predicted
from pipeline.user_code import describe, load


def added_score(code: str, truth: pd.DataFrame, predicted: Predicted) -> float | None:
    """In percent. A metric that returns None, or NaN, does not apply to this table."""
    metric = load(code, "metric")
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
