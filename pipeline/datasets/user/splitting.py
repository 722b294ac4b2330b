"""A table's own split or, where it states none, one that parts no patient, study or image."""

import re
from collections.abc import Sequence

import pandas as pd

from pipeline.config.user_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import PATIENT, PIXELS, SPLIT_WORDS, fold, header_key
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.image_folder import plain_name
from pipeline.datasets.user.sheets import Rows, other_columns
from pipeline.errors import UserError
from pipeline.store.digests import digest

SPLIT_BY, STUDY, PATIENT_ID = "split_by", "study", "DICOM PatientID"
Ties = dict[str, Sequence[str]]
"""Columns by name. Rows that have the same value in one of them belong together."""
_MAY_BE_PATIENT = re.compile(
    r"(patient|pat|pt|p|subject|case|study|exam|series|accession|video|participant|person)"
    r"(id|no|nr|num|number|name|code|key|uid)|subject|case|exam|series|accession|video|participant"
    r"|person|病人|患者(编号|id)?"
)


def stated_splits(rows: Rows, file: TableFile, findings: Findings) -> list[str]:
    names = SPLIT_WORDS | {fold(word): split for split, words in file.splits for word in words}
    for number, row in rows.items():
        if fold(row["split"]) not in names:
            word = row["split"][:40]
            how = file.hint("splits", f"test={word or 'WORD'}")
            findings.add(
                number, f"the split '{word}' is not train, validation or test; say which {how}"
            )
    return [names.get(fold(row["split"]), "") for row in rows.values()]


def scored_split(rows: Rows, file: TableFile, findings: Findings) -> Rows:
    """All rows or, where a split column tells test rows from others, the test rows."""
    if not any(row.get("split") for row in rows.values()):
        return rows
    splits = dict(zip(rows, stated_splits(rows, file, findings), strict=True))
    findings.refuse_any()
    if {"train", "validation"} == set(splits.values()):
        raise UserError(f"{file.label} has train and validation rows, and no test rows to score.")
    if {"test"} < set(splits.values()):
        rows = {number: row for number, row in rows.items() if splits[number] == "test"}
        say(f"Scoring only the {len(rows):,} test rows, of {len(splits):,}.")
    return rows


def _groups(ties: Ties) -> list[str]:
    """Each row's group, which is named by its least value in the first column that has one."""
    from scipy.cluster.hierarchy import DisjointSet

    rows = [
        [(column, cell) for column, cell in enumerate(cells) if cell]
        for cells in zip(*ties.values(), strict=True)
    ]
    joined = DisjointSet(value for row in rows for value in row)
    for row in rows:
        for value in row[1:]:
            joined.merge(row[0], value)
    names = {joined[min(group)]: min(group)[1] for group in joined.subsets()}
    return [names[joined[row[0]]] for row in rows]


def _drawn(groups: Sequence[str], file: TableFile) -> list[str]:
    """Whole groups go to one split. Their hashes rank them, so the rows' order does not matter."""
    ranked = sorted(set(groups), key=lambda group: digest([file.seed, group]))
    test = max(1, round(file.test_share * len(ranked)))
    validation = min(round(file.validation_share * len(ranked)), max(0, len(ranked) - test - 1))
    splits = ["test"] * test + ["validation"] * validation + ["train"] * len(ranked)
    chosen = dict(zip(ranked, splits, strict=False))
    return [chosen[group] for group in groups]


def _require_no_doubtful_column(rows: Rows, groups: list[str], unit: str, file: TableFile) -> None:
    for header, cells in other_columns(rows).items():
        if not _MAY_BE_PATIENT.fullmatch(header_key(header)):
            continue
        groups_of_each = pd.Series(groups).groupby(cells).nunique().drop("", errors="ignore")
        if len(groups_of_each) > 1 and groups_of_each.max() > 1:
            raise UserError(
                f"{file.label} states no split. Is '{header}' a patient or a study, whose rows "
                f"must stay together? If so, split {file.hint(SPLIT_BY, header)}; if not, "
                f"{file.hint(SPLIT_BY, STUDY if unit == STUDY else 'image')}."
            )


def _wider_ties(rows: Rows, patient_ids: Sequence[str], file: TableFile) -> Ties:
    """Those that join several images. One that has a single value throughout is a placeholder."""
    if file.split_by and header_key(file.split_by) == "image":
        return {}

    def column(name: str) -> list[str]:
        return [fold(row.get(name, "")) for row in rows.values()]

    known = {PATIENT: column(PATIENT), PATIENT_ID: patient_ids, STUDY: column(STUDY)}
    ties: Ties = {name: cells for name, cells in known.items() if len(set(cells)) > 1}
    if file.split_by:
        return {file.split_by: column(SPLIT_BY)} | ties
    return ties or {name: cells for name, cells in known.items() if any(cells)}


def drawn_splits(
    rows: Rows, table: pd.DataFrame, file: TableFile, patient_ids: Sequence[str] = ()
) -> tuple[list[str], str]:
    """Each row's split, and what was kept together. `patient_ids` are those of DICOM headers."""
    ties = _wider_ties(rows, patient_ids, file)
    ties["image"] = [plain_name(name) for name in table["image"]]
    if PIXELS in table:
        ties[PIXELS] = list(table[PIXELS])
    groups, unit = _groups(ties), next(iter(ties))
    if len(set(groups)) < 2 and unit != "image":
        raise UserError(
            f"{file.label} states no split, and all its rows are tied to one {unit}. If that is a "
            f"placeholder, split {file.hint(SPLIT_BY, 'image')}."
        )
    # An anonymiser may give each file a PatientID of its own, which then says nothing.
    ids_say_who = PATIENT_ID in ties and len(set(patient_ids)) < table["image"].nunique()
    if not (file.split_by or PATIENT in ties or ids_say_who):
        _require_no_doubtful_column(rows, groups, unit, file)
    return _drawn(groups, file), PATIENT if unit == PATIENT_ID else unit
