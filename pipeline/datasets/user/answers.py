"""Answers as datasets have them: a choice, several accepted answers, votes, or a set of labels."""

import ast
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from string import ascii_lowercase
from typing import Any

import pandas as pd

from pipeline.config.user_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import ACCEPTED, CHOICES, fold
from pipeline.datasets.user.headers import EXPLICIT_TRUTH, POSSIBLE_TRUTH
from pipeline.datasets.user.rows import (
    CHOICE_COLUMNS,
    LIST_SEPARATOR,
    RowErrors,
    cell_key,
    cell_text,
    column,
    extra_columns,
)
from pipeline.datasets.votes import VOTERS, VOTES, normalise, trim
from pipeline.errors import UserError

NO_LABELS = "none"
"""The spelling of the empty set."""
ALL_ANSWERS = "accepted_answers"
"""The header under which `predictions` writes a question's accepted answers or votes."""
_YES_NO = re.compile(r"yes|no|y(es)?[\W_]*(or )?no?|binary")
_TAGGED = re.compile(r"(?is).*<answer>(.+?)</answer>")
Columns = dict[str, list[str]]
_LETTERED = re.compile(r"(?:^|(?<=[\s,;?:，；？：]))(?:\(([A-J])\)|([A-J])[).:：、])\s*")


def choices_in_text(text: str) -> list[str]:
    """Return the text after each of the letters A, B and so on, up to the end of its line."""
    marks: list[re.Match[str]] = []
    for mark in _LETTERED.finditer(text):
        index = ord(mark[1] or mark[2]) - ord("A")
        if index == 0 and len(marks) < 2:
            marks = [mark]
        elif index == len(marks):
            marks.append(mark)
    if len(marks) < 2:
        return []
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    choices = (
        text[mark.end() : end].partition("\n")[0] for mark, end in zip(marks, ends, strict=True)
    )
    return [choice.strip(" \t\r,;，；") for choice in choices]


def _literal(cell: Any) -> Any:
    """Parse a list or an object as pandas writes one to CSV, and return any other cell as it is."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(cell)
    return cell


def looks_like_choices(cell: Any, answer: str) -> bool:
    """Return whether the cell lists texts, of which the answer could be one's letter."""
    value = _literal(cell)
    if isinstance(value, dict) and list(map(cell_key, value)) == [*ascii_lowercase[: len(value)]]:
        value = list(value.values())
    elif isinstance(value, str):
        value = choices_in_text(value)
    if not isinstance(value, list) or any(isinstance(item, list | dict) for item in value):
        return False
    # Other such lists have the letters themselves, their probabilities, or the images.
    no_choice = re.compile(r"(?i)[a-z]|-?\d+\.\d{3,}(e-?\d+)?|.*\.(png|jpe?g)|")
    has_texts = not all(no_choice.fullmatch(cell_text(item)) for item in value)
    return len(value) > 1 and has_texts and fold(answer) in [*ascii_lowercase[: len(value)]]


def _choices_in_cell(cell: str) -> list[str]:
    if isinstance(value := _literal(cell), list | dict):
        return list(map(str, value.values() if isinstance(value, dict) else value))
    choices = re.split(f"[\t{LIST_SEPARATOR}]", cell)
    return choices if choices[1:] else choices_in_text(cell) or choices


@lru_cache(2**16)
def _without_letter(letter: str, text: str) -> str:
    return " ".join(re.sub(rf"(?i)^\(?{letter}[:.)]\s+", "", text).split())


def _choices(question: str, cell: str, lettered: Sequence[str]) -> list[str]:
    if cell:
        typed: Sequence[str] = _choices_in_cell(cell)
    elif lettered[1]:
        typed = lettered
    else:
        return choices_in_text(question) if "B" in question else []
    letters = zip(ascii_lowercase, typed, strict=False)
    choices = [_without_letter(letter, text) for letter, text in letters]
    while choices and not choices[-1]:
        choices.pop()
    return choices


