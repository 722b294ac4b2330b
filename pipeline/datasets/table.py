"""The table of samples that every reader gives.

| Column | Meaning |
|---|---|
| split | `train`, `validation` or `test` |
| image | Path inside the folder of the dataset's image source |
| question | With single spaces |
| answer | With case and spacing folded |
| answer_typed | As in the source file |
| answer_type | `open`, `closed`, or empty where the dataset has no such label |
| question_type | `yes/no`, or the question word |
| image_class | The body part and, in SLAKE, the modality; empty where the files give none |
| patient | Who the image shows, where that is known; in M2CAI-VQLA, the video |
| cluster_id | Where more than `patient` ties images together, such as a study: its group |
| pixels | A digest of the image's pixels, where they have been read |
| id | The dataset's id for the question, where it has one |
| accepted | Where there are several right answers: all of them, folded and joined by tabs |
| choices | Of a multiple-choice question, in order and joined by tabs |
| votes, subset | As in VQA-CE; see `votes` |
| x1, y1, x2, y2 | The box, scaled to 0..1; only in datasets that have boxes |

A user's table also keeps its other columns, under their original headers.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import UserError
from pipeline.store.digests import digest

BOX = ["x1", "y1", "x2", "y2"]
YES_NO = "yes/no"
ID, ACCEPTED, CHOICES, PATIENT, PIXELS = "id", "accepted", "choices", "patient", "pixels"
GROUP = "cluster_id"
"""Also a key of the table's `attrs`, which has the name of the column that gave the groups."""
COMMON = (
    "split",
    "image",
    "question",
    "answer",
    "answer_typed",
    "answer_type",
    "question_type",
    "image_class",
)
TRAINED_ON = (*COMMON, ACCEPTED, "votes", *BOX)
_RESERVED = (*TRAINED_ON, ID, CHOICES, PATIENT, PIXELS, "subset", "prediction", "probability")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
DRAWN = "drawn"
"""In a table's `attrs` if its split is not the dataset's: what was kept together in drawing it."""
_AUXILIARIES = "is|are|was|were|do|does|did|can|could|has|have|will|would|should"


def fold(text: object) -> str:
    """Return the text without differences of letter case or spacing."""
    return " ".join(str(text).casefold().split())


def header_key(header: str) -> str:
    """Return the header without differences of letter case, spacing or punctuation."""
    return re.sub(r"[\W_]+", "", header.casefold())


def question_type(question: str) -> str:
    """Return the type that a question's first word gives, as in the CEDO authors' SLAKE files."""
    word = next(iter(re.findall(r"\w+", question.casefold())), "")
    if re.fullmatch(_AUXILIARIES, word):
        return YES_NO
    return "what" if word == "in" else word


def sample(
    split: str,
    image: str,
    question: str,
    answer: object,
    answer_type: str = "",
    kind: str = "",
    image_class: str = "",
    number: object = None,
) -> dict[str, Any]:
    """Return one row. `kind` is the question type and `number` its id, if the file states them."""
    return {
        "split": split,
        "image": image,
        "question": " ".join(question.split()),
        "answer": fold(answer),
        "answer_typed": str(answer),
        "answer_type": fold(answer_type),
        "question_type": fold(kind).replace("yes_no", YES_NO) or question_type(question),
        "image_class": image_class,
    } | ({} if number is None else {ID: str(number)})


def image_class(row: dict[str, Any]) -> str:
    """Return the body part and modality of a row in SLAKE's or VQA-RAD's files."""
    return fold(" ".join(row.get(key) or "" for key in ("image_organ", "location", "modality")))


def as_table(samples: Iterable[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(list(samples))
    if table.empty:
        raise UserError("the files hold no questions")
    return table


def with_others(table: pd.DataFrame, columns: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Add a user's further columns, except any with a reserved name."""
    for header, cells in columns.items():
        if header not in _RESERVED and header not in table:
            table[header] = cells
    return table


def answer_column(as_typed: bool) -> str:
    return "answer_typed" if as_typed else "answer"


def has_boxes(table: pd.DataFrame) -> bool:
    return BOX[0] in table.columns


def part(table: pd.DataFrame, split: str) -> pd.DataFrame:
    return table[table["split"] == split].reset_index(drop=True)


def sizes(table: pd.DataFrame) -> dict[str, int]:
    counts = table["split"].value_counts()
    return {name: int(counts[name]) for name in ("train", "validation", "test") if name in counts}


def table_hash(table: pd.DataFrame) -> str:
    """Hash the rows and their order, since other papers give other splits the same names."""
    columns = ["split", "image", "question", "answer", *(BOX if has_boxes(table) else [])]
    return digest(table[columns].round(4).to_numpy().tolist())


def read_json(path: Path, hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        return json.loads(path.read_bytes(), object_hook=hook)
    except FileNotFoundError:
        raise UserError(f"{path} is missing") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None


def read_rows(path: Path, keys: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Read a JSON list of objects, each of which must have `keys`."""
    rows = read_json(path)
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise UserError(f"{path} should hold a list of objects")
    for number, row in enumerate(rows, 1):
        if missing := [key for key in keys if row.get(key) is None]:
            raise UserError(f"{path}, entry {number}: no '{missing[0]}'")
    return rows


def validation_as_test(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the test rows and put the validation rows in their place, for choosing settings."""
    table = table[table["split"] != "test"]
    return table.replace({"split": {"validation": "test"}}).reset_index(drop=True)
