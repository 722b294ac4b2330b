"""A user's own table and images, as the table of samples that every reader gives."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ImageStat

from pipeline.config.own_datasets import OwnDataset, TableFile
from pipeline.console import say
from pipeline.datasets.images import open_image
from pipeline.datasets.table import BOX, CHOICES, DRAWN, ID, as_table, fold, sample, sizes
from pipeline.datasets.user.answers import CHOICE_COLUMNS, USUAL, answer_columns, answered
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.image_folder import ImageFolder, plain_name
from pipeline.datasets.user.parts import SPLITS, read_parts
from pipeline.datasets.user.sheets import Rows
from pipeline.datasets.user.typed_boxes import check_corners, has_columns, read_numbers
from pipeline.datasets.user.unpacking import embedded_folder, image_root
from pipeline.errors import UserError
from pipeline.files import digest

MAX_CHARACTERS = 2000
MOST_TYPES = 64
REQUIRED = ("image", "question", "answer")
GROUP = "split_by"
_YES_NO = re.compile(r"yes|no|y(es)?[\W_]*(or )?no?|binary")


def check_texts(rows: Rows, names: Sequence[str], findings: Findings) -> None:
    for number, row in rows.items():
        for name in names:
            if not row[name]:
                findings.add(number, f"the {name} is empty")
            elif len(row[name]) > MAX_CHARACTERS:
                findings.add(number, f"the {name} is over {MAX_CHARACTERS:,} characters long")


def answer_type(cell: str) -> str:
    """`Open-ended` is open, and `CLOSE` closed."""
    return next((kind for kind in ("open", "closed") if fold(cell).startswith(kind[:5])), "")


def answer_types(rows: Rows, file: TableFile) -> list[str]:
    """Once any row has a type, each is open or closed, so that none drops out of both accuracies.

    `yes/no` is closed, and other words are open. A row without one goes by its answer.
    """
    cells = [fold(row.get("answer_type", "")) for row in rows.values()]
    if not any(cells):
        return cells
    if other := sorted({cell or "(empty)" for cell in cells if not answer_type(cell)}):
        say(
            f"{file.label}: answer types beside open and closed count as closed if they are "
            f"yes/no, and otherwise as open: {', '.join(other[:10])}"
        )
    return [
        answer_type(cell)
        or ("closed" if _YES_NO.fullmatch(cell or fold(row["answer"])) else "open")
        for cell, row in zip(cells, rows.values(), strict=True)
    ]


def stated_splits(rows: Rows, file: TableFile, findings: Findings) -> list[str]:
    names = {word: split for split, words in SPLITS.items() for word in words}
    names |= {fold(word): split for split, words in file.splits for word in words}
    for number, row in rows.items():
        if fold(row["split"]) not in names:
            findings.add(
                number,
                f"the split '{row['split'][:40]}' is not train, validation or test; other words "
                "can be listed under `splits` in params.yaml, or with --split",
            )
    return [names.get(fold(row["split"]), "") for row in rows.values()]


def drawn_splits(groups: Sequence[str], file: TableFile) -> list[str]:
    """Whole groups go to one split. Their hashes rank them, so the rows' order does not matter."""
    ranked = sorted(set(groups), key=lambda group: digest([file.seed, group]))
    test = max(1, round(file.test_share * len(ranked)))
    validation = min(round(file.validation_share * len(ranked)), max(0, len(ranked) - test - 1))
    splits = ["test"] * test + ["validation"] * validation + ["train"] * len(ranked)
    chosen = dict(zip(ranked, splits, strict=False))
    return [chosen[group] for group in groups]


def row_splits(
    rows: Rows, images: list[str], file: TableFile, findings: Findings
) -> tuple[list[str], str]:
    """Each row's split and, if we drew it, what was kept together."""
    if file.split_by:
        return drawn_splits([fold(row[GROUP]) for row in rows.values()], file), file.split_by
    if any(row.get("split") for row in rows.values()):
        return stated_splits(rows, file, findings), ""
    if isinstance(file, OwnDataset) and file.test_for:
        return ["test"] * len(rows), ""
    return drawn_splits([plain_name(image) for image in images], file), "image"


def _samples(rows: Rows, images: list[str], file: TableFile, findings: Findings) -> pd.DataFrame:
    """Ends with the report of all that `findings` holds."""
    check_texts(rows, [*REQUIRED, *[GROUP] * bool(file.split_by)], findings)
    splits, drawn = row_splits(rows, images, file, findings)
    findings.refuse_any()
    columns = answer_columns(rows, file)
    table = as_table(
        sample(
            split,
            image,
            row["question"],
            answer,
            kind,
            row.get("question_type", ""),
            fold(row.get("image_class", "")),
            row.get(ID),
        )
        for split, image, answer, kind, row in zip(
            splits,
            images,
            columns.pop("answer"),
            answer_types(rows, file),
            rows.values(),
            strict=True,
        )
    ).assign(**columns)
    if drawn:
        table.attrs[DRAWN] = drawn
    # In a script without spaces, each question's first word would be a type of its own.
    common = table["question_type"].value_counts().sort_index().nlargest(MOST_TYPES).index
    table.loc[~table["question_type"].isin(common), "question_type"] = "other"
    test_only = isinstance(file, OwnDataset) and file.test_for
    for split in ("test",) if test_only else ("train", "test"):
        if split not in sizes(table):
            raise UserError(f"{file.label} has no {split} rows; it has {sizes(table)}.")
    return table


