"""Answers as datasets really have them: several accepted, sets of labels, votes, or a choice."""

import re
from collections import Counter
from string import ascii_lowercase

from pipeline.config.user_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import ACCEPTED, CHOICES, fold
from pipeline.datasets.user.cells import SEVERAL
from pipeline.datasets.user.choices import choices_of, chosen_letter
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.sheets import Rows
from pipeline.datasets.votes import VOTERS, VOTES, normalise, trim
from pipeline.errors import UserError

NO_LABELS = "none"
"""The spelling of the empty set."""
ALL_ANSWERS = "accepted_answers"
"""The header under which `predictions` writes a question's accepted answers or votes."""
_YES_NO = re.compile(r"yes|no|y(es)?[\W_]*(or )?no?|binary")
_TAGGED = re.compile(r"(?is).*<answer>(.+?)</answer>")
Columns = dict[str, list[str]]


def label_set(text: str, mark: str) -> str:
    """One spelling for a set of labels, whatever their order."""
    labels = {fold(label) for part in text.split(SEVERAL) for label in part.split(mark)}
    return f"{mark.strip()} ".join(sorted(labels - {""})) or (text and NO_LABELS)


def answered(rows: Rows, file: TableFile, findings: Findings) -> Rows:
    """Without the rows that have no answer. The empty list is one if answers are sets."""
    missing = ("",) if file.labels else ("", SEVERAL)
    empty = [findings.place(number) for number, row in rows.items() if row["answer"] in missing]
    if len(empty) == len(rows):
        raise UserError(f"{findings.file} has no row with an answer.")
    if empty:
        places = "; ".join(f"{name}, row {row}" for name, row in empty[:5])
        count = "1 row has no answer, and is"
        if empty[1:]:
            count = f"{len(empty):,} rows have no answer, and are"
        say(f"{count} left out: {places}{' and more' if empty[5:] else ''}.")
    return {number: row for number, row in rows.items() if row["answer"] not in missing}


def _answer_cell(row: dict[str, str]) -> str:
    if row.get(ALL_ANSWERS):
        return row[ALL_ANSWERS].replace("\t", SEVERAL)
    tagged = _TAGGED.match(row["answer"]) if "</" in row["answer"] else None
    return tagged[1].strip() if tagged else row["answer"]


def _several_answers(cells: list[str], mark: str) -> Columns:
    """Ten in every row are votes, and the commonest stands for them. Otherwise the first does."""
    lists = []
    for cell in cells:
        lists.append([x for x in cell.replace(mark, SEVERAL).split(SEVERAL) if x.strip()] or [cell])
    if all(len(answers) == VOTERS for answers in lists):
        return {
            "answer": [Counter(map(normalise, x)).most_common(1)[0][0] or x[0] for x in lists],
            VOTES: ["\t".join(trim(vote).lower() for vote in votes) for votes in lists],
        }
    return {
        "answer": [answers[0].strip() for answers in lists],
        ACCEPTED: ["\t".join(map(fold, answers)) for answers in lists],
    }


def answer_columns(rows: Rows, file: TableFile) -> Columns:
    """Each row's one `answer` as typed, and the further columns that the table needs."""
    cells = list(map(_answer_cell, rows.values()))
    columns = {"answer": cells}
    if file.labels:
        columns["answer"] = [label_set(cell, file.labels) for cell in cells]
    elif file.alternatives or any(SEVERAL in cell for cell in cells):
        columns = _several_answers(cells, file.alternatives or SEVERAL)
    choices = ["\t".join(choices_of(row)) for row in rows.values()]
    if any(choices):
        columns[CHOICES] = choices
    return columns


def with_choices_spelled_out(columns: Columns) -> Columns:
    """A classifier learns a choice's text, since its letter means nothing. Both stay right."""
    if CHOICES not in columns or VOTES in columns:
        return columns
    answers = list(columns["answer"])
    accepted = list(columns.get(ACCEPTED) or map(fold, answers))
    for place, cell in enumerate(columns[CHOICES]):
        choices = cell.split("\t")
        if letter := chosen_letter(answers[place], choices):
            answers[place] = choices[ascii_lowercase.index(letter)]
            accepted[place] = f"{fold(answers[place])}\t{accepted[place]}"
    if answers == columns["answer"]:
        return columns
    return columns | {"answer": answers, ACCEPTED: accepted}


def answer_type(cell: str) -> str:
    """`Open-ended` is open, and `CLOSE` closed."""
    return next((kind for kind in ("open", "closed") if fold(cell).startswith(kind[:5])), "")


def answer_types(rows: Rows, file: TableFile) -> list[str]:
    """Once any row has a type, each is open or closed, so that none drops out of both accuracies.

    `yes/no` is closed, and other words are open. A row without one goes by its answer.
    """
    cells = [fold(row.get("answer_type", "")) for row in rows.values()]
    if not any(cells):
        return cells
    stated = {cell: answer_type(cell) for cell in set(cells)}
    if other := sorted(cell or "(empty)" for cell, kind in stated.items() if not kind):
        say(
            f"{file.label}: answer types beside open and closed count as closed if they are "
            f"yes/no, and otherwise as open: {', '.join(other[:10])}"
        )
    return [
        stated[cell] or ("closed" if _YES_NO.fullmatch(cell or fold(row["answer"])) else "open")
        for cell, row in zip(cells, rows.values(), strict=True)
    ]
