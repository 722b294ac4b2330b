"""A user's own table and images, as the table of samples that every reader gives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.config.user_datasets import TableFile, UserDataset
from pipeline.console import say
from pipeline.datasets.images import ImageFacts, Levels, common_levels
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
    answered,
    with_choices_spelled_out,
)
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.headers import CHOICE_COLUMNS
from pipeline.datasets.user.image_folder import plain_name
from pipeline.datasets.user.parts import read_parts
from pipeline.datasets.user.row_images import (
    find_images,
    images_of,
    inspect_images,
    require_one_image,
)
from pipeline.datasets.user.sheets import Rows, Wanted, other_columns
from pipeline.datasets.user.splitting import SPLIT_BY, STUDY, drawn_splits, stated_splits
from pipeline.datasets.user.typed_boxes import has_columns, true_boxes
from pipeline.datasets.user.unpacking import embedded_folder
from pipeline.errors import UserError

MAX_CHARACTERS = 2000
MOST_TYPES = 64
_LABELS = ("split", "answer_type", "question_type", "image_class", ID, PATIENT, STUDY)
_WANTED = Wanted(
    ("image", "question", "answer"), (*_LABELS, ALL_ANSWERS, CHOICES, *CHOICE_COLUMNS, *BOX)
)


class Depth(NamedTuple):
    """Whether some image is deep or DICOM, and the one scale of those that have no window."""

    deep: bool
    levels: Levels | None


def check_texts(
    rows: Rows, names: Sequence[str], findings: Findings, longest: int | None = MAX_CHARACTERS
) -> None:
    for number, row in rows.items():
        for name in names:
            if not row[name]:
                findings.add(number, f"the {name} is empty")
            elif longest and len(row[name]) > longest:
                findings.add(number, f"the {name} is over {longest:,} characters long")


def _read_with_groups(file: TableFile, wanted: Wanted) -> tuple[Rows, Findings]:
    """The column that `split_by` names is in each row under `SPLIT_BY`."""
    name = header_key(file.split_by or "image")
    if name == "image":
        return read_parts(file, wanted)
    if name in (PATIENT, STUDY):  # under any of its usual headers
        rows, findings = read_parts(file, replace(wanted, required=[*wanted.required, name]))
        return {number: row | {SPLIT_BY: row[name]} for number, row in rows.items()}, findings
    header = file.columns.get(str(file.split_by), file.split_by)
    file = file.model_copy(update={"columns": file.columns | {SPLIT_BY: header}})
    return read_parts(file, replace(wanted, optional=[*wanted.optional, SPLIT_BY]))


def _read_rows(file: TableFile, wanted: Wanted, longest: int | None) -> tuple[Rows, Findings]:
    """Those that have an answer."""
    all_rows, findings = _read_with_groups(file, wanted)
    rows = answered(all_rows, file, findings)
    check_texts(rows, wanted.required, findings, longest)
    if SPLIT_BY in next(iter(rows.values())):
        check_texts(rows, [SPLIT_BY], findings)
    if not _states_split(rows, file):
        return rows, findings
    splits = stated_splits(rows, file, findings)
    had_test_rows = "test" in stated_splits(all_rows, file, Findings(file.label))
    if had_test_rows and "test" not in splits and "validation" in splits:
        say(f"{file.label}: no test row has an answer, so the validation rows are the test set.")
        splits = ["test" if split == "validation" else split for split in splits]
    for row, split in zip(rows.values(), splits, strict=True):
        row["split"] = split
    return rows, findings


def _states_split(rows: Rows, file: TableFile) -> bool:
    return not file.split_by and any(row.get("split") for row in rows.values())


def _question_types(rows: Rows, file: TableFile) -> list[str]:
    """A type means nothing unless all rows have it from the same place."""
    cells = [row.get("question_type", "") for row in rows.values()]
    if any(cells) and not all(cells):
        say(f"{file.label}: some rows have no question type, so each row's is its first word.")
    return cells if all(cells) else [""] * len(cells)


def _samples(rows: Rows, images: list[str], file: TableFile) -> pd.DataFrame:
    columns = with_choices_spelled_out(answer_columns(rows, file))
    answers, answer_kinds = columns.pop("answer"), answer_types(rows, file)
    question_kinds, samples = _question_types(rows, file), []
    for place, row in enumerate(rows.values()):
        samples.append(
            sample(
                split=row.get("split", ""),
                image=images[place],
                question=row["question"],
                answer=answers[place],
                answer_type=answer_kinds[place],
                kind=question_kinds[place],
                image_class=fold(row.get("image_class", "")),
                number=row.get(ID),
            )
        )
    table = as_table(samples).assign(**columns)
    # In a script without spaces, each question's first word would be a type of its own.
    common = table["question_type"].value_counts().sort_index().nlargest(MOST_TYPES).index
    table.loc[~table["question_type"].isin(common), "question_type"] = "other"
    if any(patients := [fold(row.get(PATIENT, "")) for row in rows.values()]):
        table[PATIENT] = patients
    return table


def _split(
    rows: Rows, table: pd.DataFrame, file: TableFile, patient_ids: Sequence[str] = ()
) -> pd.DataFrame:
    """The table with its splits, and with the columns that are none of ours."""
    test_only = isinstance(file, UserDataset) and file.test_for
    if test_only and not (file.split_by or _states_split(rows, file)):
        table["split"] = "test"
    elif not _states_split(rows, file):
        table["split"], table.attrs[DRAWN] = drawn_splits(rows, table, file, patient_ids)
    for split in ("test",) if test_only else ("train", "test"):
        if split not in sizes(table):
            raise UserError(f"{file.label} has no {split} rows; it has {sizes(table)}.")
    others = other_columns(rows)
    if SPLIT_BY in next(iter(rows.values())):
        others[str(file.split_by)] = [row[SPLIT_BY] for row in rows.values()]
    return with_others(table, others)


def read_labels(file: TableFile) -> pd.DataFrame:
    """The samples without their boxes, from the table alone. Nothing trains on them."""
    rows, findings = _read_rows(file, _WANTED, longest=None)
    require_one_image(rows, findings)
    findings.refuse_any()
    spellings: dict[str, str] = {}  # the first one stands for all those of an image
    images = [spellings.setdefault(plain_name(x["image"]), x["image"]) for x in rows.values()]
    table = _split(rows, _samples(rows, images, file), file)
    table.attrs["needs_images"] = DRAWN in table.attrs or has_columns(file.label, rows, BOX)
    return table


def _brightness_classes(table: pd.DataFrame, brightness: list[float]) -> pd.Series:
    """The darker and the brighter half of the training images, as classes for pre-training."""
    train = table[["split", "image"]].assign(brightness=brightness).query("split == 'train'")
    ranked = train.drop_duplicates("image").sort_values(["brightness", "image"])["image"]
    darker = table["image"].isin(ranked[: len(ranked) // 2])
    return darker.map({True: "darker", False: "brighter"}).where(table["split"] == "train", "")


def _depth(facts: list[ImageFacts]) -> Depth:
    spans = [image.span for image in facts if image.span]
    return Depth(any(image.deep for image in facts), common_levels(spans) if spans else None)


def read_dataset(
    dataset: UserDataset, longest: int | None = MAX_CHARACTERS
) -> tuple[pd.DataFrame, Depth]:
    """Raises one error with every missing image and bad box, each by its row."""
    rows, findings = _read_rows(dataset, replace(_WANTED, images=embedded_folder(dataset)), longest)
    folder = images_of(dataset, rows)
    images = find_images(rows, folder, findings)
    known, boxes = inspect_images(rows, images, folder, findings), None
    if has_columns(dataset.label, rows, BOX):
        sides = np.array([known[x].size if x in known else (np.nan, np.nan) for x in images])
        boxes = true_boxes(rows, sides, findings).clip(0, 1)
    findings.refuse_any()
    table, facts = _samples(rows, images, dataset), [known[image] for image in images]
    table[PIXELS] = [image.pixels for image in facts]
    patient_ids = [image.patient for image in facts]
    if PATIENT not in table and len(set(patient_ids) - {""}) > 1:  # one alone is a placeholder
        table[PATIENT] = patient_ids
    if boxes is not None:
        table[BOX] = boxes
    table = _split(rows, table, dataset, patient_ids)
    if not table["image_class"].ne("").any():
        table["image_class"] = _brightness_classes(table, [image.brightness for image in facts])
    return table, _depth(facts)


def read(dataset: UserDataset) -> pd.DataFrame:
    """Texts may have any length: `plan` has checked those that are trained on."""
    return read_dataset(dataset, longest=None)[0]
