"""Pixel boxes as people type them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence

import numpy as np

from pipeline.datasets.table import BOX
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.sheets import Rows
from pipeline.errors import UserError

_GROUPED = r"[+-]?[1-9]\d{0,2}(\%s\d{3})+(\%s\d+)?"


def has_columns(file: str, rows: Rows, names: Sequence[str]) -> bool:
    """Whether any row fills these columns, which only go together."""
    used = [name for name in names if any(row.get(name) for row in rows.values())]
    if used and (lacking := [name for name in names if name not in used]):
        raise UserError(f"{file} has {', '.join(used)}, but no {', '.join(lacking)}.")
    return bool(used)


def _decimal_mark(cells: list[str]) -> str | None:
    """The mark that some cell shows to be decimal; 1,234 alone could be either."""
    for mark in ",.":
        if any(re.search(rf"\{mark}(\d{{1,2}}|\d{{4,}})$|^[+-]?0\{mark}", cell) for cell in cells):
            return mark
    return None


def _number(cell: str, decimal: str | None) -> float:
    text = re.sub(r"[\s'’]", "", cell).replace("−", "-")
    grouping, mark = ".," if decimal == "," else ",."
    if re.fullmatch(_GROUPED % (grouping, mark), text):
        if decimal is None and "." not in text:
            raise ValueError(f"could be {text.replace(',', '.')} or {text.replace(',', '')}")
        text = text.replace(grouping, "")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("is not a number")
    return value


def read_numbers(rows: Rows, names: Sequence[str], findings: Findings) -> np.ndarray:
    """(rows, names), with NaN for each cell that is noted in `findings`."""
    decimal = _decimal_mark([row[name] for row in rows.values() for name in names])
    values = np.full((len(rows), len(names)), np.nan)
    for line, (number, row) in zip(values, rows.items(), strict=True):
        if empty := [name for name in names if not row[name]]:
            findings.add(number, f"no {', '.join(empty)}")
            continue
        for place, name in enumerate(names):
            try:
                line[place] = _number(row[name], decimal)
            except ValueError as error:
                findings.add(number, f"{name} '{row[name][:40]}' {error}")
    return values


def true_boxes(rows: Rows, sides: np.ndarray, findings: Findings) -> np.ndarray:
    """Scaled to 0..1, from pixels of images with these widths and heights."""
    boxes, limits = read_numbers(rows, BOX, findings), np.tile(sides, 2)
    if (boxes <= 1).all() and not (sides <= 1).all():
        findings.add(next(iter(rows)), "every box lies within 0..1, but boxes must be in pixels")
    for number, box, limit in zip(rows, boxes, limits, strict=True):
        if box[2] <= box[0] or box[3] <= box[1]:
            findings.add(
                number, "the box is empty; x1,y1 is its top left and x2,y2 its bottom right"
            )
        if (box < -1).any() or (box > limit + 1).any():  # a pixel's slack, for 1-based corners
            findings.add(
                number, f"the box leaves its image of {limit[0]:.0f} × {limit[1]:.0f} pixels"
            )
    return boxes / limits
