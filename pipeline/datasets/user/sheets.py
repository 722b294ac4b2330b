"""A user's table as rows of text, from CSV, TSV, JSON, JSON Lines, Parquet or a workbook."""

import csv
import io
import json
import math
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.config.own_datasets import TableFile
from pipeline.config.registry import READERS
from pipeline.console import say
from pipeline.datasets.table import fold
from pipeline.datasets.user.layouts import conversation_rows, reader_hint
from pipeline.datasets.user.unpacking import embedded_name
from pipeline.errors import UserError
from pipeline.user_code import describe, load

MAX_BYTES = 2**28
HEADER_WITHIN = 50
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON = (".json", ".jsonl", ".ndjson")
TABLES = (*WORKBOOKS, *_JSON, ".csv", ".tsv", ".txt", ".parquet")
SEVERAL = "\0"
"""Stands between the items of a cell that is a list."""
_LISTS = ("answer", "choices", "prediction")
_UNSEEN, _HALF = re.compile("[\u200b\ufeff\0]"), re.compile("[\ud800-\udfff]")
_USUAL = ["utf-8", "windows-1252"]
_END = "\udfff"  # no decoded text has it, so it ends in a cell only after an open quote
Lines = Iterator[tuple[int, Sequence[Any]]]
Rows = dict[int, dict[str, str]]
"""By row number, the cells under our names for the columns."""
Usual = Mapping[str, Sequence[str]]


class NoHeader(UserError):
    """No line of the file has all the columns that are needed."""


@lru_cache(4096)
def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]+", "", _cell(text).casefold())


def _key(header: object) -> str:
    return _squeezed(header if isinstance(header, str) else _cell(header))


def _cell(value: object) -> str:
    """A workbook holds 2 as 2.0. Text stays as typed, so `None`, `NA` and `007` are answers."""
    if isinstance(value, str) and value.isascii() and "\0" not in value:
        return value.strip()
    if isinstance(value, float):
        value = None if math.isnan(value) else f"{value:.15g}"
    text = unicodedata.normalize("NFC", "" if value is None else str(value))
    return _UNSEEN.sub("", text).strip()


def _several(value: Any, name: str) -> str | None:
    """A list as one cell, or None if it cannot be one. A vote may be an object with an `answer`."""
    if isinstance(value, dict) and name == "choices":
        value = list(value.values())
    if not isinstance(value, list) or name not in _LISTS or (name == "prediction" and value[1:]):
        return None
    items = [x.get("answer", x) if isinstance(x, dict) else x for x in value]
    nested = any(isinstance(item, list | dict) for item in items)
    return None if nested else SEVERAL.join(filter(None, map(_cell, items)))


def _text(path: Path, encoding: str | None) -> str:
    """In a fixed order, since statistical detectors take short UTF-8 tables for other scripts."""
    from bs4 import UnicodeDammit

    found = UnicodeDammit(path.read_bytes(), [encoding] if encoding else [], user_encodings=_USUAL)
    text, used = found.unicode_markup, found.original_encoding or "utf-8"
    if text is None or "\0" in text or found.contains_replacement_characters:
        raise UserError(f"{path} is not text in a known encoding; save it as CSV in UTF-8.")
    if used != encoding and not used.startswith("utf"):
        say(f"{path} is read as {used}; if that is wrong, name its `encoding`.")
    return text