def choice_cells(rows: pd.DataFrame) -> list[str]:
    """Return each row's choices, joined by tabs and without their letters.

    They come from a list in one cell, from a column for each letter, or from the question's text.
    """
    lettered = zip(*(column(rows, name) for name in CHOICE_COLUMNS), strict=True)
    choices = map(_choices, column(rows, "question"), column(rows, CHOICES), lettered)
    return list(map("\t".join, choices))


def _chosen_letter(answer: str, choices: list[str]) -> str | None:
    """Return the letter, if the answer is a choice's letter, alone or before the choice's text."""
    if fold(answer) in map(fold, choices):
        return None
    match = re.fullmatch(r"\(?([a-z])(?:[).:]\s*(.*))?", fold(answer))
    texts = dict(zip(ascii_lowercase, map(fold, choices), strict=False))
    if match and texts.get(match[1]) and match[2] in (None, "", texts[match[1]]):
        return match[1]
    return None


def label_set(text: str, mark: str) -> str:
    """Return one spelling for a set of labels, whatever their order."""
    labels = {fold(label) for part in text.split(LIST_SEPARATOR) for label in part.split(mark)}
    return f"{mark.strip()} ".join(sorted(labels - {""})) or (text and NO_LABELS)


def drop_unanswered(rows: pd.DataFrame, file: TableFile, errors: RowErrors) -> pd.DataFrame:
    """Drop the rows without an answer. If answers are sets, the empty list is an answer."""
    missing = ("",) if file.labels else ("", LIST_SEPARATOR)
    answered = rows[[cell not in missing for cell in column(rows, "answer")]]
    if answered.empty:
        message = f"{errors.label} has no row with an answer."
        if others := ", ".join(extra_columns(rows))[:300]:
            naming = file.hint("columns", "answer=HEADER")
            message += f" If it is in another column ({others}), name that {naming}."
        raise UserError(message)
    if empty := rows.index.difference(answered.index).tolist():
        places = "; ".join(f"{name}, row {row}" for name, row in map(errors.locate, empty[:5]))
        count = "1 row has no answer, and is"
        if empty[1:]:
            count = f"{len(empty):,} rows have no answer, and are"
        say(f"{count} left out: {places}{' and more' if empty[5:] else ''}.")
    return answered


def require_one_truth(rows: pd.DataFrame, file: TableFile) -> None:
    """Raise if another column may have the true answers, while `answer` has the model's."""
    if "answer" in file.columns:
        return
    answers, replies = column(rows, "answer"), column(rows, "prediction")
    for header, cells in extra_columns(rows).items():
        is_rival = cell_key(header) in map(cell_key, EXPLICIT_TRUTH)
        if cell_key(header) in POSSIBLE_TRUTH:
            is_rival = all(fold(x) in fold(y) for x, y in zip(answers, replies, strict=True))
        if is_rival and list(map(fold, cells)) != list(map(fold, answers)):
            raise UserError(
                f"{file.label}: the true answer could be '{header}', which differs from the column "
                f"that would be read. Name one {file.hint('columns', f'answer={header}')}."
            )


def _answer_cell(answer: str, accepted: str) -> str:
    if accepted:
        return accepted.replace("\t", LIST_SEPARATOR)
    tagged = _TAGGED.match(answer) if "</" in answer else None
    return tagged[1].strip() if tagged else answer


def _several_answers(cells: list[str], mark: str) -> Columns:
    """Read lists of answers as votes if every row has ten, and otherwise as accepted answers.

    The `answer` column gets the commonest vote, or the first accepted answer.
    """
    lists = []
    for cell in cells:
        lists.append(
            [x for x in cell.replace(mark, LIST_SEPARATOR).split(LIST_SEPARATOR) if x.strip()]
            or [cell]
        )
    if all(len(answers) == VOTERS for answers in lists):
        return {
            "answer": [Counter(map(normalise, x)).most_common(1)[0][0] or x[0] for x in lists],
            VOTES: ["\t".join(trim(vote).lower() for vote in votes) for votes in lists],
        }
    return {
        "answer": [answers[0].strip() for answers in lists],
        ACCEPTED: ["\t".join(map(fold, answers)) for answers in lists],
    }


