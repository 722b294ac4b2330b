"""One file of a user's table as rows of text, under our names for its columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.config.user_datasets import COLUMNS, TableFile
from pipeline.datasets.table import fold
from pipeline.datasets.user.cells import Unformatted, cell_key, cell_text, nested_text, spelled_list
from pipeline.datasets.user.file_formats import Lines, Opening, is_workbook, readings
from pipeline.datasets.user.headers import OF_QUESTIONS, Usual
from pipeline.datasets.user.layouts import likely_reader
from pipeline.datasets.user.nested import RowFinder, path_into
from pipeline.datasets.user.unpacking import encoded_image_name
from pipeline.errors import UserError

HEADER_WITHIN = 50
OTHER = "other:"
"""Stands before the header of a column that is none of ours."""
_ANSWERS = ("answer", "prediction")
_WHERE = "where "
"""Stands before the header of a column by which rows are kept."""
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
Rows = dict[int, dict[str, str]]
"""Each row's cells, by its number."""


class NoHeader(UserError):
    """No line of the file has all the columns that are needed."""


@dataclass(frozen=True)
class Wanted:
    """The columns to look for. `images` is where to write those that the table holds."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    usual: Usual = field(default_factory=lambda: OF_QUESTIONS)
    images: Path | None = None

    def headers(self, name: str, file: TableFile) -> list[str]:
        return [file.columns[name]] if name in file.columns else [name, *self.usual.get(name, ())]

    def among(self, cells: Sequence[Any], name: str, file: TableFile) -> list[str]:
        """The cells that might head the column `name`: its own header, or else its usual ones."""
        present = {cell_key(cell): cell_text(cell) for cell in cells}
        own, *usual = map(cell_key, self.headers(name, file))
        if own in present:
            return [present[own]]
        taken = {cell_key(header) for header in file.columns.values()}
        return [present[key] for key in usual if key in present and key not in taken]


def _no_header(file: TableFile, wanted: Wanted, needed: list[str], nearest: list[str]) -> NoHeader:
    lacking = [name for name in needed if not wanted.among(nearest, name, file)]
    headers = [wanted.headers(name, file)[0] for name in lacking]
    message = f"{file.label} has no column {', '.join(map(repr, headers))}. "
    message += f"It has: {', '.join(nearest)[:300] or 'nothing'}."
    if reader := likely_reader(Path(file.label), nearest):
        return NoHeader(
            f"{message} If it is a file of that layout, read it {file.hint('reader', reader)}."
        )
    if lacking[0] not in COLUMNS:  # it was named by `where` or `split_by`
        return NoHeader(message)
    return NoHeader(f"{message} Name your header {file.hint('columns', f'{lacking[0]}=HEADER')}.")


def _find_header(file: TableFile, wanted: Wanted, needed: list[str]) -> tuple[list[str], Lines]:
    """The first line that has all `needed` columns, and the lines below it."""
    marks = [x for name in wanted.required if name != "image" for x in wanted.headers(name, file)]
    opening = Opening(file, RowFinder.of(marks, file.columns.values()), wanted.images)
    tables, faults = {}, []
    nearest: list[str] = []  # the line that is most like a header
    most_hits = 0
    for reading, lines in readings(opening).items():
        try:
            for _, cells in islice(lines, HEADER_WITHIN):
                hits = sum(bool(wanted.among(cells, name, file)) for name in needed)
                texts = list(map(cell_text, cells))
                if hits == len(needed):
                    tables[reading] = [x or f"column {n}" for n, x in enumerate(texts, 1)], lines
                    break
                filled = list(filter(None, texts))
                if (hits, len(filled)) > (most_hits, len(nearest)):
                    most_hits, nearest = hits, filled
        except UserError as error:  # perhaps only with this separator
            faults.append(error)
    if len(tables) > 1 and is_workbook(opening.path):
        naming = file.hint("sheet", next(iter(tables)))
        raise UserError(f"{file.label} has a table on {', '.join(tables)}; name one {naming}.")
    if tables:
        return next(iter(tables.values()))
    raise faults[0] if faults and not most_hits else _no_header(file, wanted, needed, nearest)


def _places(file: TableFile, wanted: Wanted, header: list[str], names: list[str]) -> dict[str, int]:
    """Of a column's usual headers the first stands, but an answer must be beyond doubt."""
    keys, places = list(map(cell_key, header)), {}
    for name in names:
        if not (candidates := wanted.among(header, name, file)):
            continue
        if candidates[1:] and name in _ANSWERS and name in wanted.required:
            raise UserError(
                f"{file.label}: the {name} could be {' or '.join(map(repr, candidates))}; name one "
                f"{file.hint('columns', f'{name}={candidates[0]}')}."
            )
        if keys.count(cell_key(candidates[0])) > 1:
            raise UserError(f"{file.label} has two columns named '{candidates[0]}'.")
        places[name] = keys.index(cell_key(candidates[0]))
    if "answer" in places and places["answer"] == places.get("prediction"):
        raise UserError(
            f"{file.label}: '{header[places['answer']]}' cannot be both the answer and the "
            "prediction; name the dataset that has the answers with --against."
        )
    return places


