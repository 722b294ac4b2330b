"""What a file holds in one cell, as text."""

import ast
import math
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pipeline.datasets.table import header_key

SEVERAL = "\0"
"""Stands between the items of a cell that is a list. Alone, it is the empty list."""
_LISTS = ("answer", "choices", "prediction", "image")
CONTENT_FIELDS = ("answer", "content", "text", "image_path", "path")
_UNSEEN = re.compile("[\u200b\ufeff\0]")
_GUARD = re.compile(r"^'(?=\s*[=+\-@])")  # keeps a spreadsheet from reading a formula


class Unformatted(float):
    """A workbook's fraction, where we cannot tell whether it is shown as a percentage."""


def cell_text(value: object) -> str:
    """A workbook holds 2 as 2.0. Text stays as typed, so `None`, `NA` and `007` are answers."""
    if isinstance(value, str) and value.isascii() and "\0" not in value and value[:1] != "'":
        return value.strip()
    if isinstance(value, float):
        value = None if math.isnan(value) else f"{value:.15g}"
    text = unicodedata.normalize("NFC", "" if value is None else str(value))
    return _GUARD.sub("", _UNSEEN.sub("", text)).strip()


@lru_cache(4096)
def _text_key(header: str) -> str:
    return header_key(cell_text(header))


def cell_key(value: object) -> str:
    """The cell as a header, whatever its case, spacing and punctuation."""
    return _text_key(value if isinstance(value, str) else cell_text(value))


def spelled_list(value: Any) -> Any:
    """A list of strings in place of its text, which is how pandas writes one to a CSV file."""
    if isinstance(value, str) and value.startswith(("['", '["', "[]")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            items = ast.literal_eval(value)
            if isinstance(items, list) and all(isinstance(item, str) for item in items):
                return items
    return value


def _content(item: Any) -> Any:
    """A vote, a choice or an image may be an object with one field that matters."""
    if isinstance(item, dict):
        return next((item[field] for field in CONTENT_FIELDS if field in item), item)
    return item


def nested_text(value: list[Any] | dict[str, Any], column: str) -> str | None:
    """None if it cannot be one cell of `column`. A list of one is its item."""
    if isinstance(value, dict):
        if column != "choices":
            return None
        value = list(value.values())
    while len(value) == 1 and isinstance(value[0], list):
        value = value[0]
    items = [_content(item) for item in value]
    if any(isinstance(item, list | dict) for item in items):
        return None
    if column not in _LISTS and len(items) > 1:
        return None
    text = SEVERAL.join(filter(None, map(cell_text, items)))
    return SEVERAL if not items and column in ("answer", "prediction") else text
