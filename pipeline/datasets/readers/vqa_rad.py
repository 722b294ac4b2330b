"""VQA-RAD (Lau et al. 2018) from its original file."""

from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.datasets.table import as_table, fold, image_class, read_rows, sample
from pipeline.store.digests import digest

LABELS = "VQA_RAD Dataset Public.json"
IMAGES = "VQA_RAD Image Folder"
_KEYS = ("phrase_type", "image_name", "question", "question_frame", "answer", "answer_type")


def _sample(row: dict[str, Any], split: str, question: str, qid: object = None) -> dict[str, Any]:
    image = f"{IMAGES}/{row['image_name']}"
    answer, answer_type = row["answer"], row["answer_type"]
    return sample(split, image, question, answer, answer_type, "", image_class(row), qid)


def read(folder: Path) -> pd.DataFrame:
    """Read the usual 3,064 / 451 split.

    Every framed question goes to train, even one that rewrites a test question.
    """
    samples = []
    for row in read_rows(folder / LABELS, _KEYS):
        split = "test" if row["phrase_type"].startswith("test_") else "train"
        samples.append(_sample(row, split, row["question"], row.get("qid")))
        if row["question_frame"] != "NULL":
            samples.append(_sample(row, "train", row["question_frame"], row.get("qid")))
    return as_table(samples)


def read_dev(folder: Path, keep_framed: bool = False) -> pd.DataFrame:
    """Read the training rows alone, with a quarter of their question groups held out as `test`.

    VQA-RAD has no validation split, so this is where to choose settings for it. A group is a
    question with its paraphrases and framed versions. Those of real test questions stay in train.
    """
    samples = []
    for row in read_rows(folder / LABELS, (*_KEYS, "qid")):
        held_out = False
        if not row["phrase_type"].startswith("test_"):
            group = row.get("qid_linked_id", row["qid"])
            held_out = int(digest(group), 16) % 4 == 0
            samples.append(_sample(row, "test" if held_out else "train", row["question"]))
        if row["question_frame"] != "NULL" and (keep_framed or not held_out):
            samples.append(_sample(row, "train", row["question_frame"]))
    return as_table(samples)


def read_dev_framed(folder: Path) -> pd.DataFrame:
    """Read as `read_dev` does, but keep the held-out questions' framed versions in train."""
    return read_dev(folder, keep_framed=True)


def question_groups(table: pd.DataFrame, folder: Path) -> pd.Series:
    """Name each row's group: a question with its paraphrases and framed versions."""
    groups: dict[str, set[str]] = {}
    for row in read_rows(folder / LABELS, (*_KEYS, "qid")):
        texts = {row["question"], row["question_frame"]} - {"NULL"}
        keys = {f"{IMAGES}/{row['image_name']} {fold(text)}" for text in texts}
        keys.add(f"link {row.get('qid_linked_id', row['qid'])}")
        group = keys.union(*(groups.get(key, ()) for key in keys))  # two links may share a text
        groups |= dict.fromkeys(group, group)
    asked = table["image"] + " " + table["question"].map(fold)
    return asked.map(lambda key: min(groups.get(key, [key])))
