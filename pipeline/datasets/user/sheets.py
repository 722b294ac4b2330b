"""A user's table as rows of text, whether it is CSV, TSV, JSON, JSON Lines or a workbook."""

import csv
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from pipeline.config.own_datasets import TableFile
from pipeline.config.registry import READERS
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.user_code import describe, load

MAX_BYTES = 2**28
HEADER_WITHIN = 50
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_USUAL = ["utf-8", "windows-1252"]
_END = "\udfff"  # no decoded text has it, so it ends in a cell only after an open quote
Lines = Iterator[tuple[int, Sequence[Any]]]
Rows = dict[int, dict[str, str]]
"""By row number, the cells under our names for the columns."""


def _key(header: object) -> str:
    return re.sub(r"[\W_]+", "", _cell(header).casefold())


def _cell(value: object) -> str:
    """A workbook holds 2 as 2.0. Text stays as typed, so `None`, `NA` and `007` are answers."""
    if isinstance(value, float):
        value = f"{value:.15g}"
    text = unicodedata.normalize("NFC", "" if value is None else str(value))
    return re.sub("[\u200b\ufeff]", "", text).strip()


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


def _keyed(path: Path, objects: Iterable[Any], wanted: Mapping[str, str]) -> Lines:
    """Objects as a header and lines."""
    headers: dict[str, str] = {}
    rows, used = [], set(map(_key, wanted.values()))
    for number, found in enumerate(objects, 1):
        if not isinstance(found, dict | None):
            raise UserError(f"{path}, row {number}: it should be an object with named fields.")
        rows.append({_key(name): value for name, value in (found or {}).items()})
        headers |= {_key(name): name for name in found or {}}
        for key in used & set(rows[-1]):
            if isinstance(rows[-1][key], list | dict):
                raise UserError(f"{path}, row {number}: '{headers[key]}' should be a single value.")
    yield 0, list(headers.values())
    yield from ((number, [row.get(key) for key in headers]) for number, row in enumerate(rows, 1))


def _users_rows(reader: str, path: Path) -> list[Any]:
    read = load(reader, "reader")
    try:
        return list(read(path))
    except Exception as error:  # it is the user's code
        raise UserError(f"'{reader}' could not read {path}: {describe(error, reader)}") from None


def _readings(file: TableFile, wanted: Mapping[str, str]) -> dict[str, Lines]:
    """The ways in which the file might be a table: one for each sheet or separator."""
    path = Path(file.table)
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    if file.reader:
        return {"": _keyed(path, _users_rows(READERS.get(file.reader, file.reader), path), wanted)}
    if not path.stat().st_size:
        raise UserError(f"{path} is empty.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB for a table.")
    if path.suffix.lower() in WORKBOOKS:
        return _sheets(path, file.sheet)
    text = _text(path, file.encoding)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return {"": _keyed(path, _objects(path, text), wanted)}
    return {separator: _delimited(path, text, separator) for separator in ",;\t|"}


def _rows(path: Path, header: Sequence[Any], lines: Lines, wanted: Mapping[str, str]) -> Rows:
    keys = list(map(_key, header))
    for name in wanted.values():
        if keys.count(_key(name)) > 1:
            raise UserError(f"{path} has two columns named '{name}'.")
    places = {name: keys.index(_key(x)) for name, x in wanted.items() if _key(x) in keys}
    rows = {}
    for number, cells in lines:
        if any(map(_cell, cells[len(keys) :])):
            raise UserError(
                f"{path}, row {number}: it has more cells than the header; put text that holds "
                "the separator in quotes."
            )
        row = {
            name: _cell(cells[place]) if place < len(cells) else ""
            for name, place in places.items()
        }
        if any(re.search("[\ud800-\udfff]", cell) for cell in row.values()):
            raise UserError(f"{path}, row {number}: it has half a character (a lone surrogate).")
        repeats_header = all(_key(row[name]) == keys[place] for name, place in places.items())
        if any(row.values()) and not repeats_header:
            rows[number] = row
    if not rows:
        raise UserError(f"{path} has no rows under its header.")
    return rows


def read_sheet(file: TableFile, required: Sequence[str], optional: Sequence[str] = ()) -> Rows:
    """The header is the first line with all `required` columns, whatever their case and spacing."""
    path = Path(file.table)
    wanted = {name: file.columns.get(name, name) for name in (*required, *optional)}
    needed = [wanted[name] for name in wanted if name in required or name in file.columns]
    found, nearest = {}, (0, 0, list[str]())
    for reading, lines in _readings(file, wanted).items():
        for _, cells in islice(lines, HEADER_WITHIN):
            hits = sum(_key(name) in map(_key, cells) for name in needed)
            if hits == len(needed):
                found[reading] = cells, lines
                break
            texts = list(filter(None, map(_cell, cells)))
            nearest = max(nearest, (hits, len(texts), texts), key=lambda x: x[:2])
    if not found:
        lacking = [name for name in needed if _key(name) not in map(_key, nearest[2])]
        raise UserError(
            f"{path} has no column {', '.join(map(repr, lacking))}. It has: "
            f"{', '.join(nearest[2])[:300] or 'nothing'}. Other headers can be named with "
            "`columns` in params.yaml, or with --column."
        )
    if len(found) > 1 and path.suffix.lower() in WORKBOOKS:
        raise UserError(f"{path} has such a table on {', '.join(found)}; name one as `sheet`.")
    return _rows(path, *next(iter(found.values())), wanted)
