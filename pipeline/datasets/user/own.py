"""A user's table and images, as the table of samples that every reader returns.

The module's name is part of the stored revision key `reader/own`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.config.user_datasets import TableFile, UserDataset
from pipeline.console import say
from pipeline.datasets.images import Levels, common_levels
from pipeline.datasets.table import (
    BOX,
    CHOICES,
    DRAWN,
    ID,
    PATIENT,
    PIXELS,
    as_table,
    fold,
    header_key,
    sample,
    sizes,
    with_others,
)
from pipeline.datasets.user.answers import (
    ALL_ANSWERS,
    answer_columns,
    answer_types,
    drop_unanswered,
    with_choices_spelled_out,
    with_numbers_as_letters,
)
from pipeline.datasets.user.images import (
    embedded_folder,
    has_embedded_images,
    image_root,
    inspect_images,
    normalise_path,
    require_one_image,
)
from pipeline.datasets.user.rows import (
    CHOICE_COLUMNS,
    RowErrors,
    check_texts,
    column,
    extra_columns,
    has_column,
    has_columns,
    true_boxes,
)
from pipeline.datasets.user.splitting import (
    SPLIT_BY,
    STUDY,
    drawn_splits,
    stated_splits,
    with_groups,
)
from pipeline.datasets.user.tables import ColumnSpec, one_cell_box_notice, read_table
from pipeline.errors import UserError

MAX_CHARACTERS = 2000
MAX_QUESTION_TYPES = 64
_LABELS = ("split", "answer_type", "question_type", "image_class", ID, PATIENT, STUDY)
_COLUMNS = ColumnSpec(
    ("image", "question", "answer"), (*_LABELS, ALL_ANSWERS, CHOICES, *CHOICE_COLUMNS, *BOX)
)


class BitDepth(NamedTuple):
    """Whether some image is DICOM or over 8 bits, and the scale for those without a window."""

    deep: bool
    levels: Levels | None


def _read_with_groups(file: TableFile, spec: ColumnSpec) -> tuple[pd.DataFrame, RowErrors]:
    """Read the table, with the column that `split_by` names under `SPLIT_BY`."""
    name = header_key(file.split_by or "image")
    if name == "image":
        return read_table(file, spec)
    if name in (PATIENT, STUDY):  # under any of its aliases
        rows, errors = read_table(file, replace(spec, required=[*spec.required, name]))
        return rows.assign(**{SPLIT_BY: rows[name]}), errors
    header = file.columns.get(str(file.split_by), file.split_by)
    file = file.model_copy(update={"columns": file.columns | {SPLIT_BY: header}})
    return read_table(file, replace(spec, optional=[*spec.optional, SPLIT_BY]))


def _read_rows(
    file: TableFile, spec: ColumnSpec, max_length: int | None
) -> tuple[pd.DataFrame, RowErrors]:
    """Return the rows that have an answer, with our names for their splits."""
    all_rows, errors = _read_with_groups(file, spec)
    rows = drop_unanswered(all_rows, file, errors)
    check_texts(rows, spec.required, errors, max_length)
    if SPLIT_BY in rows:
        check_texts(rows, [SPLIT_BY], errors, MAX_CHARACTERS)
    if not _states_split(rows, file):
        return rows, errors
    splits = stated_splits(rows, file, errors)
    had_test_rows = "test" in stated_splits(all_rows, file, RowErrors(file.label))
    if had_test_rows and "test" not in splits and "validation" in splits:
        say(f"{file.label}: no test row has an answer, so the validation rows are the test set.")
        splits = ["test" if split == "validation" else split for split in splits]
    return rows.assign(split=splits), errors


def _states_split(rows: pd.DataFrame, file: TableFile) -> bool:
    return not file.split_by and has_column(rows, "split")


def _question_types(rows: pd.DataFrame, file: TableFile) -> list[str]:
    """Return the stated question types if every row has one, and otherwise empty ones."""
    cells = column(rows, "question_type")
    if any(cells) and not all(cells):
        say(f"{file.label}: some rows have no question type, so each row's is its first word.")
    return cells if all(cells) else [""] * len(cells)


def _samples(rows: pd.DataFrame, images: list[str], file: TableFile) -> pd.DataFrame:
    answers = with_choices_spelled_out(with_numbers_as_letters(answer_columns(rows, file), file))
    samples = map(
        sample,
        column(rows, "split"),
        images,
        column(rows, "question"),
        answers.pop("answer"),
        answer_types(rows, file),
        _question_types(rows, file),
        map(fold, column(rows, "image_class")),
        rows[ID] if ID in rows else [None] * len(rows),
    )
    table = as_table(samples).assign(**answers)
    # In a script without spaces, each question's first word would be a different type.
    common = table["question_type"].value_counts().sort_index().nlargest(MAX_QUESTION_TYPES).index
    table.loc[~table["question_type"].isin(common), "question_type"] = "other"
    if has_column(rows, PATIENT):
        table[PATIENT] = list(map(fold, column(rows, PATIENT)))
    return table


def _with_splits(
    rows: pd.DataFrame, table: pd.DataFrame, file: TableFile, patient_ids: Sequence[str] = ()
) -> pd.DataFrame:
    """Add the splits, if the table states none, and the user's extra columns."""
    test_only = isinstance(file, UserDataset) and file.test_for
    if test_only and not (file.split_by or _states_split(rows, file)):
        table["split"] = "test"
    elif not _states_split(rows, file):
        table["split"], table.attrs[DRAWN] = drawn_splits(rows, table, file, patient_ids)
    for split in ("test",) if test_only else ("train", "test"):
        if split not in sizes(table):
            raise UserError(f"{file.label} has no {split} rows; it has {sizes(table)}.")
    extra = extra_columns(rows)
    if SPLIT_BY in rows:
        extra[str(file.split_by)] = column(rows, SPLIT_BY)
    studies = {STUDY: column(rows, STUDY)} if has_column(rows, STUDY) else {}
    return with_groups(with_others(table, extra), file.split_by, studies)


