"""The dataset that a command's argument names: a built-in one, one of params.yaml's, or files."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.config.loading import load_params, readable_params
from pipeline.config.refs import TableRef
from pipeline.config.user_datasets import TableFile, UserDataset
from pipeline.datasets.catalogue import DATASETS
from pipeline.datasets.download.checks import source_folder
from pipeline.datasets.images import is_dicom
from pipeline.datasets.prepared import make_table
from pipeline.datasets.table import PATIENT
from pipeline.datasets.user.checked import check_dataset, checked_table, with_local_folders
from pipeline.datasets.user.hub import located
from pipeline.datasets.user.image_folder import ImageFolder
from pipeline.datasets.user.own import read, read_labels
from pipeline.datasets.user.unpacking import image_root, is_embedded
from pipeline.errors import UserError, unknown
from pipeline.store.project import Project

PARAMS = Path("params.yaml")
_OF_A_BUILT_IN = {"table", "labels", "images", "splits"}


@dataclass(frozen=True)
class Samples:
    """A table of samples.

    Attributes:
        images: The folder that its paths start from, if the images are here.
        labels: The mark between the labels of a set.
    """

    table: pd.DataFrame
    images: Path | None = None
    labels: str | None = None


def _built_in(name: str, file: TableFile) -> Samples:
    """Always the real data. A cross-validated dataset gives its first fold."""
    if given := sorted(file.changed().keys() - _OF_A_BUILT_IN):
        raise UserError(f"{name} is built in, so `{given[0]}` does not apply to it.")
    dataset, params = DATASETS[name], readable_params(PARAMS)
    download = params.download if params else True
    folders = {x: str(source_folder(x, Project("").downloads, download)) for x in dataset.sources}
    table = make_table(TableRef(key=name, dataset=name, fold=0 if dataset.folds else None), folders)
    folder = Path(getattr(file, "images", "") or folders[dataset.sources[0]])
    return Samples(
        table, folder if (folder / table["image"].iloc[0]).is_file() else None, file.labels
    )


def _with_file_names(table: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Each image under its file's name, as `questions` gives it. None is opened."""
    files, names = ImageFolder(folder), {}
    for typed in table["image"].unique():
        with suppress(UserError):  # its answers can be scored without it
            names[typed] = files.find(typed)
    return table.assign(image=[names.get(typed, typed) for typed in table["image"]])


def _labels_alone(entry: UserDataset) -> pd.DataFrame | None:
    """None if scoring needs the images: for boxes, to draw a split, or for DICOM's patients."""
    table = read_labels(entry)
    if table.attrs["needs_images"]:
        return None
    if not entry.images:
        return table
    table = _with_file_names(table, folder := image_root(entry))
    first = folder / table["image"].iloc[0]
    return None if PATIENT not in table and first.is_file() and is_dicom(first) else table


def _entry(name: str, entry: UserDataset, with_images: bool) -> Samples:
    entry = with_local_folders(entry, Path()).with_paths(located)
    if entry.images and not Path(entry.images).exists():
        return Samples(read_labels(entry), labels=entry.labels)
    if not with_images and (table := _labels_alone(entry)) is not None:
        return Samples(table, labels=entry.labels)
    check_dataset(Project(""), name, entry)
    return Samples(checked_table(Project(""), name), image_root(entry), entry.labels)


def named_samples(file: TableFile, with_images: bool = True) -> Samples | None:
    """None if `file` is no dataset's name. Its other keys override an entry's.

    A file comes before a name, and a name before a folder.
    """
    name = file.label
    if file.held is not None or Path(name).is_file() or file.paths[1:]:
        return None
    if name in DATASETS:
        return _built_in(name, file)
    entries = load_params(PARAMS).datasets if PARAMS.exists() else {}
    if name in entries:
        flags = {key: getattr(file, key) for key in file.changed() if key != "table"}
        return _entry(name, entries[name].model_copy(update=flags), with_images)
    if re.fullmatch(r"[\w-]+", name) and not Path(name).exists():
        raise UserError(unknown("dataset", name, [*entries, *DATASETS]))
    return None


def file_samples(file: UserDataset) -> Samples:
    """Of files that params.yaml does not name. Images are opened if they are named, or inside."""
    if not file.images:
        table = read_labels(file)
        if not is_embedded(table["image"].iloc[0]):
            return Samples(table, labels=file.labels)
    return Samples(read(file), image_root(file), file.labels)
