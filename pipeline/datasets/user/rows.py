"""A user's table as rows of text: its cells, its numbers and boxes, and the errors in its rows.

The reader returns a DataFrame of strings, indexed by row number, with our names for its columns.
pandas and NumPy cut a string at `LIST_SEPARATOR`, so cells are compared in Python, via `column`.
"""

import ast
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pipeline.datasets.table import BOX, header_key
from pipeline.errors import UserError

LIST_SEPARATOR = "\0"
"""Separates the items of a cell that is a list. On its own, it is the empty list."""
EXTRA = "extra:"
"""The prefix of a column that we do not interpret. The user's header follows it."""
CHOICE_COLUMNS = [f"choice_{letter}" for letter in "abcdefghij"]
CONTENT_FIELDS = ("answer", "content", "text", "image_path", "path")
FILE_STRIDE = 10**10
"""In a table of several files, a row's number is `FILE_STRIDE * file + row`."""
MAX_ERRORS_SHOWN, MAX_ROWS_SHOWN = 50, 20
_LIST_COLUMNS = ("answer", "choices", "prediction", "image", "box")
_INVISIBLE = re.compile("[\u200b\ufeff\0]")
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=+\-@])")  # keeps a spreadsheet from reading a formula
_GROUPED_DIGITS = r"[+-]?[1-9]\d{0,2}(\%s\d{3})+(\%s\d+)?"


class AmbiguousFraction(float):
    """A fraction in a workbook whose format we cannot read, so it may be shown as a percentage."""


def cell_text(value: object) -> str:
    """Return a cell as text. A workbook's 2.0 is `2`, and `None`, `NA` and `007` stay as typed."""
    if isinstance(value, str) and value.isascii() and "\0" not in value and value[:1] != "'":
        return value.strip()
    if isinstance(value, float):
        value = None if math.isnan(value) else f"{value:.15g}"
    text = unicodedata.normalize("NFC", "" if value is None else str(value))
    return _FORMULA_GUARD.sub("", _INVISIBLE.sub("", text)).strip()


@lru_cache(4096)
def _text_key(header: str) -> str:
    return header_key(cell_text(header))


def cell_key(value: object) -> str:
    """Return a cell as a header, without differences of case, spacing or punctuation."""
    return _text_key(value if isinstance(value, str) else cell_text(value))


def parse_list(value: Any) -> Any:
    """Parse a list of strings as pandas writes one to CSV, and return any other value as it is."""
    if isinstance(value, str) and value.startswith(("['", '["', "[]")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            items = ast.literal_eval(value)
            if isinstance(items, list) and all(isinstance(item, str) for item in items):
                return items
    return value


def _content(item: Any) -> Any:
    """Return the field that matters, if a vote, a choice or an image is an object."""
    if isinstance(item, dict):
        return next((item[field] for field in CONTENT_FIELDS if field in item), item)
    return item


def nested_text(value: list[Any] | dict[str, Any], name: str) -> str | None:
    """Return a list or an object as one cell of the column `name`, or None if it cannot be one."""
    if isinstance(value, dict):
        if name != "choices":
            return None
        value = list(value.values())
    while len(value) == 1 and isinstance(value[0], list):
        value = value[0]
    items = [_content(item) for item in value]
    if any(isinstance(item, list | dict) for item in items):
        return None
    if name not in _LIST_COLUMNS and len(items) > 1:
        return None
    text = LIST_SEPARATOR.join(filter(None, map(cell_text, items)))
    return LIST_SEPARATOR if not items and name in ("answer", "prediction") else text


def column(rows: pd.DataFrame, name: str) -> list[str]:
    """Return a column's cells, which are all empty if the table lacks the column."""
    return rows[name].tolist() if name in rows else [""] * len(rows)


def has_column(rows: pd.DataFrame, name: str) -> bool:
    """Return whether any row fills this column."""
    return name in rows and any(column(rows, name))


def extra_columns(rows: pd.DataFrame) -> dict[str, list[str]]:
    """Return the non-empty columns that we do not interpret, by the user's headers."""
    names = [name for name in rows if name.startswith(EXTRA) and has_column(rows, name)]
    return {name.removeprefix(EXTRA): column(rows, name) for name in names}


def abbreviate(items: Sequence[object], limit: int) -> str:
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(str, items[:limit])) + more


