"""Reading a user's table into one DataFrame: find its files, then each one's header and rows.

A table may be one file, a file for each split, a folder, or a dataset on Hugging Face.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.config.user_datasets import COLUMNS, READERS, TableFile
from pipeline.console import say
from pipeline.datasets.table import BOX, CHOICES, SPLIT_WORDS, fold
from pipeline.datasets.user.answers import choices_in_text, looks_like_choices
from pipeline.datasets.user.formats import (
    FORMATS,
    Lines,
    ReadRequest,
    is_annotations,
    is_workbook,
    likely_reader,
    read_lines,
)
from pipeline.datasets.user.headers import FALLBACK_ALIASES, ONE_CELL_BOX, QUESTION_ALIASES, Aliases
from pipeline.datasets.user.images import encoded_image_name, files_under
from pipeline.datasets.user.logs import response_text
from pipeline.datasets.user.nested import RowFinder, path_into
from pipeline.datasets.user.rows import (
    CHOICE_COLUMNS,
    EXTRA,
    FILE_STRIDE,
    AmbiguousFraction,
    RowErrors,
    cell_key,
    cell_text,
    column,
    nested_text,
    parse_list,
)
from pipeline.errors import UserError

HEADER_WITHIN = 50
"""The header is looked for in this many lines."""
ROWS_SAMPLED = 50
_HUB, _CARD = "hf://datasets/", "README.md"
_ANSWERS = ("answer", "prediction")
_WHERE = "where "
"""The prefix of a column that is read only to filter the rows."""
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class MissingColumns(UserError):
    """No line of the file has all the required headers."""


@dataclass(frozen=True)
class ColumnSpec:
    """The columns to look for. Images that are embedded in the table are written to `images`."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Aliases = field(default_factory=lambda: QUESTION_ALIASES)
    images: Path | None = None

    def headers(self, name: str, file: TableFile) -> list[str]:
        if name in file.columns:
            return [file.columns[name]]
        return [name, *self.aliases.get(name, ())]

    def matching(self, cells: Sequence[Any], name: str, file: TableFile) -> list[str]:
        """Return the cell that is the header of the column `name`, or else its aliases' cells."""
        present = {cell_key(cell): cell_text(cell) for cell in cells}
        exact, *aliases = map(cell_key, self.headers(name, file))
        taken = {cell_key(header) for header in file.columns.values()}
        is_prediction = name == "answer" and exact == cell_key(file.columns.get("prediction"))
        if exact in present and not is_prediction:
            return [present[exact]]
        fallbacks = () if name in file.columns else FALLBACK_ALIASES.get(name, ())
        for keys in (aliases, map(cell_key, fallbacks)):
            if headers := [present[key] for key in keys if key in present and key not in taken]:
                return headers
        return [present[exact]] if exact in present else []


def hub_name(path: str, root: Path = Path()) -> str | None:
    """Return the dataset's name on the hub, unless `path` could be a mistyped local path."""
    if path.startswith(_HUB):
        return path.removeprefix(_HUB)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", path):
        return None
    is_path = Path(path).suffix.lower() in FORMATS or (root / path).parent.exists()
    return None if is_path else path


def located(path: str, root: Path = Path(), download: bool = True) -> str:
    """Return the path from `root`, or the folder in which the hub's client keeps the dataset."""
    if (name := hub_name(path, root)) is None:
        return str(root / Path(path).expanduser())
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(
            name,
            repo_type="dataset",
            allow_patterns=["*.parquet", _CARD],
            local_files_only=not download,
        )
    except Exception as error:  # the hub and its HTTP client share no base class
        raise UserError(
            f"{path} is no file here, and could not be fetched from Hugging Face as a dataset "
            f"({type(error).__name__})."
        ) from None


def _patterns(data_files: Any) -> list[str]:
    if isinstance(data_files, dict):
        return _patterns(data_files.get("path", list(data_files.values())))
    if isinstance(data_files, list):
        return [pattern for item in data_files for pattern in _patterns(item)]
    return [data_files] if isinstance(data_files, str) else []


