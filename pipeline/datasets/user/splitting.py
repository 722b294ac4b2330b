"""The groups of rows that belong together, such as a patient's, and splits that keep them whole."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from pipeline.config.user_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import GROUP, PATIENT, PIXELS, SPLIT_WORDS, fold, header_key
from pipeline.datasets.user.images import normalise_path
from pipeline.datasets.user.rows import RowErrors, column, extra_columns, has_column
from pipeline.datasets.user.tables import QUESTION_ALIASES
from pipeline.errors import UserError
from pipeline.store.digests import digest

SPLIT_BY, STUDY, PATIENT_ID = "split_by", "study", "DICOM PatientID"
GroupColumns = dict[str, Sequence[str]]
"""Columns by name. Rows that share a value in any of them must be in the same split."""
_MAY_BE_PATIENT = re.compile(
    r"(patient|pat|pt|p|subject|case|study|exam|series|accession|video|participant|person)"
    r"(id|no|nr|num|number|name|code|key|uid)|subject|case|exam|series|accession|video|participant"
    r"|person|病人|患者(编号|id)?"
)


def stated_splits(rows: pd.DataFrame, file: TableFile, errors: RowErrors) -> list[str]:
    """Return each row's split under our name for it. An unknown one is empty, and an error."""
    names = SPLIT_WORDS | {fold(word): split for split, words in file.splits for word in words}
    for number, cell in rows["split"].items():
        if fold(cell) not in names:
            word = cell[:40]
            how = file.hint("splits", f"test={word or 'WORD'}")
            errors.add(
                number, f"the split '{word}' is not train, validation or test; say which {how}"
            )
    return [names.get(fold(cell), "") for cell in column(rows, "split")]


def rows_to_score(rows: pd.DataFrame, file: TableFile, errors: RowErrors) -> pd.DataFrame:
    """Return the test rows if the table has other splits too, and otherwise all rows."""
    if not has_column(rows, "split"):
        return rows
    splits = stated_splits(rows, file, errors)
    errors.raise_any()
    if {"train", "validation"} == set(splits):
        raise UserError(f"{file.label} has train and validation rows, and no test rows to score.")
    if {"test"} < set(splits):
        rows = rows[[split == "test" for split in splits]]
        say(f"Scoring only the {len(rows):,} test rows, of {len(splits):,}.")
    return rows


def _groups(columns: GroupColumns) -> list[str]:
    """Return each row's group, named by its least value in the first column that has one."""
    from scipy.cluster.hierarchy import DisjointSet

    rows = [
        [(index, cell) for index, cell in enumerate(cells) if cell]
        for cells in zip(*columns.values(), strict=True)
    ]
    joined = DisjointSet(value for row in rows for value in row)
    for row in rows:
        for value in row[1:]:
            joined.merge(row[0], value)
    names = {joined[min(group)]: min(group)[1] for group in joined.subsets()}
    return [names[joined[row[0]]] for row in rows]


def _assign_splits(groups: Sequence[str], file: TableFile) -> list[str]:
    """Give each group a split. Groups are ranked by hash, so the rows' order does not matter."""
    ranked = sorted(set(groups), key=lambda group: digest([file.seed, group]))
    test = max(1, round(file.test_share * len(ranked)))
    validation = min(round(file.validation_share * len(ranked)), max(0, len(ranked) - test - 1))
    splits = ["test"] * test + ["validation"] * validation + ["train"] * len(ranked)
    chosen = dict(zip(ranked, splits, strict=False))
    return [chosen[group] for group in groups]


def _require_no_possible_patient_column(
    rows: pd.DataFrame, groups: list[str], unit: str, file: TableFile
) -> None:
    for header, cells in extra_columns(rows).items():
        if not _MAY_BE_PATIENT.fullmatch(header_key(header)):
            continue
        groups_of_each = pd.Series(groups).groupby(cells).nunique().drop("", errors="ignore")
        if len(groups_of_each) > 1 and groups_of_each.max() > 1:
            raise UserError(
                f"{file.label} states no split. Is '{header}' a patient or a study, whose rows "
                f"must stay together? If so, split {file.hint(SPLIT_BY, header)}; if not, "
                f"{file.hint(SPLIT_BY, STUDY if unit == STUDY else 'image')}."
            )


