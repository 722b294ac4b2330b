"""Each file format as numbered lines of cells: CSV, workbooks, JSON, Parquet and custom readers."""

import csv
import difflib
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
from pipeline.datasets.user.images import embedded_name
from pipeline.datasets.user.nested import RowFinder
from pipeline.datasets.user.rows import AmbiguousFraction, cell_key
from pipeline.errors import UserError
from pipeline.user_code import describe, load

MAX_BYTES = 2**28
Lines = Iterator[tuple[int, Sequence[Any]]]
Candidates = dict[str, Lines]
"""The tables that a file might hold: one for each sheet or separator."""


@dataclass(frozen=True)
class ReadRequest:
    """One file to read. Images that are embedded in it are written to the folder `images`."""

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
    """Yield CSV lines. A stray quote is allowed within a line, but must not swallow later ones."""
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


def _text_table(request: ReadRequest) -> Candidates:
    lines = io.StringIO(read_text(request.path, request.file), newline="").readlines()
    csv.field_size_limit(MAX_BYTES)  # a cell may hold an image
    return {separator: _delimited(request.path, lines, separator) for separator in ",;\t|"}


def _as_shown(cell: Any) -> Any:
    """Return a workbook's cell as a spreadsheet shows it, if it is a percentage or a date."""
    value, shown_as = cell.value, re.sub(r'"[^"]*"|\\.', "", cell.number_format or "")
    if type(value) in (int, float) and (percent := re.search(r"(?:\.(0*)(#*))?\s*%", shown_as)):
        fixed, optional = len(percent[1] or ""), len(percent[2] or "")
        number = round(100 * value, fixed + optional)
        return f"{number:g}%" if optional else f"{number:.{fixed}f}%"
    return value.date() if isinstance(value, datetime) and value.time() == time() else value


def _chosen_sheets(request: ReadRequest, names: list[str]) -> list[str]:
    wanted = request.file.sheet
    if chosen := [name for name in names if not wanted or cell_key(name) == cell_key(wanted)]:
        return chosen
    raise UserError(f"{request.path} has no sheet '{wanted}', but {', '.join(names)}.")


def _require_small_unpacked(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > 4 * MAX_BYTES:
                raise UserError(f"{path} unpacks to over {4 * MAX_BYTES // 2**20:,} MiB.")


def _excel(request: ReadRequest) -> Candidates:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(request.path.read_bytes()), read_only=True, data_only=True)
    candidates: Candidates = {}
    for name in _chosen_sheets(request, [sheet.title for sheet in book.worksheets]):
        book[name].reset_dimensions()  # some programs state them wrongly
        candidates[name] = enumerate(
            [list(map(_as_shown, row)) for row in book[name].iter_rows()], 1
        )
    return candidates


def _other_workbook(request: ReadRequest) -> Candidates:
    from python_calamine import CalamineWorkbook

    def marked(cells: list[Any]) -> list[Any]:
        return [AmbiguousFraction(x) if isinstance(x, float) and x % 1 else x for x in cells]

    book = CalamineWorkbook.from_path(request.path)
    sheets = {
        name: book.get_sheet_by_name(name) for name in _chosen_sheets(request, book.sheet_names)
    }
    return {
        name: enumerate(map(marked, x.to_python(skip_empty_area=False)), 1)
        for name, x in sheets.items()
    }


def _workbook(request: ReadRequest) -> Candidates:
    read = _excel if request.path.suffix.lower() in (".xlsx", ".xlsm") else _other_workbook
    try:
        _require_small_unpacked(request.path)
        return read(request)
    except UserError:
        raise
    except Exception as error:  # the errors of ZIP, XML and the two readers share no base class
        raise UserError(f"{request.path} is not a readable workbook ({error}).") from None


def _object_lines(path: Path, objects: Iterable[Any]) -> Lines:
    """Yield a header with all the objects' fields, and then a line for each object."""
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


def _from_objects(request: ReadRequest, values: list[Any]) -> Candidates:
    try:
        return {"": _object_lines(request.path, request.finder.rows(values))}
    except RecursionError:
        raise UserError(f"{request.path} is nested too deeply.") from None


def _json(request: ReadRequest) -> Candidates:
    """Read JSON or JSON Lines. Numbers stay as they are typed."""
    text, space = read_text(request.path, request.file).strip(), re.compile(r"\s*")
    decoder, values, end = json.JSONDecoder(parse_float=str, parse_int=str), [], 0
    try:
        while end < len(text):
            value, end = decoder.raw_decode(text, space.match(text, end).end())  # type: ignore[union-attr]
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{request.path} is not valid JSON: {error}") from None
    return _from_objects(request, values)


def _parquet_cell(value: Any, feature: Any, images: Path | None) -> Any:
    """Replace an image's content by a file name, and a class's number by its name."""
    if isinstance(value, dict) and value.keys() == {"bytes", "path"}:
        value = value["bytes"] or value["path"]
    if isinstance(value, bytes):
        return embedded_name(value, images)
    if isinstance(value, list):
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", {})
        return [_parquet_cell(item, inner, images) for item in value]
    if isinstance(value, int) and isinstance(feature, dict) and "names" in feature:
        return feature["names"][value] if 0 <= value < len(feature["names"]) else None
    return value


