"""SLAKE (Liu et al. 2021), and SLAKE-VQLA, which we derive from it.

SLAKE-VQLA has the questions that name exactly one of their image's detection labels. The boxes are
SLAKE's. Linking them to questions is this module's rule, not a person's judgement.
"""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd
from PIL import Image

from pipeline.datasets.table import (
    BOX,
    as_table,
    fold,
    image_class,
    read_rows,
    sample,
)
from pipeline.errors import UserError

_KEYS = ("qid", "q_lang", "img_name", "question", "answer", "answer_type")
# The one empty answer. The CEDO authors' files give it as "No", and their split sizes count it.
_CORRECTIONS = {1622: "No"}


def _split_file(folder: Path, split: str) -> Path:
    """Return the split's file. The original archive calls the validation file validate.json."""
    path = folder / f"{split}.json"
    original = folder / "validate.json"
    return original if split == "validation" and original.exists() and not path.exists() else path


def read(folder: Path) -> pd.DataFrame:
    """Read SLAKE's English questions."""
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
        for row in read_rows(_split_file(folder, split), _KEYS)
        if fold(row["q_lang"]) == "en"
    )


Box = tuple[float, float, float, float]
_SIDES = ("left", "right")


def _mentions(text: str, name: str) -> bool:
    return re.search(rf"\b{re.escape(name)}(e?s)?\b", text) is not None


def _named_labels(text: str, labels: list[str]) -> list[list[str]]:
    """Return the labels that `text` names, grouped: "lung" covers both unless a side is named."""
    sides = [side for side in _SIDES if _mentions(text, side)]
    groups = defaultdict(list)
    for label in labels:
        side, _, rest = label.partition(" ")
        name = rest if side in _SIDES else label
        if _mentions(text, name) and (side not in _SIDES or not sides or side in sides):
            groups[name].append(label)
    return list(groups.values())


def link(question: str, answer: str, boxes: dict[str, list[Box]]) -> Box | None:
    """Return the hull of the one label that the answer names or, failing that, the question."""
    for text in (answer, question):
        groups = _named_labels(fold(text), list(boxes))
        if len(groups) == 1:
            x1, y1, x2, y2 = zip(*(box for label in groups[0] for box in boxes[label]), strict=True)
            return min(x1), min(y1), max(x2), max(y2)
        if groups:
            break
    return None


def _detections(image: Path) -> dict[str, list[Box]]:
    with Image.open(image) as picture:
        width, height = picture.size
    path = image.with_name("detection.json")
    boxes = defaultdict(list)
    for entry in read_rows(path):
        for label, box in entry.items():
            try:
                x, y, w, h = map(float, box)
            except (TypeError, ValueError):
                raise UserError(f"{path}: the box of '{label}' is not [x, y, w, h]") from None
            boxes[fold(label)].append((x / width, y / height, (x + w) / width, (y + h) / height))
    return dict(boxes)


def read_vqla(folder: Path) -> pd.DataFrame:
    """Read the questions that `link` gives a box."""
    table = read(folder)
    boxes = {image: _detections(folder / image) for image in table["image"].unique()}
    table = as_table(
        row | dict(zip(BOX, box, strict=True))
        for row in table.to_dict("records")
        if (box := link(row["question"], row["answer"], boxes[row["image"]]))
    )
    table[BOX] = table[BOX].clip(0, 1)
    return table
