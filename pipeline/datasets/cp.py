"""Changing-prior (CP) splits, by the rule of CEDO section 4.2."""

import math
from fractions import Fraction

import numpy as np
import pandas as pd

from pipeline.config.common import CpSplit
from pipeline.datasets.table import DRAWN


def training_rows(size: int, share: float, rounding: str) -> int:
    """How many of a cluster's rows go to train. The larger part is the one that is rounded."""
    exact = Fraction(str(share))
    larger = max(exact, 1 - exact) * size
    rounded = math.floor(larger + Fraction(1, 2) if rounding == "nearest" else larger)
    return rounded if exact >= Fraction(1, 2) else size - rounded


def build_cp(table: pd.DataFrame, rule: CpSplit) -> pd.DataFrame:
    """Pool train and test, and deal each cluster of one question type and answer out again.

    Clusters go by the answers as typed, as the released splits do, and equally large ones rank
    alphabetically. Validation rows stay as they are.
    """
    table = table.reset_index(drop=True)
    split = table["split"].to_numpy(dtype=object, copy=True)
    random = np.random.default_rng(rule.seed)
    for _, rows in table[table["split"] != "validation"].groupby("question_type"):
        clusters = [cluster.index.to_numpy() for _, cluster in rows.groupby("answer_typed")]
        for rank, cluster in enumerate(sorted(clusters, key=len, reverse=True)):
            share = (rule.commonest, rule.second, rule.rest)[min(rank, 2)]
            count = training_rows(len(cluster), share, rule.rounding)
            split[cluster] = "test"
            split[random.permutation(cluster)[:count]] = "train"
    table.attrs.pop(DRAWN, None)
    return table.assign(split=split)
