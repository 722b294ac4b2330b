"""The field's own file layouts, each as rows with the usual columns."""

import difflib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.config.user_datasets import TableFile
from pipeline.datasets.user.file_formats import read_text
from pipeline.errors import UserError

Found = Iterator[dict[str, Any] | None]
_VQA_MED = {
    2: ("image", "answer"),
    3: ("image", "question", "answer"),
    4: ("image", "question_type", "question", "answer"),
}


def _vqa_med_row(cells: list[str], is_reference: bool) -> dict[str, Any]:
    if is_reference:
        return {"image": cells[0], "answer": cells[1:]}
    row: dict[str, Any] = dict(zip(_VQA_MED[len(cells)], cells, strict=True))
    return row | {"answer": row["answer"].split("#")}


def read_vqa_med(path: Path, file: TableFile) -> Found:
    """ImageCLEF's VQA-Med: no header, and `|` between cells.

    A question's accepted answers have `#` between them. From 2020 on, the test set's file has no
    questions, and a cell for each accepted answer.
    """
    lines = [line.split("|") if line.strip() else [] for line in read_text(path, file).splitlines()]
    widths = {len(cells) for cells in lines if cells}
    is_reference = widths != {2} and not any("?" in cell for cells in lines for cell in cells)
    is_reference = is_reference and (len(widths) > 1 or not widths <= _VQA_MED.keys())
    width = next((len(cells) for cells in lines if cells), 0)
    for number, cells in enumerate(lines, 1):
        fits = len(cells) > 1 if is_reference else len(cells) == width and width in _VQA_MED
        if cells and not fits:
            count = width if width in _VQA_MED else "2 to 4"
            raise UserError(f"{path}, row {number}: it should have {count} cells, split by |.")
        yield _vqa_med_row(cells, is_reference) if cells else None


def _listed(path: Path, key: str) -> list[dict[str, Any]]:
    found = json.loads(path.read_bytes())
    if not (isinstance(found, dict) and isinstance(found.get(key), list)):
        raise UserError(f"{path} has no list of '{key}', as the VQA challenge's files have.")
    return found[key]


def is_annotations(path: Path) -> bool:
    return "annotation" in path.name.lower()


def _partner(path: Path) -> Path | None:
    """The file beside it of the other kind, whose name is most like its own."""
    others = [
        x.name
        for x in path.parent.glob("*.json")
        if re.search("(?i)annotation|question", x.name)
        and is_annotations(x) != is_annotations(path)
    ]
    nearest = difflib.get_close_matches(path.name, others, n=1, cutoff=0)
    return path.with_name(nearest[0]) if nearest else None


def read_vqa(path: Path, _: TableFile) -> Found:
    """The VQA challenge's questions and annotations, from either of the two files."""
    if (partner := _partner(path)) is None:
        raise UserError(
            f"{path} needs its pair beside it: one name has 'questions', the other 'annotations'."
        )
    questions, annotations = (partner, path) if is_annotations(path) else (path, partner)
    answers = {x["question_id"]: x for x in _listed(annotations, "annotations")}
    for entry in _listed(questions, "questions"):
        if (found := answers.get(entry["question_id"])) is None:
            raise UserError(
                f"{annotations} lacks question {entry['question_id']} of {questions.name}."
            )
        yield {
            "id": entry["question_id"],
            "image": entry["image_id"],
            "question": entry["question"],
            "answer": found["answers"],
            **{key: found.get(key) for key in ("answer_type", "question_type")},
        }


def likely_reader(path: Path, headers: list[str]) -> str | None:
    """For a file that lacks the usual columns, from those that it has."""
    if {"question_id", "image_id"} <= {*headers} and not {"question", "answers"} <= {*headers}:
        return "vqa" if _partner(path) else None
    if path.suffix.lower() == ".txt" and path.is_file():
        return "vqa-med" if b"|" in path.read_bytes().lstrip().partition(b"\n")[0] else None
    return None