def _patient_columns(
    rows: pd.DataFrame, patient_ids: Sequence[str], file: TableFile
) -> GroupColumns:
    """Return the columns that group several images. A constant one is taken for a placeholder."""
    if file.split_by and header_key(file.split_by) == "image":
        return {}
    patients, studies, chosen = ([*map(fold, column(rows, x))] for x in (PATIENT, STUDY, SPLIT_BY))
    known = {PATIENT: patients, PATIENT_ID: patient_ids, STUDY: studies}
    varying: GroupColumns = {name: cells for name, cells in known.items() if len(set(cells)) > 1}
    if file.split_by:
        return {file.split_by: chosen} | varying
    return varying or {name: cells for name, cells in known.items() if any(cells)}


def drawn_splits(
    rows: pd.DataFrame, table: pd.DataFrame, file: TableFile, patient_ids: Sequence[str] = ()
) -> tuple[list[str], str]:
    """Return each row's split, and the unit that was kept whole. `patient_ids` are DICOM's."""
    columns = _patient_columns(rows, patient_ids, file)
    columns["image"] = [normalise_path(name) for name in table["image"]]
    if PIXELS in table:
        columns[PIXELS] = list(table[PIXELS])
    groups, unit = _groups(columns), next(iter(columns))
    if len(set(groups)) < 2 and unit != "image":
        raise UserError(
            f"{file.label} states no split, and all its rows are tied to one {unit}. If that is a "
            f"placeholder, split {file.hint(SPLIT_BY, 'image')}."
        )
    # An anonymiser may give each file a different PatientID, which then says nothing.
    ids_are_patients = PATIENT_ID in columns and len(set(patient_ids)) < table["image"].nunique()
    if not (file.split_by or PATIENT in columns or ids_are_patients):
        _require_no_possible_patient_column(rows, groups, unit, file)
    return _assign_splits(groups, file), PATIENT if unit == PATIENT_ID else unit


_GROUP_HEADERS = {header_key(x) for x in (GROUP, STUDY, *QUESTION_ALIASES[STUDY])}


def with_groups(
    table: pd.DataFrame,
    split_by: str | None,
    others: Mapping[str, Sequence[str]],
    ask: bool = False,
) -> pd.DataFrame:
    """Add `GROUP`, by which intervals are clustered, if `PATIENT` alone does not give the groups.

    They are those that a drawn split keeps whole. A column that may name patients, such as
    `case_id`, counts too; with `ask`, it is asked about. `others` are columns beside the table's.
    """
    chosen = header_key(split_by or "")
    if chosen == "image" or (GROUP in table and not chosen):
        return table
    columns: dict[str, Sequence[str]] = {**others, **dict(table.items())}
    names = [x for x in columns if chosen and header_key(x) == chosen]
    if chosen in map(header_key, QUESTION_ALIASES[PATIENT]) and PATIENT in table:
        names = names or [PATIENT]
    if chosen and not names:
        raise UserError(f"there is no column '{split_by}' to keep together")
    if (
        not names
        and PATIENT in table
        and table[PATIENT].ne("").all()
        and _joins(table, table[PATIENT])
    ):
        return table
    names += [x for x in columns if header_key(x) in _GROUP_HEADERS and len(set(columns[x])) > 1]
    if not names:
        possible = (x for x in columns if _MAY_BE_PATIENT.fullmatch(header_key(x)))
        names = [x for x in possible if _joins(table, columns[x])]
        if names and ask:
            raise UserError(
                f"Is '{names[0]}' a patient or a study, whose questions are not independent? "
                f"If so, give --split-by {names[0]}; if not, --split-by image."
            )
    if not names:
        return table
    if PATIENT in table and table[PATIENT].nunique() > 1:
        names.append(PATIENT)
    tied: GroupColumns = {name: list(map(fold, columns[name])) for name in names}
    table = table.assign(**{GROUP: _groups(tied | {"image": _image_names(table)})})
    table.attrs[GROUP] = names[0]
    return table


def _image_names(table: pd.DataFrame) -> list[str]:
    """Where images have no name, or all have one, each row stands for itself."""
    names = table[PIXELS if PIXELS in table else "image"]
    named = names.nunique() > 1
    return [f"image {name}" if named and name else f"row {row}" for row, name in enumerate(names)]


def _joins(table: pd.DataFrame, cells: Sequence[str]) -> bool:
    """Return whether the column has several values, and one of them has several images."""
    images = pd.Series(_image_names(table)).groupby(list(cells)).nunique().drop("", errors="ignore")
    return len(images) > 1 and images.max() > 1