def _cell(file: TableFile, value: Any, name: str, header: str) -> str:
    """Raises a `ValueError` that says what is wrong with it."""
    if name in _ANSWERS:
        if isinstance(value, Unformatted):
            raise ValueError(f"{value} may be shown as a percentage; save the file as xlsx or CSV")
        value = spelled_list(value)
    text = nested_text(value, name) if isinstance(value, list | dict) else cell_text(value)
    if text is None:
        reaching = file.hint("columns", f"{name}={path_into(header, value)}")
        raise ValueError(f"'{header}' should be a single value; reach into it, as {reaching}")
    if not text.isascii() and _HALF_CHARACTER.search(text):
        raise ValueError("it has half a character (a lone surrogate)")
    return text


def _other_cell(value: Any) -> str:
    text = nested_text(value, OTHER) or "" if isinstance(value, list | dict) else cell_text(value)
    return text if text.isascii() else _HALF_CHARACTER.sub("", text)


def _rows(file: TableFile, header: list[str], lines: Lines, places: Mapping[str, int]) -> Rows:
    ours = {place for name, place in places.items() if not name.startswith(_WHERE)}
    others = {OTHER + text: place for place, text in enumerate(header) if place not in ours}
    rows = {}
    for number, cells in lines:
        cells = [*cells, *[None] * (len(header) - len(cells))]
        try:
            if any(map(cell_text, cells[len(header) :])) and not is_workbook(Path(file.label)):
                raise ValueError("it has more cells than the header; quote text with a separator")
            row = {
                name: _cell(file, cells[place], name, header[place])
                for name, place in places.items()
            }
        except ValueError as error:
            raise UserError(f"{file.label}, row {number}: {error}.") from None
        # An empty prediction keeps its place, since the rows may be matched by their order.
        filled = any(row.values()) or (
            "prediction" in row and (file.held or any(map(cell_text, cells)))
        )
        repeats_header = all(
            cell_key(row[x][:99]) == cell_key(header[y]) for x, y in places.items()
        )
        if filled and not repeats_header:
            rows[number] = row | {name: _other_cell(cells[place]) for name, place in others.items()}
    if not rows:
        raise UserError(f"{file.label} has no rows under its header.")
    return rows


def read_sheet(file: TableFile, wanted: Wanted) -> Rows:
    """The rows that `where` keeps. Headers count whatever their case and spacing."""
    kept = {_WHERE + header: set(map(fold, values)) for header, values in file.where.items()}
    file = file.model_copy(
        update={"columns": file.columns | dict(zip(kept, file.where, strict=True))}
    )
    names = [*wanted.required, *wanted.optional, *kept]
    needed = [name for name in names if name in wanted.required or name in file.columns]
    header, lines = _find_header(file, wanted, needed)
    rows = _rows(file, header, lines, _places(file, wanted, header, names))
    for row in rows.values():
        if len(row.get("image", "")) > 64:
            row["image"] = encoded_image_name(row["image"], wanted.images) or row["image"]
    for name, values in kept.items():
        rows = {number: row for number, row in rows.items() if fold(row.pop(name)) in values}
    return rows


def other_columns(rows: Rows) -> dict[str, list[str]]:
    """The columns that are none of ours and are not empty, by their headers."""
    names = [name for name in next(iter(rows.values())) if name.startswith(OTHER)]
    columns = {name.removeprefix(OTHER): [row[name] for row in rows.values()] for name in names}
    return {header: cells for header, cells in columns.items() if any(cells)}
