"""Answers as datasets really have them: several accepted, sets of labels, votes, or a choice."""

import re
from collections import Counter
from string import ascii_lowercase

from pipeline.config.own_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import ACCEPTED, CHOICES, fold
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.sheets import SEVERAL, Rows
from pipeline.datasets.votes import VOTERS, VOTES, normalise, trim
from pipeline.errors import UserError

LETTERS = ascii_lowercase[:8]
CHOICE_COLUMNS = [f"choice_{letter}" for letter in LETTERS]
USUAL = {
    "id": ("question_id", "qid", "id", "qa_id"),
    "image": ("image_name", "img_name", "image_path", "file_name", "figure_path", "image_id"),
    "question": ("prompt", "text"),
    "answer": ("answers", "ground_truth", "gt", "gt_answer", "true_answer", "reference"),
    "choices": ("options",),
    **{f"choice_{letter}": (f"option_{letter}",) for letter in LETTERS},
}


def label_set(text: str, mark: str) -> str:
    """One spelling for a set of labels, whatever their order."""
    labels = {fold(label) for part in text.split(SEVERAL) for label in part.split(mark)}
    return f"{mark.strip()} ".join(sorted(labels - {""}))


def answered(rows: Rows, findings: Findings) -> Rows:
    """Without the rows that have no answer."""
    if empty := [findings.place(number) for number, row in rows.items() if not row["answer"]]:
        if len(empty) == len(rows):
            raise UserError(f"{findings.file} has no row with an answer.")
        places = "; ".join(f"{file}, row {row}" for file, row in empty[:5])
        count = (
            f"{len(empty):,} rows have no answer, and are"
            if empty[1:]
            else "1 row has no answer, and is"
        )
        say(f"{count} left out: {places}{' and more' * (len(empty) > 5)}.")
    return {number: row for number, row in rows.items() if row["answer"]}


def _choices(row: dict[str, str]) -> str:
    """Without the letters that some files put before them."""
    typed = (
        row["choices"].split(SEVERAL)
        if row.get("choices")
        else [row.get(x, "") for x in CHOICE_COLUMNS]
    )
    plain = (
        re.sub(rf"(?i)^\(?{x}[:.)]\s+", "", y) for x, y in zip(ascii_lowercase, typed, strict=False)
    )
    return "\t".join(" ".join(text.split()) for text in plain).rstrip("\t")


def answer_columns(rows: Rows, file: TableFile) -> dict[str, list[str]]:
    """Each row's one `answer` as typed, and the further columns that the table needs.

    Ten answers in every row are votes, and the commonest stands for them. Otherwise the first does.
    """
    cells = [row["answer"] for row in rows.values()]
    columns = {"answer": cells}
    if file.labels:
        columns["answer"] = [label_set(cell, file.labels) for cell in cells]
    elif file.alternatives or any(SEVERAL in cell for cell in cells):
        mark = file.alternatives or SEVERAL
        lists = [
            [x for x in cell.replace(mark, SEVERAL).split(SEVERAL) if x.strip()] or [cell]
            for cell in cells
        ]
        if all(len(answers) == VOTERS for answers in lists):
            columns["answer"] = [
                Counter(map(normalise, x)).most_common(1)[0][0] or x[0] for x in lists
            ]
            columns[VOTES] = ["\t".join(trim(vote).lower() for vote in x) for x in lists]
        else:
            columns["answer"] = [answers[0].strip() for answers in lists]
            columns[ACCEPTED] = ["\t".join(map(fold, answers)) for answers in lists]
    if {"choices", *CHOICE_COLUMNS} & next(iter(rows.values())).keys():
        columns[CHOICES] = list(map(_choices, rows.values()))
    return columns