def _stated_configs(folder: Path, shards: list[Path]) -> tuple[dict[str, list[Path]], str]:
    """Return the shards of each config in the dataset's card, and the default config's name."""
    from huggingface_hub import metadata_load

    configs, default = {}, "default"
    try:
        card = metadata_load(folder / _CARD) if (folder / _CARD).is_file() else None
        for config in (card or {}).get("configs") or ():
            name = str(config["config_name"])
            whole_folder = f"{config.get('data_dir', '.')}/**"
            patterns = _patterns(config.get("data_files")) or [whole_folder]
            named = {path for x in patterns for path in folder.glob(re.sub(r"\*\*$", "**/*", x))}
            configs[name] = [shard for shard in shards if shard in named]
            if config.get("default"):
                default = name
    except Exception as error:  # YAML's errors, and those of a card in another shape
        raise UserError(f"{folder / _CARD} has no readable list of configs ({error}).") from None
    return {name: files for name, files in configs.items() if files}, default


def _configs_by_folder(folder: Path, shards: list[Path]) -> dict[str, list[Path]]:
    configs: dict[str, list[Path]] = {}
    for shard in shards:
        folders = shard.parent.relative_to(folder).parts
        kept = [x for x in folders if not SPLIT_WORDS.keys() & re.findall("[a-z]+", x.lower())]
        if kept[:1] == ["data"]:
            del kept[0]
        configs.setdefault("/".join(kept) or "default", []).append(shard)
    return configs


def _config_shards(folder: Path, shards: list[Path], file: TableFile) -> list[Path]:
    """Return the shards of one config, since two configs may split the same images differently."""
    configs, default = _stated_configs(folder, shards)
    configs = configs or _configs_by_folder(folder, shards)
    if file.config is None and len(configs) == 1:
        return next(iter(configs.values()))
    if (name := file.config or default) not in configs:
        how = file.hint("config", next(iter(configs)))
        raise UserError(f"{file.label} has the configs {', '.join(configs)}; name one {how}.")
    return configs[name]


def _named_split(names: Sequence[str]) -> str:
    """Return the split in the first of `names` that mentions exactly one."""
    for name in names:
        splits = {SPLIT_WORDS[x] for x in re.findall("[a-z]+", name.lower()) if x in SPLIT_WORDS}
        if len(splits) == 1:
            return splits.pop()
    return ""


def _require_no_config(file: TableFile) -> None:
    if file.config is not None:
        raise UserError(f"{file.label} is no folder of Parquet shards, so it has no `config`.")


def _files_in_folder(folder: Path, file: TableFile) -> list[Path]:
    files = [x for x in files_under(folder) if not x.name.startswith(".")]
    if any(x.name.endswith("_QA.txt") or "vqla" in x.relative_to(folder).parts for x in files):
        raise UserError(
            f"{folder} holds EndoVis's label files, which have a built-in reader: put the dataset "
            "in $MEDVQA_DATA/endovis18 or endovis17, and name `endovis18` as a study's dataset."
        )
    if shards := [x for x in files if x.suffix.lower() == ".parquet"]:
        chosen = _config_shards(folder, shards, file)
    else:
        _require_no_config(file)
        beside = [x for x in files if x.parent == folder and x.suffix.lower() in FORMATS]
        chosen = [x for x in beside if _named_split([x.name])]
    if not chosen:
        raise UserError(f"{folder} has no Parquet files, and no table named for its split.")
    return chosen


def _table_files(file: TableFile) -> list[tuple[Path, str]]:
    """Return each file with its split. A file that is given alone has none, whatever its name."""
    if file.in_memory is not None:
        return [(Path(file.label), "")]
    stated = list(file.table) if isinstance(file.table, dict) else [""] * len(file.paths)
    files = []
    paths = [Path(located(path)) for path in file.paths]
    shared_depth = len(Path(os.path.commonpath([path.absolute() for path in paths])).parts)
    for split, path in zip(stated, paths, strict=True):
        names = [path.name, path.parent.name, *reversed(path.absolute().parts[shared_depth:])]
        named = _named_split(names) if paths[1:] else ""
        if path.is_dir() and file.reader in (None, *READERS):
            for inner in _files_in_folder(path, file):
                inner_split = _named_split(inner.relative_to(path).parts[::-1])
                files.append((inner, split or inner_split or named))
        else:
            _require_no_config(file)
            files.append((path, split or named))
    if file.reader == "vqa":  # it reads a pair at once
        files = [(path, split) for path, split in files if is_annotations(path)] or files
    return files


