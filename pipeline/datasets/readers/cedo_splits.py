"""The splits that the CEDO authors released, which their paper's tables use."""

from pathlib import Path

import pandas as pd

from pipeline.datasets.readers import slake, vqa_rad
from pipeline.datasets.table import as_table, image_class, part, read_rows, sample

_KEYS = ("question", "answer", "answer_type", "question_type")


def _read(folder: Path, image_key: str, image_folder: str) -> pd.DataFrame:
    return as_table(
        sample(
            split,
            f"{image_folder}/{row[image_key]}",
            row["question"],
            row["answer"],
            row["answer_type"],
            row["question_type"],
            image_class(row),
            row.get("question_id", row.get("qid", "")),
        )
        for split in ("train", "test")
        for row in read_rows(folder / f"{split}.json", (image_key, *_KEYS))
    )


def read_slake_cp(slake_folder: Path, splits: Path) -> pd.DataFrame:
    """Read SLAKE-CP, and add SLAKE's validation rows, which that split leaves untouched."""
    validation = part(slake.read(slake_folder), "validation")
    return pd.concat(
        [_read(splits / "slake-cp", "img_name", "imgs"), validation], ignore_index=True
    )


def read_vqa_rad(_images: Path, splits: Path) -> pd.DataFrame:
    return _read(splits / "vqa-rad", "image_name", vqa_rad.IMAGES)


def read_vqa_rad_cp(_images: Path, splits: Path) -> pd.DataFrame:
    return _read(splits / "vqa-rad-cp", "image_name", vqa_rad.IMAGES)
