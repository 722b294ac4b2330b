"""VQA-RAD's training rows alone, with a quarter of their question groups held out as `test`.

VQA-RAD has no validation split, so this is where to choose settings for it. A group is a question
with its paraphrases and framed versions. Those of real test questions stay in train, unscored.
"""

from pathlib import Path

import pandas as pd

from pipeline.datasets.readers.vqa_rad import IMAGES, LABELS
from pipeline.datasets.table import as_table, image_class, read_rows, sample
from pipeline.store.digests import digest

_KEYS = ("phrase_type", "qid", "image_name", "question", "question_frame", "answer")


def read(folder: Path, keep_framed: bool = False) -> pd.DataFrame:
    samples = []
    for row in read_rows(folder / LABELS, (*_KEYS, "answer_type")):
        framed = [("train", row["question_frame"])] * (row["question_frame"] != "NULL")
        if row["phrase_type"].startswith("test_"):
            questions = framed
        elif int(digest(row.get("qid_linked_id", row["qid"])), 16) % 4:
            questions = [("train", row["question"]), *framed]
        else:
            questions = [("test", row["question"]), *framed * keep_framed]
        image = f"{IMAGES}/{row['image_name']}"
        samples += [
            sample(split, image, text, row["answer"], row["answer_type"], "", image_class(row))
            for split, text in questions
        ]
    return as_table(samples)


def read_framed(folder: Path) -> pd.DataFrame:
    """The held-out questions' framed versions stay in train, as they do in the usual split."""
    return read(folder, keep_framed=True)
