"""VQA-CE (Dancette et al. 2021): VQA v2's train split, and its validation split as the test set."""

from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.datasets.table import as_table, read_json, sample
from pipeline.datasets.votes import SUBSET, VOTERS, VOTES, normalise, trim
from pipeline.errors import UserError

PARTS = {"train": "train2014", "test": "val2014"}
QUESTIONS = "v2_OpenEnded_mscoco_{}_questions.json"
ANNOTATIONS = "v2_mscoco_{}_annotations.json"
LISTS = {"counterexample": "counterexamples.json", "hard": "hard.json"}


def _vote(entry: dict[str, Any]) -> Any:
    """Keep only the text of each of the 4.4 million votes, which saves gigabytes while parsing."""
    return trim(entry["answer"]) if "answer_id" in entry else entry


def read_part(folder: Path, split: str) -> pd.DataFrame:
    """Read one split, with each question's id in the column `id`."""
    questions, annotations = (folder / x.format(PARTS[split]) for x in (QUESTIONS, ANNOTATIONS))

    def row(entry: dict[str, Any]) -> dict[str, Any]:
        number = entry["question_id"]
        if len(entry["answers"]) != VOTERS:
            raise UserError(f"{annotations}: question {number} does not have {VOTERS} answers")
        if number not in texts:
            raise UserError(f"{questions} lacks question {number}")
        return sample(
            split,
            str(entry["image_id"]),
            texts[number],
            normalise(entry["multiple_choice_answer"]),
            "closed" if entry["answer_type"] == "yes/no" else "open",
            entry["question_type"],
        ) | {VOTES: "\t".join(entry["answers"]), "id": number}

    try:
        texts = {
            entry["question_id"]: entry["question"] for entry in read_json(questions)["questions"]
        }
        return as_table(map(row, read_json(annotations, _vote)["annotations"]))
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{questions} or {annotations.name} is not in VQA v2's format ({error!r})"
        ) from None


def read(folder: Path) -> pd.DataFrame:
    train, test = (read_part(folder, split) for split in PARTS)
    train[SUBSET], test[SUBSET] = "", "easy"
    for subset, name in LISTS.items():
        listed = read_json(folder / name)
        if not isinstance(listed, list) or not pd.Series(listed).isin(test["id"]).all():
            raise UserError(f"{folder / name} should list ids of VQA v2's validation questions")
        test.loc[test["id"].isin(listed), SUBSET] = subset
    return pd.concat([train, test], ignore_index=True).astype({"id": str})
