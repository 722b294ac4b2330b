"""Controls that answer from the training labels alone, with no image and no training."""

import pandas as pd

from pipeline.datasets.table import BOX, YES_NO, fold, has_boxes
from pipeline.evaluation.metrics import Predicted


def _commonest(train: pd.DataFrame, key: str) -> pd.Series:
    """The commonest answer for each value of `key`; the alphabetically first wins a tie."""
    counts = train.value_counts([key, "answer"]).reset_index()
    ranked = counts.sort_values(["count", "answer"], ascending=[False, True])
    return ranked.drop_duplicates(key).set_index(key)["answer"]


def predict_prior(train: pd.DataFrame, rows: pd.DataFrame, rule: str) -> Predicted:
    """The commonest training answer to the same question, else to its type, else of all.

    The `rarer` rule instead gives every yes/no question whichever of the two is rarer in training,
    which is what a CP split rewards. A box is the median of the question's, else of all.
    """
    train, rows = (table.assign(question=table["question"].map(fold)) for table in (train, rows))
    answers = rows["question"].map(_commonest(train, "question")).astype(object)
    answers = answers.fillna(rows["question_type"].map(_commonest(train, "question_type")))
    answers = answers.fillna(train["answer"].mode()[0])
    if rule == "rarer":
        given = train.loc[train["question_type"] == YES_NO, "answer"]
        rarer = min(("no", "yes"), key=lambda answer: (given == answer).sum())
        answers = answers.mask(rows["question_type"] == YES_NO, rarer)
    boxes = None
    if has_boxes(train):
        medians = train.groupby("question")[BOX].median()
        boxes = medians.reindex(rows["question"]).fillna(train[BOX].median()).to_numpy()
    return Predicted(answers.to_numpy(dtype=object), boxes)
