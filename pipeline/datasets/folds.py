"""Cross-validation by image."""

import pandas as pd

from pipeline.errors import UserError
from pipeline.files import digest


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
        tested += [image] * (smallest == fold)
    splits = table["image"].isin(tested).map({True: "test", False: "train"})
    return table.assign(split=splits.where(pooled, "validation"))
