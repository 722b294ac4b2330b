"""The metrics that `config.registry.METRICS` adds to the built-in ones."""

from pkgutil import resolve_name

import pandas as pd

from pipeline.config.registry import METRICS
from pipeline.evaluation.metrics import Predicted


def added_scores(truth: pd.DataFrame, predicted: Predicted) -> dict[str, float]:
    """In percent. A metric that returns None does not apply to this table."""
    shares = {name: resolve_name(code)(truth, predicted) for name, code in METRICS.items()}
    return {name: round(100 * float(x), 4) for name, x in shares.items() if x is not None}