def answer_columns(rows: pd.DataFrame, file: TableFile) -> Columns:
    """Return `answer` as typed and, where the table has them, votes, accepted answers, choices."""
    cells = list(map(_answer_cell, column(rows, "answer"), column(rows, ALL_ANSWERS)))
    columns = {"answer": cells}
    if file.labels:
        columns["answer"] = [label_set(cell, file.labels) for cell in cells]
    elif file.alternatives or any(LIST_SEPARATOR in cell for cell in cells):
        columns = _several_answers(cells, file.alternatives or LIST_SEPARATOR)
    if any(choices := choice_cells(rows)):
        columns[CHOICES] = choices
    return columns


def with_numbers_as_letters(columns: Columns, file: TableFile) -> Columns:
    """If the answers are their choices' numbers, replace them by the letters. Both count."""
    if CHOICES not in columns or columns.keys() & {VOTES, ACCEPTED}:
        return columns
    answers = list(columns["answer"])
    choices = {x: cell.split("\t") for x, cell in enumerate(columns[CHOICES]) if cell}
    if not all(re.fullmatch(r"[0-9]{1,2}(\.0)?", answers[x]) for x in choices):
        return columns
    numbers = {x: int(float(answers[x])) for x in choices}
    are_texts = all(answers[x] in choices[x] for x in choices)
    fitting = [
        first
        for first in ([int(file.first_choice)] if file.first_choice else [0, 1])
        if all(0 <= numbers[x] - first < len(choices[x]) for x in choices)
    ]
    if not file.first_choice and (are_texts or any(numbers[x] > len(choices[x]) for x in choices)):
        return columns
    if len(fitting) != 1:
        raise UserError(
            f"{file.label}: its answers seem to be the choices' numbers. Do they all count from 0, "
            f"or all from 1? Say which {file.hint('first_choice', '0')}."
        )
    accepted = list(map(fold, answers))
    for index, number in numbers.items():
        letter = ascii_lowercase[number - fitting[0]]
        is_a_text = {str(number), f"{number}.0"} & set(map(normalise, choices[index]))
        accepted[index] = letter if is_a_text else f"{letter}\t{number}"
        answers[index] = letter.upper()
    return columns | {"answer": answers, ACCEPTED: accepted}


def with_choices_spelled_out(columns: Columns) -> Columns:
    """Replace an answer's letter by its choice's text, for a classifier to learn. Both count."""
    if CHOICES not in columns or VOTES in columns:
        return columns
    answers = list(columns["answer"])
    accepted = list(columns.get(ACCEPTED) or map(fold, answers))
    for index, cell in enumerate(columns[CHOICES]):
        choices = cell.split("\t")
        if letter := _chosen_letter(answers[index], choices):
            answers[index] = choices[ascii_lowercase.index(letter)]
            accepted[index] = f"{fold(answers[index])}\t{accepted[index]}"
    if answers == columns["answer"]:
        return columns
    return columns | {"answer": answers, ACCEPTED: accepted}


def answer_type(cell: str) -> str:
    """Return `open` or `closed` for spellings such as `Open-ended` and `CLOSE`, or else ""."""
    return next((kind for kind in ("open", "closed") if fold(cell).startswith(kind[:5])), "")


def answer_types(rows: pd.DataFrame, file: TableFile) -> list[str]:
    """Return `open` or `closed` for every row, if any row has a type.

    So no row drops out of both accuracies. `yes/no` is closed, and other words are open. A row
    without a type goes by its answer.
    """
    cells = list(map(fold, column(rows, "answer_type")))
    if not any(cells):
        return cells
    stated = {cell: answer_type(cell) for cell in set(cells)}
    if other := sorted(cell or "(empty)" for cell, kind in stated.items() if not kind):
        say(
            f"{file.label}: answer types beside open and closed count as closed if they are "
            f"yes/no, and otherwise as open: {', '.join(other[:10])}"
        )
    return [
        stated[cell] or ("closed" if _YES_NO.fullmatch(cell or fold(answer)) else "open")
        for cell, answer in zip(cells, column(rows, "answer"), strict=True)
    ]
