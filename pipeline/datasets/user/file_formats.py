"""Each kind of file as numbered lines of cells: CSV, JSON, Parquet, a workbook, or a user's own."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import Any

from pipeline.config.user_datasets import READERS, TableFile
from pipeline.datasets.user.cells import Unformatted, cell_key
from pipeline.datasets.user.nested import RowFinder
from pipeline.datasets.user.unpacking import embedded_name
from pipeline.errors import UserError
from pipeline.user_code import describe, load

MAX_BYTES = 2**28
Lines = Iterator[tuple[int, Sequence[Any]]]
Readings = dict[str, Lines]
"""The ways in which a file might be a table: one for each sheet or separator."""


@dataclass(frozen=True)
class Opening:
    """`images` is where to write those that the table holds."""

    file: TableFile
    finder: RowFinder
    images: Path | None = None

    @property
    def path(self) -> Path:
        return Path(self.file.label)


def read_text(path: Path, file: TableFile | None = None) -> str:
    content, encoding = path.read_bytes(), file.encoding if file else None
    try:
        text = content.decode(encoding or json.detect_encoding(content))  # by its byte-order mark
    except (UnicodeError, LookupError):  # the second, for a codec such as `hex`
        text = None
    if text is None or "\0" in text:
        message = f"{path} is not text in {encoding or 'Unicode'}. Save it in UTF-8"
        if file:
            message += f", or name its encoding {file.hint('encoding', 'NAME')}: cp1252 for Western"
            message += " Europe, cp1251 for Cyrillic, gb18030 for Chinese"
        raise UserError(f"{message}.")
    return text.removeprefix("\ufeff")


def _delimited(path: Path, lines: list[str], separator: str) -> Lines:
    """A stray quote is harmless within a line, but must not swallow the lines below it."""
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for number, cells in enumerate(reader, 1):
        spans_lines = reader.line_num > start + 1
        if spans_lines or reader.line_num == len(lines):
            try:
                list(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            except csv.Error as error:
                if spans_lines or "end of data" in str(error):
                    fault = "it has a quote that is never closed"
                    raise UserError(f"{path}, row {number}: {fault}.") from None
        start = reader.line_num
        yield number, cells


def _text_table(opening: Opening) -> Readings:
    lines = io.StringIO(read_text(opening.path, opening.file), newline="").readlines()
    csv.field_size_limit(MAX_BYTES)  # a cell may hold an image
    return {separator: _delimited(opening.path, lines, separator) for separator in ",;\t|"}


def _as_shown(cell: Any) -> Any:
    value, shown_as = cell.value, re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
    if type(value) in (int, float) and (percent := re.search(r"(?:\.(0*)(#*))?\s*%", shown_as)):
        fixed, optional = len(percent[1] or ""), len(percent[2] or "")
        number = round(100 * value, fixed + optional)
        return f"{number:g}%" if optional else f"{number:.{fixed}f}%"
    return value.date() if isinstance(value, datetime) and value.time() == time() else value


def _wanted_sheets(opening: Opening, names: list[str]) -> list[str]:
    wanted = opening.file.sheet
    if chosen := [name for name in names if not wanted or cell_key(name) == cell_key(wanted)]:
        return chosen
    raise UserError(f"{opening.path} has no sheet '{wanted}', but {', '.join(names)}.")


def _require_small_unpacked(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 4 * MAX_BYTES:
                raise UserError(f"{path} unpacks to over {4 * MAX_BYTES // 2**20:,} MiB.")


def _excel(opening: Opening) -> Readings:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(opening.path.read_bytes()), read_only=True, data_only=True)
    readings: Readings = {}
    for name in _wanted_sheets(opening, [sheet.title for sheet in book.worksheets]):
        book[name].reset_dimensions()  # some programs state them wrongly
        readings[name] = enumerate([list(map(_as_shown, row)) for row in book[name].iter_rows()], 1)
    return readings


def _other_workbook(opening: Opening) -> Readings:
    from python_calamine import CalamineWorkbook

    def marked(cells: list[Any]) -> list[Any]:
        return [Unformatted(x) if isinstance(x, float) and x % 1 else x for x in cells]

    book = CalamineWorkbook.from_path(opening.path)
    sheets = {
        name: book.get_sheet_by_name(name) for name in _wanted_sheets(opening, book.sheet_names)
    }
    return {
        name: enumerate(map(marked, x.to_python(skip_empty_area=False)), 1)
        for name, x in sheets.items()
    }


def _workbook(opening: Opening) -> Readings:
    read = _excel if opening.path.suffix.lower() in (".xlsx", ".xlsm") else _other_workbook
    try:
        _require_small_unpacked(opening.path)
        return read(opening)
    except UserError:
        raise
    except Exception as error:  # the errors of ZIP, XML and the two readers share no base class
        raise UserError(f"{opening.path} is not a readable workbook ({error}).") from None


def _keyed(path: Path, objects: Iterable[Any]) -> Lines:
    """Objects as a header and lines."""
    headers: dict[str, str] = {}
    rows: list[dict[str, Any]] = []
    for number, fields in enumerate(objects, 1):
        if not isinstance(fields, dict | None):
            raise UserError(f"{path}, row {number}: it should be an object with named fields.")
        rows.append({cell_key(name): value for name, value in (fields or {}).items()})
        if not rows[-1].keys() <= headers.keys():
            headers |= {cell_key(name): name for name in fields or {}}
    yield 0, list(headers.values())
    for number, row in enumerate(rows, 1):
        yield number, [row.get(key) for key in headers]


def of_objects(opening: Opening, values: list[Any]) -> Readings:
    try:
        return {"": _keyed(opening.path, opening.finder.rows(values))}
    except RecursionError:
        raise UserError(f"{opening.path} is nested too deeply.") from None


def _json(opening: Opening) -> Readings:
    """One value, or one after another. Numbers stay as they are typed."""
    text, space = read_text(opening.path, opening.file).strip(), re.compile(r"\s*")
    decoder, values, end = json.JSONDecoder(parse_float=str, parse_int=str), [], 0
    try:
        while end < len(text):
            value, end = decoder.raw_decode(text, space.match(text, end).end())  # type: ignore[union-attr]
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{opening.path} is not valid JSON: {error}") from None
    return of_objects(opening, values)


def _plain(value: Any, feature: Any, images: Path | None) -> Any:
    """An image's name in place of its content, and a class's name in place of its number."""
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        value = value["bytes"] or value["path"]
    if isinstance(value, bytes):
        return embedded_name(value, images)
    if isinstance(value, list):
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", {})
        return [_plain(item, inner, images) for item in value]
    if isinstance(value, int) and isinstance(feature, dict) and "names" in feature:
        return feature["names"][value] if 0 <= value < len(feature["names"]) else None
    return value


def _parquet(opening: Opening) -> Readings:
    """A few rows at a time, so that the images are never all in memory."""
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    rows = []
    try:
        file = ParquetFile(opening.path, buffer_size=2**20)
        about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        features = about.get("info", {}).get("features") or {}
        for batch in file.iter_batches(64):
            for row in batch.to_pylist():
                rows.append(
                    {x: _plain(y, features.get(x, {}), opening.images) for x, y in row.items()}
                )
    except ArrowException as error:
        raise UserError(f"{opening.path} is not a readable Parquet file ({error}).") from None
    return of_objects(opening, [rows])


def _by_reader(opening: Opening, reader: str) -> Readings:
    read = load(READERS.get(reader, reader), "reader")
    try:
        rows = list(read(opening.path, opening.file) if reader in READERS else read(opening.path))
    except UserError:
        raise
    except Exception as error:  # it is the user's code
        raise UserError(
            f"'{reader}' could not read {opening.path}: {describe(error, reader)}"
        ) from None
    return of_objects(opening, [rows])


FORMATS: dict[str, Callable[[Opening], Readings]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _text_table),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _json),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _workbook),
    ".parquet": _parquet,
}


def is_workbook(path: Path) -> bool:
    return FORMATS.get(path.suffix.lower()) is _workbook


def readings(opening: Opening) -> Readings:
    path, read = opening.path, FORMATS.get(opening.path.suffix.lower(), _text_table)
    if opening.file.held is not None:
        return of_objects(opening, [opening.file.held])
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    if opening.file.reader:
        return _by_reader(opening, opening.file.reader)
    if not path.stat().st_size:
        raise UserError(f"{path} is empty.")
    if read is not _parquet and path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB for a table.")
    return read(opening)