def _missing_columns(
    file: TableFile, spec: ColumnSpec, needed: list[str], nearest: list[str]
) -> MissingColumns:
    missing = [name for name in needed if not spec.matching(nearest, name, file)]
    headers = [spec.headers(name, file)[0] for name in missing]
    message = f"{file.label} has no column {', '.join(map(repr, headers))}. "
    message += f"It has: {', '.join(nearest)[:300] or 'nothing'}."
    if reader := likely_reader(Path(file.label), nearest):
        return MissingColumns(
            f"{message} If it is a file of that layout, read it {file.hint('reader', reader)}."
        )
    if missing[0] not in COLUMNS:  # it was named by `where` or `split_by`
        return MissingColumns(message)
    return MissingColumns(
        f"{message} Name your header {file.hint('columns', f'{missing[0]}=HEADER')}."
    )


def _find_header(file: TableFile, spec: ColumnSpec, needed: list[str]) -> tuple[list[str], Lines]:
    """Return the first line that has all `needed` columns, and the lines below it."""
    marks = [x for name in spec.required if name != "image" for x in spec.headers(name, file)]
    request = ReadRequest(file, RowFinder.of(marks, file.columns.values()), spec.images)
    tables, failures = {}, []
    nearest: list[str] = []  # the line that is most like a header
    most_hits = 0
    for candidate, lines in read_lines(request).items():
        try:
            for _, cells in islice(lines, HEADER_WITHIN):
                hits = sum(bool(spec.matching(cells, name, file)) for name in needed)
                texts = list(map(cell_text, cells))
                if hits == len(needed):
                    tables[candidate] = [x or f"column {n}" for n, x in enumerate(texts, 1)], lines
                    break
                filled = list(filter(None, texts))
                if (hits, len(filled)) > (most_hits, len(nearest)):
                    most_hits, nearest = hits, filled
        except UserError as error:  # perhaps only with this separator
            failures.append(error)
    if len(tables) > 1 and is_workbook(request.path):
        naming = file.hint("sheet", next(iter(tables)))
        raise UserError(f"{file.label} has a table on {', '.join(tables)}; name one {naming}.")
    if tables:
        return next(iter(tables.values()))
    raise (
        failures[0] if failures and not most_hits else _missing_columns(file, spec, needed, nearest)
    )


def _column_positions(
    file: TableFile, spec: ColumnSpec, header: list[str], names: list[str]
) -> dict[str, int]:
    """Find each column in the header. The first alias wins, but an answer must be unambiguous."""
    keys, positions = list(map(cell_key, header)), {}
    for name in names:
        if not (candidates := spec.matching(header, name, file)):
            continue
        if candidates[1:] and name in _ANSWERS and name in spec.required:
            raise UserError(
                f"{file.label}: the {name} could be {' or '.join(map(repr, candidates))}; name one "
                f"{file.hint('columns', f'{name}={candidates[0]}')}."
            )
        if keys.count(cell_key(candidates[0])) > 1:
            raise UserError(f"{file.label} has two columns named '{candidates[0]}'.")
        positions[name] = keys.index(cell_key(candidates[0]))
    if "answer" in positions and positions["answer"] == positions.get("prediction"):
        raise UserError(
            f"{file.label}: '{header[positions['answer']]}' cannot be both the answer and the "
            "prediction; name the dataset that has the answers with --against."
        )
    return positions