def read_labelled(
    file: TableFile, *optional: str, images: Path | None = None
) -> tuple[Rows, Findings]:
    """The rows that have an answer. `images` is where to write those that the table holds."""
    if file.split_by:
        group = file.columns.get(file.split_by, file.split_by)
        file = file.model_copy(update={"columns": file.columns | {GROUP: group}})
        optional += (GROUP,)
    optional += ("split", "answer_type", "question_type", ID, CHOICES, *CHOICE_COLUMNS)
    rows, findings = read_parts(file, REQUIRED, optional, USUAL, images)
    return answered(rows, findings), findings


def read_labels(file: TableFile) -> pd.DataFrame:
    """The samples without their boxes, from the table alone."""
    rows, findings = read_labelled(file)
    return _samples(rows, [plain_name(row["image"]) for row in rows.values()], file, findings)


def images_of(dataset: OwnDataset, rows: Rows) -> Path:
    """The folder of a table that has been read, so that the images which it holds are there."""
    folder = image_root(dataset)
    if not dataset.images and not (folder / next(iter(rows.values()))["image"]).is_file():
        raise UserError(
            f"{dataset.label} does not hold its images; name their folder or ZIP as `images`."
        )
    return folder


def find_images(rows: Rows, folder: Path, findings: Findings) -> list[str]:
    """Each row's path inside `folder`; empty where that is noted in `findings`."""
    files, found = ImageFolder(folder), []
    for number, row in rows.items():
        try:
            found.append(row["image"] and files.find(row["image"]))
        except UserError as error:
            findings.add(number, str(error))
            found.append("")
    return found


def inspect_images(rows: Rows, images: list[str], folder: Path, findings: Findings) -> np.ndarray:
    """(rows, 3) width, height and brightness. Decoding each image finds a damaged one now."""
    found: dict[str, tuple[float, ...]] = {}
    problems = {}
    for image in filter(None, dict.fromkeys(images)):
        try:
            picture = open_image(folder / image)
            found[image] = (*picture.size, ImageStat.Stat(picture.convert("L")).mean[0])
        except UserError as error:
            problems[image] = str(error)
    for number, image in zip(rows, images, strict=True):
        if image in problems:
            findings.add(number, problems[image])
    return np.array([found.get(image, (np.nan,) * 3) for image in images])


def check_boxes(rows: Rows, boxes: np.ndarray, sides: np.ndarray, findings: Findings) -> None:
    """True boxes, in pixels of images with these widths and heights."""
    limits = np.tile(sides, 2)
    check_corners(rows, boxes, findings)
    if (boxes <= 1).all() and not (sides <= 1).all():
        findings.add(next(iter(rows)), "every box lies within 0..1, but boxes must be in pixels")
    for number, box, limit in zip(rows, boxes, limits, strict=True):
        if (box < -1).any() or (box > limit + 1).any():  # a pixel's slack, for 1-based corners
            findings.add(
                number, "the box leaves its image of {:.0f} × {:.0f} pixels".format(*limit)
            )


def _scaled_boxes(rows: Rows, sides: np.ndarray, findings: Findings) -> np.ndarray:
    check_boxes(rows, boxes := read_numbers(rows, BOX, findings), sides, findings)
    return (boxes / np.tile(sides, 2)).clip(0, 1)


def _brightness_classes(table: pd.DataFrame, brightness: np.ndarray) -> pd.Series:
    """The darker and the brighter half of the training images, since MEVF's MAML needs classes."""
    train = table.assign(brightness=brightness).query("split == 'train'").drop_duplicates("image")
    ranked = train.sort_values(["brightness", "image"])["image"]
    darker = table["image"].isin(ranked[: len(ranked) // 2])
    return darker.map({True: "darker", False: "brighter"}).where(table["split"] == "train", "")


def read(dataset: OwnDataset) -> pd.DataFrame:
    """Raises one error with every missing image and bad box, each by its row."""
    rows, findings = read_labelled(dataset, "image_class", *BOX, images=embedded_folder(dataset))
    folder = images_of(dataset, rows)
    images = find_images(rows, folder, findings)
    facts = inspect_images(rows, images, folder, findings)
    boxes = (
        _scaled_boxes(rows, facts[:, :2], findings)
        if has_columns(dataset.label, rows, BOX)
        else None
    )
    table = _samples(rows, images, dataset, findings)
    if not table["image_class"].ne("").any():
        table["image_class"] = _brightness_classes(table, facts[:, 2])
    if boxes is not None:
        table[BOX] = boxes
    return table
