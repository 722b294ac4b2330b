"""The choices of a multiple-choice question: in columns, in a list, or in its own text."""

import ast
import re
from contextlib import suppress
from string import ascii_lowercase

from pipeline.datasets.table import fold
from pipeline.datasets.user.cells import SEVERAL
from pipeline.datasets.user.headers import CHOICE_COLUMNS

_LETTERED = re.compile(r"(?:^|(?<=[\s,;?:，；？：]))(?:\(([A-J])\)|([A-J])[).:：、])\s*")


def _in_text(text: str) -> list[str]:
    """What follows the letters A, B and so on. The last choice ends with its line."""
    marks: list[re.Match[str]] = []
    for mark in _LETTERED.finditer(text):
        place = ord(mark[1] or mark[2]) - ord("A")
        if place == 0 and len(marks) < 2:
            marks = [mark]
        elif place == len(marks):
            marks.append(mark)
    if len(marks) < 2:
        return []
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    choices = (
        text[mark.end() : end].partition("\n")[0] for mark, end in zip(marks, ends, strict=True)
    )
    return [choice.strip(" \t\r,;，；") for choice in choices]


def _in_cell(cell: str) -> list[str]:
    if cell.startswith("["):  # a list, as pandas writes one to CSV
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return [str(choice) for choice in ast.literal_eval(cell)]
    choices = re.split(f"[\t{SEVERAL}]", cell)
    return choices if choices[1:] else _in_text(cell) or choices


def choices_of(row: dict[str, str]) -> list[str]:
    """Without the letters that some files put before them."""
    if row.get("choices"):
        typed = _in_cell(row["choices"])
    elif row.get(CHOICE_COLUMNS[1]):
        typed = [row.get(name, "") for name in CHOICE_COLUMNS]
    else:
        return _in_text(row.get("question", "")) if "B" in row.get("question", "") else []
    lettered = zip(ascii_lowercase, typed, strict=False)
    choices = [" ".join(re.sub(rf"(?i)^\(?{x}[:.)]\s+", "", text).split()) for x, text in lettered]
    while choices and not choices[-1]:
        choices.pop()
    return choices


def chosen_letter(answer: str, choices: list[str]) -> str | None:
    """If the answer is a choice's letter, alone or before its text."""
    if fold(answer) in map(fold, choices):
        return None
    found = re.fullmatch(r"\(?([a-z])(?:[).:]\s*(.*))?", fold(answer))
    texts = dict(zip(ascii_lowercase, map(fold, choices), strict=False))
    if found and texts.get(found[1]) and found[2] in (None, "", texts[found[1]]):
        return found[1]
    return None
