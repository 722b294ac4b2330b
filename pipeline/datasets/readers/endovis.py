"""EndoVis-18-VQLA and EndoVis-17-VQLA (Bai et al. 2023): one label file a frame."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.datasets.table import BOX, as_table, sample
from pipeline.errors import UserError

WIDTH, HEIGHT = 1280, 1024
SEQUENCES = {"train": (2, 3, 4, 6, 7, 9, 10, 11, 12, 14, 15), "test": (1, 5, 16)}


def read_labels(path: Path) -> Iterator[tuple[str, str, list[float]]]:
    """Read lines of `question|answer|x1,y1,x2,y2`.

    Boxes count from 1, and may overrun the frame. As in the authors' loader, their corners may
    come in either order.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            question, answer, corners = (field.strip() for field in line.split("|"))
            x1, y1, x2, y2 = map(float, corners.split(","))
            valid = question and answer and math.isfinite(x1 + y1 + x2 + y2)
        except ValueError:
            valid = False
        if not valid:
            raise UserError(
                f"{path}, line {number}: expected question|answer|x1,y1,x2,y2, found {line[:120]!r}"
            )
        (x1, x2), (y1, y2) = sorted((x1, x2)), sorted((y1, y2))
        scaled = ((x1 - 1) / WIDTH, (y1 - 1) / HEIGHT, (x2 - 1) / WIDTH, (y2 - 1) / HEIGHT)
        yield question, answer, [min(max(value, 0.0), 1.0) for value in scaled]


def _samples(root: Path, sequence: Path, split: str, suffix: str) -> Iterator[dict[str, Any]]:
    folder = sequence / "vqla"
    paths = sorted((folder / "label").glob("[!.]*.txt")) or sorted(folder.glob("[!.]*.txt"))
    if not paths:
        raise UserError(f"there are no label files in {folder} or {folder / 'label'}")
    for path in paths:
        frame = sequence / "left_frames" / f"{path.stem.removesuffix('_QA')}{suffix}"
        image = frame.relative_to(root).as_posix()
        for question, answer, box in read_labels(path):
            yield sample(split, image, question, answer) | dict(zip(BOX, box, strict=True))


def read_2018(folder: Path) -> pd.DataFrame:
    return as_table(
        row
        for split, numbers in SEQUENCES.items()
        for number in numbers
        for row in _samples(folder, folder / f"seq_{number}", split, ".png")
    )


def read_2017(folder: Path) -> pd.DataFrame:
    return as_table(_samples(folder, folder, "test", ".jpg"))
