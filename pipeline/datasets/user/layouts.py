"""The field's own file layouts, each as rows with the usual columns."""

import difflib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.errors import UserError

Found = Iterator[dict[str, Any] | None]
_VQA_MED = {
    2: ("image", "prediction"),
    3: ("image", "question", "answer"),
    4: ("image", "question_type", "question", "answer"),
}


def conversation_rows(entry: Any) -> Iterator[Any]:
    """A row for each exchange of one of LLaVA's conversations. Any other entry stays as it is."""
    keys = ("conversations", "conversatons")  # LLaVA-Med's own files have the second
    turns = (
        next((entry[key] for key in keys if key in entry), None)
        if isinstance(entry, dict)
        else None
    )
    if not (isinstance(turns, list) and turns and all(isinstance(x, dict) for x in turns)):
        yield entry
        return
    asked = [place for place, turn in enumerate(turns) if turn.get("from") in ("human", "user")]
    for number, place in enumerate(asked, 1):
        reply = [x for x in turns[place + 1 : place + 2] if x.get("from") in ("gpt", "assistant")]
        row = {key: value for key, value in entry.items() if key not in keys}
        row["question"] = str(turns[place].get("value") or "").replace("<image>", "")
        row["answer"] = reply[0].get("value") if reply else None
        yield row | ({"id": f"{row['id']}#{number}"} if number > 1 and "id" in row else {})


def read_vqa_med(path: Path) -> Found:
    """ImageCLEF's VQA-Med: no header, `|` between cells, and `#` between accepted answers."""
    width = 0
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        cells = line.split("|")
        if not line.strip():
            yield None
            continue
        if len(cells) not in _VQA_MED or len(cells) != (width := width or len(cells)):
            raise UserError(
                f"{path}, row {number}: it should have {width or '2 to 4'} cells, split by |."
            )
        row: dict[str, Any] = dict(zip(_VQA_MED[width], cells, strict=True))
        yield row | ({"answer": row["answer"].split("#")} if "answer" in row else {})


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


def read_vqa(path: Path) -> Found:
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


def reader_hint(headers: list[str], start: str) -> str:
    """For a file that lacks the usual columns, from those that it has and from its first line."""
    if {"question_id", "image_id"} <= {*headers} and not {"question", "answers"} <= {*headers}:
        return " If it is one of the VQA challenge's pair of files, add `--reader vqa`."
    if 1 <= start.count("|") <= 3:
        return " If it is one of VQA-Med's text files, add `--reader vqa-med`."
    return ""