@dataclass
class RowErrors:
    """Collects the errors in a table's rows, so that they are all reported at once."""

    label: str
    files: list[str] = field(default_factory=list)
    errors: list[tuple[int, str]] = field(default_factory=list)

    def locate(self, number: int) -> tuple[str, int]:
        """Return the file that a row came from, and its number in that file."""
        file, row = divmod(number, FILE_STRIDE)
        return self.files[file], row

    def add(self, number: int, problem: str) -> None:
        self.errors.append((number, problem))

    def raise_any(self) -> None:
        """Raise one error with a line for each problem, which lists the rows that have it."""
        rows: dict[tuple[str, str], list[int]] = {}
        for number, problem in sorted(self.errors):
            file, row = self.locate(number)
            rows.setdefault((file, problem), []).append(row)
        lines = []
        for (file, problem), numbers in rows.items():
            noun = "rows" if len(numbers) > 1 else "row"
            lines.append(f"{file}, {noun} {abbreviate(numbers, MAX_ROWS_SHOWN)}: {problem}")
        if (hidden := len(lines) - MAX_ERRORS_SHOWN) > 0:
            lines[MAX_ERRORS_SHOWN:] = [f"{self.label}: and {hidden:,} more problems"]
        if lines:
            raise UserError("\n".join(lines))


def check_texts(
    rows: pd.DataFrame, names: Sequence[str], errors: RowErrors, max_length: int | None = None
) -> None:
    for name in names:
        for number, text in rows[name].items():
            if not text:
                errors.add(number, f"the {name} is empty")
            elif max_length and len(text) > max_length:
                errors.add(number, f"the {name} is over {max_length:,} characters long")


def has_columns(rows: pd.DataFrame, names: Sequence[str], label: str) -> bool:
    """Return whether the table fills these columns. It must fill all of them or none."""
    filled = [name for name in names if has_column(rows, name)]
    if filled and (missing := [name for name in names if name not in filled]):
        raise UserError(f"{label} has {', '.join(filled)}, but no {', '.join(missing)}.")
    return bool(filled)


def _decimal_mark(cells: list[str]) -> str | None:
    """Return the decimal mark, if some cell shows which it is. 1,234 alone could be either."""
    for mark in ",.":
        if any(re.search(rf"\{mark}(\d{{1,2}}|\d{{4,}})$|^[+-]?0\{mark}", cell) for cell in cells):
            return mark
    return None


def _number(cell: str, decimal: str | None) -> float:
    text = re.sub(r"[\s'’]", "", cell).replace("−", "-")
    grouping, mark = ".," if decimal == "," else ",."
    if re.fullmatch(_GROUPED_DIGITS % (grouping, mark), text):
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


def read_numbers(rows: pd.DataFrame, names: Sequence[str], errors: RowErrors) -> np.ndarray:
    """Parse these columns, with a decimal point or comma. A bad cell is NaN, and an error."""
    columns = [column(rows, name) for name in names]
    decimal = _decimal_mark([cell for cells in columns for cell in cells])
    values = np.full((len(rows), len(names)), np.nan)
    for parsed, number, *cells in zip(values, rows.index, *columns, strict=True):
        if empty := [name for name, cell in zip(names, cells, strict=True) if not cell]:
            errors.add(number, f"no {', '.join(empty)}")
            continue
        for index, cell in enumerate(cells):
            try:
                parsed[index] = _number(cell, decimal)
            except ValueError as error:
                errors.add(number, f"{names[index]} '{cell[:40]}' {error}")
    return values


def true_boxes(rows: pd.DataFrame, sizes: np.ndarray, errors: RowErrors) -> np.ndarray:
    """Return the rows' pixel boxes scaled to 0..1. `sizes` has each image's width and height."""
    boxes, limits = read_numbers(rows, BOX, errors), np.tile(sizes, 2)
    if (boxes <= 1).all() and not (sizes <= 1).all():
        errors.add(rows.index[0], "every box lies within 0..1, but boxes must be in pixels")
    for number, box, limit in zip(rows.index, boxes, limits, strict=True):
        if box[2] <= box[0] or box[3] <= box[1]:
            errors.add(number, "the box is empty; x1,y1 is its top left and x2,y2 its bottom right")
        if (box < -1).any() or (box > limit + 1).any():  # a pixel's slack, for 1-based corners
            errors.add(
                number, f"the box leaves its image of {limit[0]:.0f} × {limit[1]:.0f} pixels"
            )
    return boxes / limits
