"""The files that make up a user's table: one, one a split, a folder, or a dataset on the hub."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.own_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.image_folder import files_under
from pipeline.datasets.user.layouts import is_annotations
from pipeline.datasets.user.sheets import TABLES, Rows, Usual, read_sheet
from pipeline.errors import UserError

SPLITS = {
    "train": ("train", "training"),
    "validation": ("validation", "validate", "valid", "val", "dev"),
    "test": ("test", "testing"),
}
_HUB = "hf://datasets/"


@dataclass(frozen=True)
class Part:
    """`split` is what its name, or the entry, says that it holds."""

    path: Path
    split: str


def hub_name(path: str, root: Path = Path()) -> str | None:
    """`owner/name` is the hub's only if it cannot be a mistyped path."""
    if path.startswith(_HUB):
        return path.removeprefix(_HUB)
    shaped = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", path) and Path(path).suffix.lower() not in TABLES
    return path if shaped and not (root / path).parent.exists() else None


def located(path: str, root: Path = Path(), download: bool = True) -> str:
    """The path from `root`, or the folder in which the hub's client keeps a dataset's shards."""
    if (name := hub_name(path, root)) is None:
        return str(root / Path(path).expanduser())
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(
            name, repo_type="dataset", allow_patterns="*.parquet", local_files_only=not download
        )
    except Exception as error:  # the hub and its HTTP client share no base class
        raise UserError(
            f"{path} is no file here, and could not be fetched from Hugging Face as a dataset "
            f"({type(error).__name__})."
        ) from None


def _named_split(names: Sequence[str]) -> str:
    """By the first of `names` that has the word of just one split."""
    for words in ({*re.findall("[a-z]+", name.lower())} for name in names):
        if len(found := [split for split, usual in SPLITS.items() if words & {*usual}]) == 1:
            return found[0]
    return ""


def _in_folder(folder: Path) -> list[Part]:
    files = [x for x in files_under(folder) if not x.name.startswith(".")]
    if any(x.name.endswith("_QA.txt") or "vqla" in x.relative_to(folder).parts for x in files):
        raise UserError(
            f"{folder} holds EndoVis's label files, which have a built-in reader: put the dataset "
            "in $MEDVQA_DATA/endovis18 or endovis17, and name `endovis18` as a study's dataset."
        )
    shards = [x for x in files if x.suffix.lower() == ".parquet"]
    beside = (x for x in files if x.parent == folder and x.suffix.lower() in TABLES)
    chosen = shards or [x for x in beside if _named_split([x.name])]
    if not chosen:
        raise UserError(f"{folder} has no Parquet files, and no table named for its split.")
    return [Part(x, _named_split(x.relative_to(folder).parts[::-1])) for x in chosen]


def table_parts(file: TableFile) -> list[Part]:
    """A file that is given alone is no split, whatever its name."""
    stated = list(file.table) if isinstance(file.table, dict) else [""] * len(file.paths)
    parts = []
    for split, path in zip(stated, map(Path, map(located, file.paths)), strict=True):
        named = _named_split([path.name, path.parent.name]) if file.paths[1:] else ""
        found = (
            _in_folder(path)
            if path.is_dir() and file.reader in (None, "vqa", "vqa-med")
            else [Part(path, "")]
        )
        parts += [Part(x.path, split or x.split or named) for x in found]
    if file.reader == "vqa":  # it reads a pair at once
        parts = [part for part in parts if is_annotations(part.path)] or parts
    return parts


def _require_splits(parts: list[Part], rows: list[Rows]) -> None:
    stated = [
        bool(x.split or next(iter(y.values())).get("split"))
        for x, y in zip(parts, rows, strict=True)
    ]
    if any(stated) and not all(stated):
        raise UserError(
            f"Which split is {parts[stated.index(False)].path}? Put train, validation or test in "
            "its name, or give `table` as {train: FILE, test: FILE}."
        )


def read_parts(
    file: TableFile,
    required: Sequence[str],
    optional: Sequence[str] = (),
    usual: Usual | None = None,
    images: Path | None = None,
) -> tuple[Rows, Findings]:
    """The rows of all the files, each with every column that any has, and where to note faults.

    Args:
        usual: Other headers that a column may have.
        images: Where to write the images that a Parquet file holds.
    """
    parts = table_parts(file)
    read = [
        read_sheet(
            file.model_copy(update={"table": str(x.path)}), required, optional, usual, images
        )
        for x in parts
    ]
    if not any(read):
        wanted = " and ".join(f"{key} is {' or '.join(x)}" for key, x in file.where.items())
        raise UserError(f"{file.label} has no row where {wanted}.")
    parts, read = [x for x, rows in zip(parts, read, strict=True) if rows], [*filter(None, read)]
    findings = Findings(file.label, files=[str(part.path) for part in parts])
    if len(parts) == 1 and not parts[0].split:
        return read[0], findings
    _require_splits(parts, read)
    splits = [part.split for part in parts]
    if "validation" in splits and "test" not in splits:
        say(f"{file.label}: there is no test file, so the validation rows are the test set.")
        splits = ["test" if split == "validation" else split for split in splits]
    empty = {name: "" for rows in read for name in next(iter(rows.values()))}
    return {
        findings.number(place, number): empty | row | ({"split": split} if split else {})
        for place, (split, rows) in enumerate(zip(splits, read, strict=True))
        for number, row in rows.items()
    }, findings