def _cell(file: TableFile, value: Any, name: str, header: str) -> str:
    """Return a cell as text, or raise a `ValueError` that says what is wrong with it."""
    if name in _ANSWERS:
        if isinstance(value, AmbiguousFraction):
            raise ValueError(f"{value} may be shown as a percentage; save the file as xlsx or CSV")
        value = parse_list(value)
    if name == "prediction" and not isinstance(value, str):
        value = response_text(value)
    text = nested_text(value, name) if isinstance(value, list | dict) else cell_text(value)
    if text is None:
        reaching = file.hint("columns", f"{name}={path_into(header, value)}")
        raise ValueError(f"'{header}' should be a single value; reach into it, as {reaching}")
    if not text.isascii() and _LONE_SURROGATE.search(text):
        raise ValueError("it has half a character (a lone surrogate)")
    return text


def _extra_cell(value: Any) -> str:
    text = nested_text(value, EXTRA) or "" if isinstance(value, list | dict) else cell_text(value)
    return text if text.isascii() else _LONE_SURROGATE.sub("", text)


def _rows(
    file: TableFile, header: list[str], lines: Lines, positions: Mapping[str, int]
) -> pd.DataFrame:
    """Convert the lines to text, and skip those that are empty or repeat the header."""
    known = {index for name, index in positions.items() if not name.startswith(_WHERE)}
    extra = {EXTRA + text: index for index, text in enumerate(header) if index not in known}
    keys = [cell_key(header[index]) for index in positions.values()]
    rows = {}
    for number, cells in lines:
        cells = [*cells, *[None] * (len(header) - len(cells))]
        try:
            if any(map(cell_text, cells[len(header) :])) and not is_workbook(Path(file.label)):
                raise ValueError("it has more cells than the header; quote text with a separator")
            row = [_cell(file, cells[x], name, header[x]) for name, x in positions.items()]
        except ValueError as error:
            raise UserError(f"{file.label}, row {number}: {error}.") from None
        # An empty prediction keeps its place, since the rows may be matched by their order.
        filled = any(row) or (
            "prediction" in positions and (file.in_memory or any(map(cell_text, cells)))
        )
        # The last column is tried first: it tends to have few values, whose keys are cached.
        repeats_header = cell_key(row[-1][:99]) == keys[-1] and all(
            cell_key(cell[:99]) == key for cell, key in zip(row, keys, strict=True)
        )
        if filled and not repeats_header:
            # A tuple, because the garbage collector would keep visiting a million lists.
            rows[number] = (*row, *[_extra_cell(cells[index]) for index in extra.values()])
    if not rows:
        raise UserError(f"{file.label} has no rows under its header.")
    return pd.DataFrame(list(rows.values()), list(rows), [*positions, *extra], dtype=object)


def _unnamed_choices(
    file: TableFile, header: list[str], sample: list[Sequence[Any]], positions: Mapping[str, int]
) -> dict[str, int]:
    """Find the choices under an unknown header, if the answers are letters and need them."""
    rows = [dict(enumerate(cells)) for cells in sample]
    rows = [row for row in rows if cell_text(row.get(positions["answer"]))]
    if not rows or choices_in_text(cell_text(rows[0].get(positions.get("question", -1)))):
        return {}
    candidates = [
        index
        for index in range(len(header))
        if index not in positions.values()
        and all(looks_like_choices(x.get(index), cell_text(x[positions["answer"]])) for x in rows)
    ]
    if candidates:
        naming = file.hint("columns", f"{CHOICES}=HEADER")
        say(f"{file.label}: '{header[candidates[0]]}' is read as the choices; change it {naming}.")
    return {CHOICES: candidates[0]} if candidates else {}


def one_cell_box_notice(rows: pd.DataFrame, file: TableFile) -> str:
    """Return a question for the user if a column that we did not read has whole boxes, or ""."""
    keys = set(map(cell_key, (ONE_CELL_BOX, *QUESTION_ALIASES[ONE_CELL_BOX])))
    for header in (name.removeprefix(EXTRA) for name in rows if name.startswith(EXTRA)):
        if cell_key(header) in keys:
            return (
                f"{file.label}: are the boxes in '{header}' two corners (xyxy), or a corner and a "
                f"size (xywh)? To use them, say which {file.hint('box_format', 'xyxy')}."
            )
    return ""


