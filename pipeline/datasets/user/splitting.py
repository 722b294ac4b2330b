"""A table's own split or, where it states none, one that parts no patient, study or image."""

import re
from collections.abc import Sequence

import pandas as pd

from pipeline.config.own_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import PATIENT, PIXELS, SPLIT_WORDS, fold, header_key
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.image_folder import plain_name
from pipeline.datasets.user.sheets import Rows, other_columns
from pipeline.errors import UserError
from pipeline.store.digests import digest

SPLIT_BY, STUDY = "split_by", "study"
_MAY_BE_PATIENT = re.compile(
    r"(patient|pat|pt|p|subject|case|study|exam|series|accession|video|participant|person)"
    r"(id|no|nr|num|number|name|code|key|uid)|subject|case|exam|series|accession|video|participant"
    r"|person|病人|患者(编号|id)?"
)


def stated_splits(rows: Rows, file: TableFile, findings: Findings) -> list[str]:
    names = SPLIT_WORDS | {fold(word): split for split, words in file.splits for word in words}
    for number, row in rows.items():
        if fold(row["split"]) not in names:
            findings.add(
                number,
                f"the split '{row['split'][:40]}' is not train, validation or test; say which it is "
                + file.hint("splits", f"test={row['split'][:40] or 'WORD'}"),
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


def _groups(ties: dict[str, Sequence[str]]) -> list[str]:
    """Rows that share a value in any column are one group. Its first column's values name it."""
    from scipy.cluster.hierarchy import DisjointSet

    rows = [
        [(n, x) for n, x in enumerate(cells) if x] for cells in zip(*ties.values(), strict=True)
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


def _require_no_doubtful_column(rows: Rows, groups: list[str], file: TableFile) -> None:
    for header, cells in other_columns(rows).items():
        if _MAY_BE_PATIENT.fullmatch(header_key(header)):
            spread = pd.Series(groups).groupby(cells).nunique().drop("", errors="ignore")
            if len(spread) > 1 and spread.max() > 1:
                raise UserError(
                    f"{file.label} states no split. Is '{header}' a patient or a study, whose rows "
                    f"must stay together? If so, split {file.hint(SPLIT_BY, header)}; if not, "
                    f"{file.hint(SPLIT_BY, 'image')}."
                )


def drawn_splits(rows: Rows, table: pd.DataFrame, file: TableFile) -> tuple[list[str], str]:
    """Each row's split, and what was kept together. `table` has the images and the patients."""
    ties: dict[str, Sequence[str]] = {}
    if file.split_by and header_key(file.split_by) != "image":
        ties[file.split_by] = [fold(row[SPLIT_BY]) for row in rows.values()]
    elif not file.split_by:
        ties[PATIENT] = list(table[PATIENT]) if PATIENT in table else []
        ties[STUDY] = [fold(row.get(STUDY, "")) for row in rows.values()]
    ties["image"] = [plain_name(name) for name in table["image"]]
    ties[PIXELS] = list(table[PIXELS]) if PIXELS in table else []
    ties = {name: cells for name, cells in ties.items() if any(cells)}
    groups, unit = _groups(ties), next(iter(ties))
    if len(set(groups)) < 2 and unit != "image":
        raise UserError(
            f"{file.label} states no split, and all its rows are tied to one {unit}. If that is a "
            f"placeholder, split {file.hint(SPLIT_BY, 'image')}."
        )
    if not file.split_by and PATIENT not in ties:
        _require_no_doubtful_column(rows, groups, file)
    return _drawn(groups, file), unit
