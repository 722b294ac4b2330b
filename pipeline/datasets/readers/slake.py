"""SLAKE (Liu et al. 2021): its English questions."""

from pathlib import Path

import pandas as pd

from pipeline.datasets.table import as_table, fold, for_choosing, image_class, read_rows, sample

_KEYS = ("qid", "q_lang", "img_name", "question", "answer", "answer_type")
# The one empty answer. The CEDO authors' files give it as "No", and their split sizes count it.
_CORRECTIONS = {1622: "No"}


def split_file(folder: Path, split: str) -> Path:
    """The original archive calls the validation file validate.json."""
    path = folder / f"{split}.json"
    original = folder / "validate.json"
    return original if split == "validation" and original.exists() and not path.exists() else path


def read(folder: Path) -> pd.DataFrame:
    return as_table(
        sample(
            split,
            f"imgs/{row['img_name']}",
            row["question"],
            _CORRECTIONS.get(row["qid"], "") if row["answer"] == "" else row["answer"],
            row["answer_type"],
            image_class=image_class(row),
            number=row["qid"],
        )
        for split in ("train", "validation", "test")
        for row in read_rows(split_file(folder, split), _KEYS)
        if fold(row["q_lang"]) == "en"
    )


def read_dev(folder: Path) -> pd.DataFrame:
    return for_choosing(read(folder))
