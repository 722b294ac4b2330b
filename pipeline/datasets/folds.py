"""Cross-validation, by image or by patient."""

from collections.abc import Collection

import pandas as pd

from pipeline.datasets.table import PATIENT
from pipeline.errors import UserError
from pipeline.store.digests import digest


def _with_test_rows(table: pd.DataFrame, tested: pd.Series) -> pd.DataFrame:
    splits = tested.map({True: "test", False: "train"})
    return table.assign(split=splits.where(table["split"] != "validation", "validation"))


def patient_fold(table: pd.DataFrame, patients: Collection[str]) -> pd.DataFrame:
    """The table with the rows of `patients` as `test`. The validation rows stay as they are."""
    return _with_test_rows(table, table[PATIENT].isin(patients))


def fold_table(table: pd.DataFrame, fold: int, folds: int) -> pd.DataFrame:
    """The table with one fold of its training and test images as `test`, and the rest as `train`.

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
