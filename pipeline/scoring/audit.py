"""What a table gives away: leaks between its splits, and the scores of blind priors."""

from typing import Literal

import pandas as pd
from pydantic import Field

from pipeline.datasets.table import (
    BOX,
    DRAWN,
    PATIENT,
    PIXELS,
    YES_NO,
    fold,
    has_boxes,
    part,
    sizes,
    table_hash,
)
from pipeline.scoring.metrics import Predicted, score, unseen_answers
from pipeline.store.documents import Made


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


class Audit(Made):
    """Counts from one table. Questions are compared whatever their case and spacing.

    Attributes:
        rows: By split, as are `images` and `patients`.
        shared_images: Test images that are in train too.
        images_compared_by: With `pixels`, images that have the same pixels count as one.
        shared_patients: Test patients that are in train too, where patients are known.
        shared_questions: Test rows whose question is asked in train, of any image.
        shared_pairs: Test rows whose question is asked in train of the same image.
        unseen_answers: Test rows whose answer no training row has.
        validation_images: Validation images that are in each other split.
        blind: The test scores of each `prior` control.
        own_split: If the split is ours and not the dataset's: why, and what that hides.
        duplicates: The names that one image has, where it has several. None if none was opened.
    """

    format: int = 2
    hash: str
    rows: dict[str, int]
    images: dict[str, int]
    shared_images: int
    images_compared_by: Literal["name", "pixels"] = "name"
    patients: dict[str, int] | None = None
    shared_patients: int | None = None
    shared_questions: int
    shared_pairs: int
    unseen_answers: int
    validation_images: dict[str, int] = Field(default_factory=dict)
    blind: dict[str, dict[str, float]]
    own_split: str = ""
    duplicates: list[list[str]] | None = None


def _own_split(group: str | None) -> str:
    if group is None:
        return ""
    return (
        f"This split is our own, drawn at random by {group}, and not the dataset's. Each {group} "
        f"was kept in one split, so no leak of one can show in it."
    )


def audit(table: pd.DataFrame) -> Audit:
    """`table` must have training and test rows."""
    counts = _counts(table.assign(image=table[PIXELS]) if PIXELS in table else table)
    counts.hash = table_hash(table)
    if PIXELS in table:
        names = table.groupby(PIXELS)["image"].unique()
        counts.images_compared_by = "pixels"
        counts.duplicates = sorted(sorted(same) for same in names if len(same) > 1)
    if PATIENT in table:
        patients = {split: set(part(table, split)[PATIENT]) - {""} for split in sizes(table)}
        counts.patients = {split: len(names) for split, names in patients.items()}
        counts.shared_patients = len(patients["test"] & patients["train"])
    return counts


def _counts(table: pd.DataFrame) -> Audit:
    train, test = part(table, "train"), part(table, "test")
    images = {split: set(part(table, split)["image"]) for split in sizes(table)}
    asked, tested = (
        list(zip(x["image"], x["question"].map(fold), strict=True)) for x in (train, test)
    )
    pairs, questions = set(asked), {question for _, question in asked}
    yes_no = (test["question_type"] == YES_NO).any() and train["answer"].isin(["yes", "no"]).any()
    rules = ("commonest", "rarer") if yes_no else ("commonest",)
    return Audit(
        hash="",
        own_split=_own_split(table.attrs.get(DRAWN)),
        rows=sizes(table),
        images={split: len(names) for split, names in images.items()},
        shared_images=len(images["test"] & images["train"]),
        shared_questions=sum(question in questions for _, question in tested),
        shared_pairs=sum(pair in pairs for pair in tested),
        unseen_answers=unseen_answers(train, test),
        validation_images={
            split: len(images["validation"] & images[split])
            for split in ("train", "test")
            if "validation" in images
        },
        blind={rule: score(test, predict_prior(train, test, rule)) for rule in rules},
    )
