"""A cache of a user's checked dataset, so that its images are decoded only when a file changes."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.config.user_datasets import READERS, PinnedDataset, TableFile, UserDataset
from pipeline.console import say
from pipeline.store.digests import UNKNOWN, MadeFrom, digest, files_digest, require_planned, sha256
from pipeline.store.documents import Made
from pipeline.store.files import atomic, is_ours, make_way
from pipeline.store.fingerprints import code_digest, function_hashes
from pipeline.store.project import Project

if TYPE_CHECKING:
    import pandas as pd

_OF_THE_PROJECT = ("params.yaml", "dvc.yaml", "dvc.lock")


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


def _has_custom_reader(file: TableFile) -> bool:
    return bool(file.reader) and file.reader not in READERS


def files_beside(file: TableFile, root: Path = Path()) -> str:
    """Return a digest of the files beside a custom reader's table, which it may read too."""
    paths = [root / Path(path).expanduser() for path in file.paths]
    if not (_has_custom_reader(file) and all(path.exists() for path in paths)):
        return UNKNOWN
    files = (x for path in paths for x in path.parent.glob("[!.]*") if x.suffix != ".py")
    return _digest_of(x for x in files if not x.name.startswith(_OF_THE_PROJECT))


def _digest_of(files: Iterable[Path]) -> str:
    return digest([(file.name, sha256(file)) for file in sorted(set(files)) if file.is_file()])


def file_digests(entry: UserDataset) -> MadeFrom:
    """Return a digest of the table's files and one of the images, for each that is here."""
    from pipeline.datasets.user.images import files_under, is_image

    digests, paths, images = {}, list(map(Path, entry.paths)), Path(entry.images)
    if all(path.exists() for path in paths):
        files = [file for path in paths for file in (path, *files_under(path))]
        if entry.reader == "vqa":  # it also reads each file's pair
            files += [file for path in paths for file in path.parent.glob("*.json")]
        digests["table"] = _digest_of(files)
    if entry.images and images.exists():
        pictures = [images] if images.is_file() else filter(is_image, files_under(images))
        digests["images"] = files_digest(pictures, images)
    return digests


def predictions_digest(file: TableFile, root: Path) -> str:
    """Return its SHA-256, and a digest of how it is read if that is stated; or `UNKNOWN`."""
    paths = [root / Path(path).expanduser() for path in file.paths]
    if not all(path.is_file() for path in paths):
        return UNKNOWN
    reading = {key: value for key, value in file.changed().items() if key != "table"}
    if _has_custom_reader(file):
        reading["reader"] = function_hashes(str(file.reader), "reader")
    return "+".join([*map(sha256, paths), *([digest(reading)] if reading else [])])


def pictures_digest(folder: Path, names: Iterable[str]) -> str:
    return digest([(name, sha256(folder / name)) for name in sorted(set(names))])


def _inputs(entry: UserDataset) -> MadeFrom:
    inputs = {"entry": digest(how_read(entry)), "code": code_digest("datasets")}
    if _has_custom_reader(entry):
        inputs["reader"] = digest(function_hashes(str(entry.reader), "reader"))
        inputs["beside"] = files_beside(entry)
    return inputs


def labels_digest(table: "pd.DataFrame") -> str:
    return digest(table.to_json(double_precision=6))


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
        labels=labels_digest(table),
        pictures=pictures_digest(folder, names),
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
    files = file_digests(entry)
    inputs = _inputs(entry) | files
    checked = Checked.find(summary)
    if checked and checked.made_from == inputs and is_ours(stored) and image_root(entry).exists():
        return checked.pinned.model_copy(update={"entry": entry})
    say(f"Checking {name} and its images")
    table, pinned = _read(entry)
    require_planned(files, file_digests(entry))
    pinned.files = files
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
