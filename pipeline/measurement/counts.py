"""Counting a run's labels and held-out predictions."""

import numpy as np
import pandas as pd

from pipeline.datasets.table import part
from pipeline.measurement.details import Counts, Details
from pipeline.runs.record import Record

RARITY = {"1 to 5": (1, 5), "6 to 20": (6, 20), "over 20": (21, np.inf)}
CONFUSIONS = 10


def _counts(rows: pd.DataFrame) -> Counts:
    return {
        str(kind): group["answer"].value_counts().to_dict()
        for kind, group in rows.groupby("question_type")
    }


def _dlr(train: pd.DataFrame) -> list[tuple[float, int]]:
    import torch

    from pipeline.methods.cedo.dlr import dlr_weights

    counts = pd.crosstab(train["question_type"], train["answer"]).to_numpy()
    weights = dlr_weights(torch.tensor(counts, dtype=torch.float64)).numpy().round(6)
    rows = pd.Series(counts.flatten()).groupby(weights.flatten()).sum()
    return list(rows[rows > 0].items())


def count_details(record: Record, table: pd.DataFrame) -> Details:
    """`by_rarity` leaves out yes and no, which would fill a whole group by themselves."""
    train, test = part(table, "train"), part(table, "test")
    result = record.held_out_result(record.dataset)
    seen = test["answer"].map(train["answer"].value_counts())
    counted = seen.where(~test["answer"].isin(["yes", "no"]))
    groups = {name: counted.between(*limits).to_numpy() for name, limits in RARITY.items()}
    marked = test.assign(said=result.predicted().answers, right=result.is_correct())
    types = marked.groupby("question_type")["right"].agg(["sum", "size"])
    mistakes = marked[~marked["right"]].groupby(["answer", "said"]).size().nlargest(CONFUSIONS)
    return Details(
        labels={"train": _counts(train), "test": _counts(test)},
        predicted=_counts(test.assign(answer=marked["said"])),
        by_rarity={
            name: (int(result.is_correct()[rows].sum()), int(rows.sum()))
            for name, rows in groups.items()
        },
        dlr=_dlr(train) if record.settings["dlr"]["enabled"] else [],
        by_type={kind: (right, total) for kind, right, total in types.itertuples()},
        confusions=[(truth, said, count) for (truth, said), count in mistakes.items()],
    )
