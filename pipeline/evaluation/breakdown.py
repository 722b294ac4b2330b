"""A score for each value of one column."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pipeline.datasets.table import PIXELS, fold, header_key
from pipeline.errors import UserError
from pipeline.evaluation.clusters import Score, clusters_of, mean_score
from pipeline.evaluation.metrics import Predicted, credit

MOST_VALUES = 200
EMPTY = "(empty)"


def column_named(headers: Iterable[str], name: str) -> str | None:
    return next((header for header in headers if header_key(header) == header_key(name)), None)


def value_rows(truth: pd.DataFrame, name: str) -> dict[str, np.ndarray]:
    """Each value's rows, the commonest first. Case and spacing do not tell values apart."""
    if (column := column_named(truth, name)) is None:
        valid = [x for x in truth if x not in (PIXELS, "answer_typed") and truth[x].ne("").any()]
        raise UserError(f"there is no column '{name}' to go by, but {', '.join(valid)}")
    cells = truth[column].fillna("").astype(str)
    groups = cells.groupby(cells.map(fold).to_numpy()).indices
    if len(groups) > MOST_VALUES:
        raise UserError(
            f"'{name}' has {len(groups):,} values, and a breakdown has at most {MOST_VALUES}"
        )
    ranked = sorted(groups.values(), key=len, reverse=True)
    return {cells.iloc[rows[0]] or EMPTY: rows for rows in ranked}


def part_score(values: np.ndarray, clusters: np.ndarray, rows: np.ndarray) -> Score:
    """The mean over `rows`, whose own clusters are its units."""
    return mean_score(values[rows], pd.factorize(clusters[rows])[0])


def accuracy_by(
    truth: pd.DataFrame, predicted: Predicted, name: str
) -> dict[str, tuple[Score, int]]:
    """Each value's accuracy, with its number of questions. Empty if there is no such column."""
    if column_named(truth, name) is None:
        return {}
    earned, clusters = 100.0 * credit(truth, predicted), clusters_of(truth)
    groups = value_rows(truth, name)
    return {
        value: (part_score(earned, clusters, rows), len(rows)) for value, rows in groups.items()
    }
