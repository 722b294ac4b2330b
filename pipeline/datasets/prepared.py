"""Prepared tables: made by a dataset's reader, and stored as Parquet."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from pipeline.config.plan_files import TableRef
from pipeline.datasets.catalogue import BUILT, Dataset, catalogue
from pipeline.datasets.cp import build_cp
from pipeline.datasets.folds import fold_table, patient_fold
from pipeline.datasets.table import sizes
from pipeline.errors import UserError
from pipeline.files import atomic

FORMAT = 1


def dataset_of(ref: TableRef) -> Dataset:
    return catalogue({ref.dataset.removesuffix(BUILT): ref.own} if ref.own else {})[ref.dataset]


def make_table(ref: TableRef, folders: Mapping[str, str]) -> pd.DataFrame:
    dataset = dataset_of(ref)
    inputs = [ref.own.entry] if ref.own else [Path(folders[source]) for source in dataset.sources]
    table = resolve_name(dataset.reader)(*inputs)
    if dataset.built:
        table = build_cp(table, ref.cp_split)
    if ref.fold is not None and dataset.fold_patients:
        table = patient_fold(table, dataset.fold_patients[ref.fold])
    elif ref.fold is not None:
        table = fold_table(table, ref.fold, dataset.folds)
    for split in ("test",) if dataset.test_only else ("train", "test"):
        if split not in sizes(table):
            raise UserError(f"it has no {split} rows")
    return table


def table_path(folder: Path, ref: TableRef) -> Path:
    return folder / f"{ref.key}.parquet"


def write_table(folder: Path, ref: TableRef, table: pd.DataFrame) -> None:
    table.attrs["format"] = FORMAT
    with atomic(table_path(folder, ref)) as scratch:
        table.to_parquet(scratch, index=False)


def read_table(folder: Path, ref: TableRef) -> pd.DataFrame:
    path = table_path(folder, ref)
    try:
        table = pd.read_parquet(path)
    except ValueError:
        raise UserError(f"{path} is damaged; delete it and run `dvc repro`.") from None
    if table.attrs.pop("format") > FORMAT:
        raise UserError(f"{path} was written by a newer medvqa-repro; upgrade to read it.")
    return table
