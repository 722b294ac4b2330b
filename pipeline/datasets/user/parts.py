"""The files that make up a user's table: one, one a split, a folder, or a dataset on the hub."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.user_datasets import READERS, TableFile
from pipeline.console import say
from pipeline.datasets.table import SPLIT_WORDS
from pipeline.datasets.user.file_formats import FORMATS
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.hub import config_shards, located
from pipeline.datasets.user.image_folder import files_under
from pipeline.datasets.user.layouts import is_annotations
from pipeline.datasets.user.sheets import Rows, Wanted, read_sheet
from pipeline.errors import UserError


@dataclass(frozen=True)
class Part:
    """`split` is what its name, or the entry, says that it holds."""

    path: Path
    split: str


def _named_split(names: Sequence[str]) -> str:
    """By the first of `names` that has the word of just one split."""
    for name in names:
        splits = {SPLIT_WORDS[x] for x in re.findall("[a-z]+", name.lower()) if x in SPLIT_WORDS}
        if len(splits) == 1:
            return splits.pop()
    return ""


def _require_no_config(file: TableFile) -> None:
    if file.config is not None:
        raise UserError(f"{file.label} is no folder of Parquet shards, so it has no `config`.")


def _in_folder(folder: Path, file: TableFile) -> list[Part]:
    files = [x for x in files_under(folder) if not x.name.startswith(".")]
    if any(x.name.endswith("_QA.txt") or "vqla" in x.relative_to(folder).parts for x in files):
        raise UserError(
            f"{folder} holds EndoVis's label files, which have a built-in reader: put the dataset "
            "in $MEDVQA_DATA/endovis18 or endovis17, and name `endovis18` as a study's dataset."
        )
    if shards := [x for x in files if x.suffix.lower() == ".parquet"]:
        chosen = config_shards(folder, shards, file)
    else:
        _require_no_config(file)
        beside = [x for x in files if x.parent == folder and x.suffix.lower() in FORMATS]
        chosen = [x for x in beside if _named_split([x.name])]
    if not chosen:
        raise UserError(f"{folder} has no Parquet files, and no table named for its split.")
    return [Part(x, _named_split(x.relative_to(folder).parts[::-1])) for x in chosen]


def table_parts(file: TableFile) -> list[Part]:
    """A file that is given alone is no split, whatever its name."""
    if file.held is not None:
        return [Part(Path(file.label), "")]
    stated = list(file.table) if isinstance(file.table, dict) else [""] * len(file.paths)
    parts = []
    for split, path in zip(stated, map(Path, map(located, file.paths)), strict=True):
        named = _named_split([path.name, path.parent.name]) if file.paths[1:] else ""
        if path.is_dir() and file.reader in (None, *READERS):
            parts += [Part(x.path, split or x.split or named) for x in _in_folder(path, file)]
        else:
            _require_no_config(file)
            parts.append(Part(path, split or named))
    if file.reader == "vqa":  # it reads a pair at once
        parts = [part for part in parts if is_annotations(part.path)] or parts
    return parts


def _require_splits(parts: list[Part], sheets: dict[int, Rows]) -> None:
    unstated = [
        parts[place].path
        for place, rows in sheets.items()
        if not (parts[place].split or next(iter(rows.values())).get("split"))
    ]
    if 0 < len(unstated) < len(sheets):
        raise UserError(
            f"Which split is {unstated[0]}? Put train, validation or test in its name or, in "
            "params.yaml, give `table` as {train: FILE, test: FILE}."
        )


def read_parts(file: TableFile, wanted: Wanted) -> tuple[Rows, Findings]:
    """The rows of all the files, each with every column that any has, and where to note faults."""
    parts, sheets = table_parts(file), {}
    for place, part in enumerate(parts):
        if rows := read_sheet(file.model_copy(update={"table": str(part.path)}), wanted):
            sheets[place] = rows
    if not sheets:
        kept = " and ".join(f"{key} is {' or '.join(x)}" for key, x in file.where.items())
        raise UserError(f"{file.label} has no row where {kept}.")
    findings = Findings(file.label, files=[str(part.path) for part in parts])
    if len(parts) == 1 and not parts[0].split:
        return sheets[0], findings
    _require_splits(parts, sheets)
    splits = {place: parts[place].split for place in sheets}
    if "validation" in splits.values() and "test" not in splits.values():
        say(f"{file.label}: there is no test file, so the validation rows are the test set.")
        splits = {place: "test" if x == "validation" else x for place, x in splits.items()}
    empty = {name: "" for rows in sheets.values() for name in next(iter(rows.values()))}
    joined = {}
    for place, rows in sheets.items():
        split = {"split": splits[place]} if splits[place] else {}
        for number, row in rows.items():
            joined[findings.number(place, number)] = empty | row | split
    return joined, findings