def _delimited(path: Path, text: str, separator: str) -> Lines:
    lines = io.StringIO(f"{text}\n{_END}", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise UserError(f"{path}, row {number}: it has a quote that is never closed.")
            below = [line for cell in cells for line in cell.splitlines()[1:]]
            if len(cells) > 1 and any(
                line.count(separator) >= max(len(cells) - 1, 2) for line in below
            ):
                raise csv.Error("a quote that is never closed swallows the rows below it")
            yield number, cells
    except csv.Error as error:
        raise UserError(f"{path}, near row {number}: {error}") from None


def _sheets(path: Path, wanted: str | None) -> dict[str, Lines]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > 4 * MAX_BYTES:
                    raise UserError(f"{path} unpacks to over {4 * MAX_BYTES // 2**20:,} MiB.")
        book = CalamineWorkbook.from_path(path)
        names = [name for name in book.sheet_names if not wanted or _key(name) == _key(wanted)]
        if not names:
            raise UserError(f"{path} has no sheet '{wanted}', but {', '.join(book.sheet_names)}.")
        return {
            name: enumerate(book.get_sheet_by_name(name).to_python(skip_empty_area=False), 1)
            for name in names
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is not a readable workbook ({error}).") from None


def _objects(path: Path, text: str) -> Iterator[Any]:
    """One list of objects, one object that holds such a list, or one object after another."""
    decoder, values, end = json.JSONDecoder(parse_float=str, parse_int=str), [], 0
    space = re.compile(r"\s*")
    try:
        while (start := space.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, start)
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None
    if len(values) == 1 and isinstance(values[0], dict):
        lists = [
            x for x in values[0].values() if isinstance(x, list) and x and isinstance(x[0], dict)
        ]
        values = lists if len(lists) == 1 else values
    for value in values:
        yield from value if isinstance(value, list) else [value]


def _keyed(path: Path, objects: Iterable[Any]) -> Lines:
    """Objects as a header and lines. A conversation is as many rows as it has questions."""
    headers: dict[str, str] = {}
    rows: list[dict[str, Any]] = []
    for found in (row for entry in objects for row in conversation_rows(entry)):
        if not isinstance(found, dict | None):
            raise UserError(
                f"{path}, row {len(rows) + 1}: it should be an object with named fields."
            )
        rows.append({_key(name): value for name, value in (found or {}).items()})
        if not rows[-1].keys() <= headers.keys():
            headers |= {_key(name): name for name in found or {}}
    yield 0, list(headers.values())
    yield from ((number, [row.get(key) for key in headers]) for number, row in enumerate(rows, 1))


def _parquet(path: Path, images: Path | None) -> Iterator[dict[str, Any]]:
    """A few rows at a time, with each image's name in place of its content."""
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    def plain(value: Any) -> Any:
        if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
            value = value["bytes"] or value["path"]
        return embedded_name(value, images) if isinstance(value, bytes) else value

    try:
        for batch in ParquetFile(path, buffer_size=2**20).iter_batches(64):
            yield from ({name: plain(x) for name, x in row.items()} for row in batch.to_pylist())
    except ArrowException as error:
        raise UserError(f"{path} is not a readable Parquet file ({error}).") from None


def _users_rows(reader: str, path: Path) -> list[Any]:
    read = load(reader, "reader")
    try:
        return list(read(path))
    except UserError:
        raise
    except Exception as error:  # it is the user's code
        raise UserError(f"'{reader}' could not read {path}: {describe(error, reader)}") from None


def _readings(file: TableFile, images: Path | None) -> dict[str, Lines]:
    """The ways in which the file might be a table: one for each sheet or separator."""
    path = Path(file.label)
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    if file.reader:
        return {"": _keyed(path, _users_rows(READERS.get(file.reader, file.reader), path))}
    if not path.stat().st_size:
        raise UserError(f"{path} is empty.")
    if path.suffix.lower() == ".parquet":
        return {"": _keyed(path, _parquet(path, images))}
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB for a table.")
    if path.suffix.lower() in WORKBOOKS:
        return _sheets(path, file.sheet)
    text = _text(path, file.encoding)
    if path.suffix.lower() in _JSON:
        return {"": _keyed(path, _objects(path, text))}
    return {separator: _delimited(path, text, separator) for separator in ",;\t|"}


def _rows(path: Path, header: Sequence[Any], lines: Lines, wanted: Mapping[str, str]) -> Rows:
    keys = list(map(_key, header))
    for name in wanted.values():
        if keys.count(_key(name)) > 1:
            raise UserError(f"{path} has two columns named '{name}'.")
    places = {name: keys.index(_key(x)) for name, x in wanted.items() if _key(x) in keys}
    if "answer" in places and places["answer"] == places.get("prediction"):
        raise UserError(
            f"{path}: '{wanted['answer']}' cannot be both the answer and the prediction; name the "
            "dataset that has the answers with --against."
        )
    rows = {}
    for number, cells in lines:
        if len(cells) > len(keys) and any(map(_cell, cells[len(keys) :])):
            raise UserError(
                f"{path}, row {number}: it has more cells than the header; put text that holds "
                "the separator in quotes."
            )
        row = {}
        for name, place in places.items():
            value = cells[place] if place < len(cells) else None
            cell = _several(value, name) if isinstance(value, list | dict) else _cell(value)
            if cell is None:
                raise UserError(
                    f"{path}, row {number}: '{header[place]}' should be a single value."
                )
            row[name] = cell
        if _HALF.search("".join(row.values())):
            raise UserError(f"{path}, row {number}: it has half a character (a lone surrogate).")
        repeats_header = all(_key(row[name]) == keys[place] for name, place in places.items())
        # An empty prediction keeps its place, since the rows may be matched by their order.
        filled = any(row.values()) or ("prediction" in row and any(map(_cell, cells)))
        if filled and not repeats_header:
            rows[number] = row
    if not rows:
        raise UserError(f"{path} has no rows under its header.")
    return rows


def _candidates(name: str, cells: Sequence[Any], file: TableFile, usual: Usual) -> list[str]:
    """The headers that might be the column `name`: its own, or else those of its usual ones."""
    headers = {_key(cell): _cell(cell) for cell in cells}
    taken = {_key(header) for other, header in file.columns.items() if other != name}
    if _key(own := file.columns.get(name, name)) in headers:
        return [headers[_key(own)]]
    others = () if name in file.columns else map(_key, usual.get(name, ()))
    return [headers[key] for key in others if key in headers and key not in taken]


def _no_header(path: Path, lacking: list[str], nearest: list[str], start: str) -> NoHeader:
    return NoHeader(
        f"{path} has no column {', '.join(map(repr, lacking))}. It has: "
        f"{', '.join(nearest)[:300] or 'nothing'}. Other headers can be named with "
        f"`columns` in params.yaml, or with --column.{reader_hint(nearest, start)}"
    )


def _chosen(rows: Rows, where: Mapping[str, Sequence[str]]) -> Rows:
    allowed = {f"where {header}": {*map(fold, values)} for header, values in where.items()}
    return {
        number: {name: cell for name, cell in row.items() if name not in allowed}
        for number, row in rows.items()
        if all(fold(row[name]) in values for name, values in allowed.items())
    }


def read_sheet(
    file: TableFile,
    required: Sequence[str],
    optional: Sequence[str] = (),
    usual: Usual | None = None,
    images: Path | None = None,
) -> Rows:
    """The header is the first line with all `required` columns, whatever their case and spacing.

    Of a column's `usual` headers the first stands, but a required one must be beyond doubt.
    """
    path, usual, filters = Path(file.label), usual or {}, {f"where {x}": x for x in file.where}
    file = file.model_copy(update={"columns": file.columns | filters})
    names = [*required, *optional, *filters]
    needed = [name for name in names if name in required or name in file.columns]
    found, nearest, start = {}, (0, 0, list[str]()), ""
    for reading, lines in _readings(file, images).items():
        for number, cells in islice(lines, HEADER_WITHIN):
            hits = sum(bool(_candidates(name, cells, file, usual)) for name in needed)
            if hits == len(needed):
                found[reading] = cells, lines
                break
            texts = list(filter(None, map(_cell, cells)))
            start = "|".join(texts) if (reading, number) == ("|", 1) else start
            nearest = max(nearest, (hits, len(texts), texts), key=lambda x: x[:2])
    if not found:
        lacking = [
            file.columns.get(x, x) for x in needed if not _candidates(x, nearest[2], file, usual)
        ]
        raise _no_header(path, lacking, nearest[2], start)
    if len(found) > 1 and path.suffix.lower() in WORKBOOKS:
        raise UserError(f"{path} has such a table on {', '.join(found)}; name one as `sheet`.")
    header, lines = next(iter(found.values()))
    wanted = {
        name: headers for name in names if (headers := _candidates(name, header, file, usual))
    }
    for name in (x for x in ("answer", "prediction") if x in required and wanted[x][1:]):
        raise UserError(
            f"{path}: the {name} could be {' or '.join(map(repr, wanted[name]))}; name one with "
            f"--column {name}=HEADER, or with `columns` in params.yaml."
        )
    rows = _rows(path, header, lines, {name: headers[0] for name, headers in wanted.items()})
    return _chosen(rows, file.where) if file.where else rows