def _with_box_columns(rows: pd.DataFrame, file: TableFile) -> pd.DataFrame:
    """Replace the column of whole boxes by one for each coordinate."""
    boxes = []
    for number, cell in zip(rows.index, column(rows, ONE_CELL_BOX), strict=True):
        box = [float(x) for x in re.findall(r"-?\d*\.?\d+(?:[eE][+-]?\d+)?", cell)]
        if box and len(box) != len(BOX):
            raise UserError(f"{file.label}, row {number}: its box should be four numbers.")
        if box and file.box_format == "xywh":
            box[2:] = box[0] + box[2], box[1] + box[3]
        boxes.append([f"{x:f}" for x in box] or [""] * len(BOX))
    corners = pd.DataFrame(boxes, rows.index, BOX, dtype=object)
    return rows.drop(columns=[ONE_CELL_BOX, *BOX], errors="ignore").join(corners)


def _read_file(file: TableFile, spec: ColumnSpec) -> pd.DataFrame:
    """Return the rows of one file that `where` keeps."""
    filters = {_WHERE + header: set(map(fold, values)) for header, values in file.where.items()}
    columns = file.columns | dict(zip(filters, file.where, strict=True))
    file = file.model_copy(update={"columns": columns})
    names = [*spec.required, *spec.optional, *filters]
    needed = [name for name in names if name in spec.required or name in file.columns]
    if file.box_format and BOX[0] in names:
        names.append(ONE_CELL_BOX)
        needed.append(ONE_CELL_BOX)
    header, lines = _find_header(file, spec, needed)
    positions = _column_positions(file, spec, header, names)
    lacks_choices = CHOICES in names and not positions.keys() & {CHOICES, *CHOICE_COLUMNS}
    if lacks_choices and "answer" in positions:
        first = list(islice(lines, ROWS_SAMPLED))
        positions |= _unnamed_choices(file, header, [cells for _, cells in first], positions)
        lines = chain(first, lines)
    rows = _rows(file, header, lines, positions)
    if ONE_CELL_BOX in rows:
        rows = _with_box_columns(rows, file)
    for index, cell in enumerate(column(rows, "image")):
        if len(cell) > 64 and (name := encoded_image_name(cell, spec.images)):
            rows.loc[rows.index[index], "image"] = name
    for name, values in filters.items():
        rows = rows.loc[[fold(cell) in values for cell in column(rows, name)]]
    return rows.drop(columns=list(filters))


def read_table(file: TableFile, spec: ColumnSpec) -> tuple[pd.DataFrame, RowErrors]:
    """Return the rows of all the table's files, and a collector for the errors in them."""
    paths, splits = zip(*_table_files(file), strict=True)
    tables = {}
    for index, path in enumerate(paths):
        rows = _read_file(file.model_copy(update={"table": str(path)}), spec)
        if len(rows):
            tables[index] = rows.set_axis(rows.index + index * FILE_STRIDE)
    if not tables:
        kept = " and ".join(f"{key} is {' or '.join(x)}" for key, x in file.where.items())
        raise UserError(f"{file.label} has no row where {kept}.")
    unsplit = [x for x, rows in tables.items() if not (splits[x] or column(rows, "split")[0])]
    if 0 < len(unsplit) < len(tables):
        raise UserError(
            f"Which split is {paths[unsplit[0]]}? Put train, validation or test in its name or, in "
            "params.yaml, give `table` as {train: FILE, test: FILE}."
        )
    present = {splits[index] for index in tables}
    if "validation" in present and "test" not in present:
        say(f"{file.label}: there is no test file, so the validation rows are the test set.")
        splits = tuple("test" if split == "validation" else split for split in splits)
    for index, rows in tables.items():
        if splits[index]:
            rows["split"] = pd.Series(splits[index], rows.index, dtype=object)
    return pd.concat(tables.values()).fillna(""), RowErrors(file.label, list(map(str, paths)))
