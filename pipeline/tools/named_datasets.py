"""The dataset that a command's argument names: a built-in one, one of params.yaml's, or files."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.config.loading import load_params, readable_params
from pipeline.config.own_datasets import OwnDataset, TableFile
from pipeline.config.refs import TableRef
from pipeline.datasets.catalogue import DATASETS
from pipeline.datasets.download.obtaining import source_folder
from pipeline.datasets.prepared import make_table
from pipeline.datasets.user.hub import located
from pipeline.datasets.user.own import read, read_labels
from pipeline.datasets.user.unpacking import image_root, is_embedded
from pipeline.errors import UserError
from pipeline.planning.checked import check_dataset, checked_table, with_local_folders
from pipeline.project import Project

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


def _entry(name: str, entry: OwnDataset, with_images: bool) -> Samples:
    """Reading the images takes long, and scoring needs them only for boxes or to draw a split."""
    entry = with_local_folders(entry, Path()).with_paths(located)
    here = not entry.images or Path(entry.images).exists()
    if not (with_images and here):
        table = read_labels(entry)
        if not (here and table.attrs["needs_images"]):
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
    if PARAMS.exists() and (entry := load_params(PARAMS).datasets.get(name)):
        flags = {key: getattr(file, key) for key in file.changed() if key != "table"}
        return _entry(name, entry.model_copy(update=flags), with_images)
    return None


def file_samples(file: OwnDataset) -> Samples:
    """Of files that params.yaml does not name. Images are opened if they are named, or inside."""
    if not file.images:
        table = read_labels(file)
        if not is_embedded(table["image"].iloc[0]):
            return Samples(table, labels=file.labels)
    return Samples(read(file), image_root(file), file.labels)
