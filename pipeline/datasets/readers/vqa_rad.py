"""VQA-RAD (Lau et al. 2018) from its original file, in the usual 3,064 / 451 split."""

from pathlib import Path

import pandas as pd

from pipeline.datasets.table import as_table, image_class, read_rows, sample

LABELS = "VQA_RAD Dataset Public.json"
IMAGES = "VQA_RAD Image Folder"
_KEYS = ("phrase_type", "image_name", "question", "question_frame", "answer", "answer_type")


def read(folder: Path) -> pd.DataFrame:
    """Every framed question goes to train, even one that rewrites a test question."""
    samples = []
    for row in read_rows(folder / LABELS, _KEYS):
        questions = [
            ("test" if row["phrase_type"].startswith("test_") else "train", row["question"])
        ]
        if row["question_frame"] != "NULL":
            questions.append(("train", row["question_frame"]))
        image = f"{IMAGES}/{row['image_name']}"
        samples += [
            sample(
                split,
                image,
                text,
                row["answer"],
                row["answer_type"],
                "",
                image_class(row),
                row.get("qid"),
            )
            for split, text in questions
        ]
    return as_table(samples)