def _parquet(request: ReadRequest) -> Candidates:
    """Read a few rows at a time, so that the images are never all in memory."""
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    rows = []
    try:
        file = ParquetFile(request.path, buffer_size=2**20)
        about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        features = about.get("info", {}).get("features") or {}
        for batch in file.iter_batches(64):
            for row in batch.to_pylist():
                rows.append(
                    {
                        x: _parquet_cell(y, features.get(x, {}), request.images)
                        for x, y in row.items()
                    }
                )
    except ArrowException as error:
        raise UserError(f"{request.path} is not a readable Parquet file ({error}).") from None
    return _from_objects(request, [rows])


def _from_reader(request: ReadRequest, reader: str) -> Candidates:
    read = load(READERS.get(reader, reader), "reader")
    try:
        rows = list(read(request.path, request.file) if reader in READERS else read(request.path))
    except UserError:
        raise
    except Exception as error:  # it is the user's code
        raise UserError(
            f"'{reader}' could not read {request.path}: {describe(error, reader)}"
        ) from None
    return _from_objects(request, [rows])


_VQA_MED = {
    2: ("image", "answer"),
    3: ("image", "question", "answer"),
    4: ("image", "question_type", "question", "answer"),
}


def _vqa_med_row(cells: list[str], is_reference: bool) -> dict[str, Any]:
    if is_reference:
        return {"image": cells[0], "answer": cells[1:]}
    row: dict[str, Any] = dict(zip(_VQA_MED[len(cells)], cells, strict=True))
    return row | {"answer": row["answer"].split("#")}


def read_vqa_med(path: Path, file: TableFile) -> Iterator[dict[str, Any] | None]:
    """Read ImageCLEF's VQA-Med files, which have no header, and `|` between cells.

    A question's accepted answers have `#` between them. From 2020 on, the test set's file has no
    questions, and a cell for each accepted answer.
    """
    lines = [line.split("|") if line.strip() else [] for line in read_text(path, file).splitlines()]
    widths = {len(cells) for cells in lines if cells}
    is_reference = widths != {2} and not any("?" in cell for cells in lines for cell in cells)
    is_reference = is_reference and (len(widths) > 1 or not widths <= _VQA_MED.keys())
    width = next((len(cells) for cells in lines if cells), 0)
    for number, cells in enumerate(lines, 1):
        fits = len(cells) > 1 if is_reference else len(cells) == width and width in _VQA_MED
        if cells and not fits:
            count = width if width in _VQA_MED else "2 to 4"
            raise UserError(f"{path}, row {number}: it should have {count} cells, split by |.")
        yield _vqa_med_row(cells, is_reference) if cells else None


def _json_list(path: Path, key: str) -> list[dict[str, Any]]:
    content = json.loads(path.read_bytes())
    if not (isinstance(content, dict) and isinstance(content.get(key), list)):
        raise UserError(f"{path} has no list of '{key}', as the VQA challenge's files have.")
    return content[key]


def is_annotations(path: Path) -> bool:
    return "annotation" in path.name.lower()


def _paired_file(path: Path) -> Path | None:
    """Return the annotations file beside a questions file, or the reverse, by the nearest name."""
    others = [
        x.name
        for x in path.parent.glob("*.json")
        if re.search("(?i)annotation|question", x.name)
        and is_annotations(x) != is_annotations(path)
    ]
    nearest = difflib.get_close_matches(path.name, others, n=1, cutoff=0)
    return path.with_name(nearest[0]) if nearest else None


def read_vqa(path: Path, _: TableFile) -> Iterator[dict[str, Any] | None]:
    """Read the VQA challenge's questions and annotations, given either of the two files."""
    if (partner := _paired_file(path)) is None:
        raise UserError(
            f"{path} needs its pair beside it: one name has 'questions', the other 'annotations'."
        )
    questions, annotations = (partner, path) if is_annotations(path) else (path, partner)
    answers = {x["question_id"]: x for x in _json_list(annotations, "annotations")}
    for entry in _json_list(questions, "questions"):
        if (annotation := answers.get(entry["question_id"])) is None:
            raise UserError(
                f"{annotations} lacks question {entry['question_id']} of {questions.name}."
            )
        yield {
            "id": entry["question_id"],
            "image": entry["image_id"],
            "question": entry["question"],
            "answer": annotation["answers"],
            **{key: annotation.get(key) for key in ("answer_type", "question_type")},
        }


def likely_reader(path: Path, headers: list[str]) -> str | None:
    """Return the reader to suggest for a file that lacks the usual columns."""
    if {"question_id", "image_id"} <= {*headers} and not {"question", "answers"} <= {*headers}:
        return "vqa" if _paired_file(path) else None
    if path.suffix.lower() == ".txt" and path.is_file():
        return "vqa-med" if b"|" in path.read_bytes().lstrip().partition(b"\n")[0] else None
    return None


FORMATS: dict[str, Callable[[ReadRequest], Candidates]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _text_table),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), _json),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _workbook),
    ".parquet": _parquet,
}


def is_workbook(path: Path) -> bool:
    return FORMATS.get(path.suffix.lower()) is _workbook


def read_lines(request: ReadRequest) -> Candidates:
    path, read = request.path, FORMATS.get(request.path.suffix.lower(), _text_table)
    if request.file.in_memory is not None:
        return _from_objects(request, [request.file.in_memory])
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    if request.file.reader:
        return _from_reader(request, request.file.reader)
    if not path.stat().st_size:
        raise UserError(f"{path} is empty.")
    if read is not _parquet and path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB for a table.")
    return read(request)
