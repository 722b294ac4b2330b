"""A cache of a user's checked dataset, so that its images are decoded only when a file changes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.config.user_datasets import READERS, PinnedDataset, UserDataset
from pipeline.console import say
from pipeline.store.digests import MadeFrom, digest, sha256
from pipeline.store.documents import Made
from pipeline.store.files import atomic, is_ours, make_way
from pipeline.store.fingerprints import code_digest, source_hashes
from pipeline.store.project import Project

if TYPE_CHECKING:
    import pandas as pd


class Checked(Made):
    """The summary of a dataset when it was last read. Its table is stored beside it."""

    format: int = 2
    pinned: PinnedDataset


def how_read(entry: UserDataset) -> dict[str, Any]:
    """Return the entry's keys that affect how its files are read."""
    keys = entry.model_dump(mode="json", exclude={"title", "share", "also_scored", "window"})
    return keys | {"test_for": bool(entry.test_for)}


def with_local_folders(entry: UserDataset, root: Path) -> UserDataset:
    folders = {"unpacked": str(root / Path(entry.unpacked).expanduser())}
    if entry.images:
        folders["images"] = str(root / Path(entry.images).expanduser())
    return entry.model_copy(update=folders)


def _files(entry: UserDataset) -> list[Path]:
    from pipeline.datasets.user.images import files_under, is_image

    files = [file for path in map(Path, entry.paths) for file in (path, *files_under(path))]
    if entry.reader == "vqa":  # it also reads each file's pair
        files += [file for path in entry.paths for file in Path(path).parent.glob("*.json")]
    if entry.images:
        files += [Path(entry.images), *filter(is_image, files_under(Path(entry.images)))]
    return sorted(file for file in set(files) if file.is_file())


def _inputs(entry: UserDataset) -> MadeFrom:
    custom_reader = entry.reader and entry.reader not in READERS
    return {
        "entry": digest(how_read(entry)),
        "files": digest([(str(file), sha256(file)) for file in _files(entry)]),
        "reader": digest(source_hashes(str(entry.reader), "reader") if custom_reader else None),
        "code": code_digest("datasets"),
    }


def _read(entry: UserDataset) -> tuple["pd.DataFrame", PinnedDataset]:
    from pipeline.datasets.table import TRAINED_ON, has_boxes, sizes
    from pipeline.datasets.user.images import image_root
    from pipeline.datasets.user.own import read_dataset

    table, depth = read_dataset(entry)
    names, folder = sorted(set(table["image"])), image_root(entry)
    trained_on = table[[name for name in table if name in TRAINED_ON]]
    return table, PinnedDataset(
        entry=entry,
        rows=digest(trained_on.to_json(double_precision=6)),
        labels=digest(table.to_json(double_precision=6)),
        pictures=digest([(name, sha256(folder / name)) for name in names]),
        images=len(names),
        boxes=has_boxes(table),
        sizes=sizes(table),
        columns=list(table),
        deep=depth.deep,
        levels=depth.levels,
    )


def check_dataset(project: Project, name: str, entry: UserDataset) -> PinnedDataset:
    """Return the dataset's summary, and read it again first if a file or a key has changed."""
    from pipeline.datasets.user.images import hide_from_git, image_root

    summary, stored = project.checked / f"{name}.json", project.checked / f"{name}.parquet"
    inputs = _inputs(entry)
    checked = Checked.fresh(summary, inputs)
    if checked and is_ours(stored) and image_root(entry).exists():
        return checked.pinned.model_copy(update={"entry": entry})
    say(f"Checking {name} and its images")
    table, pinned = _read(entry)
    hide_from_git(project.checked)
    make_way(summary)  # first, so that it never vouches for another table
    make_way(stored)
    with atomic(stored) as scratch:
        table.to_parquet(scratch, index=False)
    Checked(made_from=inputs, pinned=pinned).write(summary)
    return pinned


def checked_table(project: Project, name: str) -> "pd.DataFrame":
    """Return the table that `check_dataset` stored."""
    import pandas as pd

    return pd.read_parquet(project.checked / f"{name}.parquet")
