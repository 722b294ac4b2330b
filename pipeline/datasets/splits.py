"""The splits that we draw: changed priors by the rule of CEDO section 4.2, and folds."""

import math
from collections.abc import Collection
from fractions import Fraction

import numpy as np
import pandas as pd

from pipeline.config.common import CpSplit
from pipeline.datasets.table import DRAWN, PATIENT
from pipeline.errors import UserError
from pipeline.store.digests import digest


def training_rows(size: int, share: float, rounding: str) -> int:
    """Return how many of a cluster's rows go to train.

    The larger part is the one that is rounded.
    """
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


def _with_test_rows(table: pd.DataFrame, tested: pd.Series) -> pd.DataFrame:
    splits = tested.map({True: "test", False: "train"})
    return table.assign(split=splits.where(table["split"] != "validation", "validation"))


def patient_fold(table: pd.DataFrame, patients: Collection[str]) -> pd.DataFrame:
    """Make the rows of `patients` the test set. The validation rows stay as they are."""
    return _with_test_rows(table, table[PATIENT].isin(patients))


def fold_table(table: pd.DataFrame, fold: int, folds: int) -> pd.DataFrame:
    """Make one fold of the training and test images the test set, and the rest the training set.

    The validation rows stay as they are, since settings were chosen on them. Images are dealt in
    the order of their names' hashes, each to the fold with the fewest rows so far.
    """
    pooled = table["split"] != "validation"
    counts = table.loc[pooled, "image"].value_counts()
    if len(counts) < folds:
        raise UserError(f"its {len(counts)} images cannot fill {folds} folds")
    sizes, tested = [0] * folds, []
    for image in sorted(counts.index, key=digest):
        smallest = sizes.index(min(sizes))
        sizes[smallest] += counts[image]
        if smallest == fold:
            tested.append(image)
    return _with_test_rows(table, table["image"].isin(tested))


def without_test_rows(table: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
    """Return the table for a search's trials, in which validation rows are scored as `test`.

    They stay the validation split too, so that a trial picks its epoch as the final run will.
    Without that split, a fifth of the training rows' `groups` is held out, by their names' hashes.
    """
    table = table[table["split"] != "test"]
    if len(validation := table[table["split"] == "validation"]):
        return pd.concat([table, validation.assign(split="test")], ignore_index=True)
    names = sorted(set(groups[table.index]), key=digest)
    if len(names) < 2:
        raise UserError("a search needs a validation split, or two training images or patients")
    held_out = groups[table.index].isin(names[: math.ceil(len(names) / 5)])
    return _with_test_rows(table, held_out).reset_index(drop=True)