def read_labels(file: TableFile) -> pd.DataFrame:
    """Return the samples without opening any image, and so without boxes. Not for training."""
    rows, errors = _read_rows(file, _COLUMNS, max_length=None)
    require_one_image(rows, errors)
    errors.raise_any()
    spellings: dict[str, str] = {}  # an image keeps the first spelling of its path
    images = [spellings.setdefault(normalise_path(x), x) for x in column(rows, "image")]
    table = _with_splits(rows, _samples(rows, images, file), file)
    table.attrs["needs_images"] = DRAWN in table.attrs or has_columns(rows, BOX, file.label)
    return table


def _brightness_classes(table: pd.DataFrame, brightness: list[float]) -> pd.Series:
    """Label the darker and the brighter half of the training images, for pre-training."""
    train = table[["split", "image"]].assign(brightness=brightness).query("split == 'train'")
    ranked = train.drop_duplicates("image").sort_values(["brightness", "image"])["image"]
    darker = table["image"].isin(ranked[: len(ranked) // 2])
    return darker.map({True: "darker", False: "brighter"}).where(table["split"] == "train", "")


def read_dataset(
    dataset: UserDataset, max_length: int | None = MAX_CHARACTERS
) -> tuple[pd.DataFrame, BitDepth]:
    """Read the table and check its images. One error lists every missing image and bad box."""
    rows, errors = _read_rows(
        dataset, replace(_COLUMNS, images=embedded_folder(dataset)), max_length
    )
    if not (dataset.images or has_embedded_images(rows, dataset)):
        raise UserError(
            f"{dataset.label} does not hold its images; name their folder or ZIP archive "
            f"{dataset.hint('images', 'FOLDER')}."
        )
    images, known = inspect_images(rows, image_root(dataset), errors)
    boxes = None
    if has_columns(rows, BOX, dataset.label):
        image_sizes = np.array([known[x].size if x in known else (np.nan, np.nan) for x in images])
        boxes = true_boxes(rows, image_sizes, errors).clip(0, 1)
    elif notice := one_cell_box_notice(rows, dataset):
        say(notice)
    errors.raise_any()
    table, facts = _samples(rows, images, dataset), [known[image] for image in images]
    table[PIXELS] = [image.pixels for image in facts]
    patient_ids = [image.patient for image in facts]
    if PATIENT not in table and len(set(patient_ids) - {""}) > 1:  # one alone is a placeholder
        table[PATIENT] = patient_ids
    if boxes is not None:
        table[BOX] = boxes
    table = _with_splits(rows, table, dataset, patient_ids)
    if not table["image_class"].ne("").any():
        table["image_class"] = _brightness_classes(table, [image.brightness for image in facts])
    spans = [
        x.span
        for x, split in zip(facts, table["split"], strict=True)
        if x.span and split == "train"
    ]
    spans = spans or [image.span for image in facts if image.span]
    levels = common_levels(spans) if spans else None
    return table, BitDepth(any(image.deep for image in facts), levels)


def read(dataset: UserDataset) -> pd.DataFrame:
    """Return the samples. Texts may have any length: `plan` checks those that are trained on."""
    return read_dataset(dataset, max_length=None)[0]
