"""The dataset that a command's argument names: a built-in one, one of params.yaml's, or files."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.config.own_datasets import OwnDataset, TableFile
from pipeline.config.params import load_params, readable_params
from pipeline.config.plan_files import TableRef
from pipeline.config.settings import CpSplit
from pipeline.datasets.catalogue import DATASETS
from pipeline.datasets.download.obtaining import source_folder
from pipeline.datasets.prepared import make_table
from pipeline.errors import UserError
from pipeline.project import Project

PARAMS = Path("params.yaml")


@dataclass(frozen=True)
class BuiltIn:
    """`images` is the folder that the table's paths start from."""

    table: pd.DataFrame
    images: Path


def _built_in(name: str) -> BuiltIn:
    """Always the real data. A cross-validated dataset gives its first fold."""
    dataset, params = DATASETS[name], readable_params(PARAMS)
    download = params.download if params else True
    folders = {x: str(source_folder(x, Project("").downloads, download)) for x in dataset.sources}
    ref = TableRef(key=name, dataset=name, cp_split=CpSplit(), fold=0 if dataset.folds else None)
    return BuiltIn(make_table(ref, folders), Path(folders[dataset.sources[0]]))


def named_dataset(file: TableFile) -> BuiltIn | TableFile:
    """`file` has the argument and the flags, which override an entry's keys.

    A file comes before a name, and a name before a folder.
    """
    name, flags = file.label, {key: getattr(file, key) for key in file.changed() if key != "table"}
    if Path(name).is_file():
        return file
    if name in DATASETS:
        if given := sorted({*flags} - {"labels", "images"}):
            raise UserError(f"{name} is built in, so `{given[0]}` does not apply to it.")
        return _built_in(name)
    if PARAMS.exists() and not file.paths[1:] and (entry := load_params(PARAMS).datasets.get(name)):
        images = entry.images and str(Path(entry.images).expanduser())
        return entry.model_copy(update={"images": images} | flags)
    return file


def with_images(file: TableFile) -> OwnDataset:
    return file if isinstance(file, OwnDataset) else OwnDataset(**dict(file))
