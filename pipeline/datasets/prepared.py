"""Prepared tables: made by a dataset's reader, and stored as Parquet."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from pipeline.config.refs import TableRef
from pipeline.datasets import readers
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.splits import build_cp, fold_table, patient_fold, without_test_rows
from pipeline.datasets.table import GROUP, PATIENT, PIXELS, sizes, table_hash, validation_as_test
from pipeline.datasets.user.checked import labels_digest
from pipeline.errors import UserError
from pipeline.store.digests import require_planned
from pipeline.store.documents import Made
from pipeline.store.files import atomic
from pipeline.store.project import Project

FORMAT = 1


class TableNote(Made):
    """The note beside a stored table. `hash` identifies its rows and their order."""

    hash: str


def _kept_together(table: pd.DataFrame, source: str, folders: Mapping[str, str]) -> pd.Series:
    """VQA-RAD's test set shares its images with train, so there it is a question's rewrites."""
    if source == "vqa-rad":
        return readers.vqa_rad.question_groups(table, Path(folders[source]))
    groups = table["image"]
    for column in (name for name in (PIXELS, PATIENT, GROUP) if name in table):
        groups = table[column].where(table[column].fillna("") != "", groups)
    return groups.astype(str)


def make_table(ref: TableRef, folders: Mapping[str, str]) -> pd.DataFrame:
    dataset = dataset_of(ref)
    inputs = (
        [ref.user_dataset.entry]
        if ref.user_dataset
        else [Path(folders[source]) for source in dataset.sources]
    )
    read = dataset.reader()
    table = read(*inputs)
    if ref.user_dataset:
        require_planned(ref.labels, dict.fromkeys(ref.labels, labels_digest(table)))
    if dataset.validation_as_test:
        table = validation_as_test(table)
    if dataset.built:
        table = build_cp(table, ref.cp_split)
    if ref.fold is not None and dataset.fold_patients:
        table = patient_fold(table, dataset.fold_patients[ref.fold])
    elif ref.fold is not None:
        table = fold_table(table, ref.fold, dataset.folds)
    if ref.for_search:
        table = without_test_rows(table, _kept_together(table, dataset.sources[0], folders))
    needed = ["test"] if dataset.test_only else ["train", "test"]
    for split in needed:
        if split not in sizes(table):
            raise UserError(f"it has no {split} rows")
    return table


def write_table(project: Project, ref: TableRef, table: pd.DataFrame) -> None:
    table.attrs["format"] = FORMAT
    ref.clear(project)
    with atomic(ref.path(project)) as scratch:
        table.to_parquet(scratch, index=False)
    TableNote(made_from=ref.inputs, hash=table_hash(table)).write(ref.note_path(project))


def read_table(project: Project, ref: TableRef) -> pd.DataFrame:
    path = ref.path(project)
    try:
        table = pd.read_parquet(path)
    except ValueError:
        raise UserError(f"{path} is damaged; delete it and run `dvc repro`.") from None
    if table.attrs.pop("format") > FORMAT:
        raise UserError(f"{path} was written by a newer medvqa-repro; upgrade to read it.")
    return table
