"""`audit`: the leaks between a table's splits, and the scores of priors that see no image."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import pandas as pd
from pydantic import Field

from pipeline.config.user_datasets import UserDataset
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
from pipeline.errors import UserError
from pipeline.scoring.metrics import Predicted, score, unseen_answers
from pipeline.store.documents import Made

MAX_DUPLICATES_SHOWN = 20


def _commonest(train: pd.DataFrame, key: str) -> pd.Series:
    """Return the commonest answer for each value of `key`. The alphabetically first wins a tie."""
    counts = train.value_counts([key, "answer"]).reset_index()
    ranked = counts.sort_values(["count", "answer"], ascending=[False, True])
    return ranked.drop_duplicates(key).set_index(key)["answer"]


def predict_prior(train: pd.DataFrame, rows: pd.DataFrame, rule: str) -> Predicted:
    """Predict the commonest training answer to the same question, else to its type, else of all.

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
        own_split: A warning, if we drew the split, that it cannot show a leak.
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


def _drawn_split_note(group: str | None) -> str:
    if group is None:
        return ""
    return (
        f"This split is our own, drawn at random by {group}, and not the dataset's. Each {group} "
        f"was kept in one split, so no leak of one can show in it."
    )


def audit(table: pd.DataFrame) -> Audit:
    """Audit a table of samples, which must have training and test rows."""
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
        own_split=_drawn_split_note(table.attrs.get(DRAWN)),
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


def audit_dataset(file: UserDataset) -> Audit:
    """Audit a named dataset or a table, and compare its images' pixels if they are here."""
    from pipeline.datasets.images import pixel_digests
    from pipeline.scoring.questions import file_samples, named_samples

    if (table := named_samples(file)) is None:
        with TemporaryDirectory() as unpacked:  # the table keeps a digest of each image's pixels
            table = file_samples(file.model_copy(update={"unpacked": unpacked}))
    if "train" not in sizes(table):
        raise UserError(f"{file.label} is only a test set, so it has no split to audit.")
    if "images" in table.attrs and PIXELS not in table:
        table[PIXELS] = pixel_digests(Path(table.attrs["images"]), table["image"])
    return audit(table)


def audit_lines(audit: Audit) -> Iterator[str]:
    tests = audit.rows["test"]
    yield from filter(None, [audit.own_split])
    for split, rows in audit.rows.items():
        yield f"{split}: {rows:,} rows on {audit.images[split]:,} images"
    yield f"hash: {audit.hash}"
    if audit.images_compared_by == "name":
        yield "images are compared by name; to compare their pixels, add --images FOLDER"
    else:
        yield "images are compared by their pixels"
    yield f"test images that are in train: {audit.shared_images:,} of {audit.images['test']:,}"
    if audit.patients:
        patients = audit.patients["test"]
        yield f"test patients that are in train: {audit.shared_patients:,} of {patients:,}"
    for split, count in audit.validation_images.items():
        yield f"validation images that are in {split}: {count:,} of {audit.images['validation']:,}"
    yield f"test questions asked in train: {audit.shared_questions:,} of {tests:,}"
    yield f"test questions asked in train of the same image: {audit.shared_pairs:,} of {tests:,}"
    yield f"test rows whose answer is not in train: {audit.unseen_answers:,} of {tests:,}"
    if audit.duplicates is not None:
        yield f"images that have more than one name: {len(audit.duplicates):,}"
        yield from (f"  {' = '.join(same)}" for same in audit.duplicates[:MAX_DUPLICATES_SHOWN])
    names = {"commonest": "the commonest answer", "rarer": "the rarer of yes and no"}
    for rule, scores in audit.blind.items():
        yield f"blind, with {names[rule]}: " + ", ".join(f"{k} {x:.1f}" for k, x in scores.items())
