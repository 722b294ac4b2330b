"""What the columns that we do not know say against matching rows by their order."""

import re
from collections import Counter

from pipeline.config.own_datasets import TableFile
from pipeline.datasets.table import ID, fold
from pipeline.datasets.user.sheets import OTHER, Rows, other_columns
from pipeline.evaluation.same_question import asks, path_steps, plain_words

SAMPLED = 50
_NUMBERED = re.compile(r"(\D*)([0-9]{1,18})")
_ID_HEADER = re.compile(r"(?i)(id|idx|index|no|num|number|key|row|^column 1|^unnamed.*)$")
_WORKER_HEADER = re.compile(r"(?i)((local|global).?)?rank|(gpu|device|worker|process)(.?id)?")
Columns = dict[str, list[str]]


def counts_rows(cells: list[str]) -> bool:
    """Whether they are 0, 1, 2 and so on, or count from 1."""
    return any(cells == [str(start + place) for place in range(len(cells))] for start in (0, 1))


def is_reordered(cells: list[str], true: list[str]) -> bool:
    return cells != true and Counter(cells) == Counter(true)


def _is_shuffled_numbering(header: str, cells: list[str], by_header: bool) -> bool:
    """Numbers that are all there but out of order or, `by_header`, any that it calls ids."""
    numbered = [found for found in map(_NUMBERED.fullmatch, cells) if found]
    numbers = [int(found[2]) for found in numbered]
    if len(set(numbers)) < len(cells) or len({found[1] for found in numbered}) > 1:
        return False
    is_range = max(numbers) - min(numbers) + 1 == len(numbers) > 3
    is_id = by_header and bool(_ID_HEADER.search(header))
    return numbers != sorted(numbers) and (is_range or is_id)


def _has_other_questions(cells: list[str], questions: list[str]) -> bool:
    """Whether a prompt holds some question, and not that of its own row."""
    distinct = [f" {text} " for text in set(map(plain_words, questions)) if len(text) > 8]
    for place in range(0, len(cells), max(1, len(cells) // SAMPLED)):
        prompt = f" {plain_words(cells[place])} "
        if not asks(cells[place], questions[place]) and any(text in prompt for text in distinct):
            return True
    return False


def _reordered_column(cells: list[str], truth: Columns) -> str | None:
    """The test set's column that `cells` repeat in another order."""
    if "question" in truth and _has_other_questions(cells, truth["question"]):
        return "question"
    if "image" in truth:
        given, true = ([path_steps(x)[0] for x in paths] for paths in (cells, truth["image"]))
        if is_reordered(given, true):
            return "image"
    for name, true in truth.items():
        # A model's own answers may well be as many of each as the true ones.
        if name.removeprefix(OTHER) != "answer" and is_reordered(cells, true):
            return name
    return None


def _remedy(
    header: str, cells: list[str], twin: str | None, file: TableFile, against: TableFile | None
) -> str:
    is_unique = len(set(cells)) == len(cells)
    if twin in (ID, "image", "question"):
        return f"; name it {file.hint('columns', f'{twin}={header}')}"
    if twin and against and is_unique:
        theirs = against.hint("columns", f"{ID}={twin.removeprefix(OTHER)}")
        return f"; name it {file.hint('columns', f'{ID}={header}')} and {theirs}"
    if counts_rows(sorted(cells, key=lambda cell: (len(cell), cell))):
        return f"; name it {file.hint('columns', f'{ID}={header}')}"
    return "; give each row its question's id, or its image and question"


def objection(said: Rows, truth: Rows, file: TableFile, against: TableFile | None) -> str | None:
    """Why the rows of `said` cannot be those of `truth` in turn, if a column shows that."""
    if not (others := other_columns(said)):
        return None
    has_ids = any(row.get(ID) for row in said.values())
    names = next(iter(truth.values()))
    known = {name: [fold(row[name]) for row in truth.values()] for name in names}
    for header, typed in others.items():
        cells = list(map(fold, typed))
        if cells in known.values():
            continue
        twin = _reordered_column(cells, known)
        has_workers = not has_ids and _WORKER_HEADER.fullmatch(header) and len(set(cells)) > 1
        if twin or has_workers or _is_shuffled_numbering(header, cells, by_header=not has_ids):
            remedy = _remedy(header, cells, twin, file, against)
            return f"its column '{header}' shows that its rows are in another order{remedy}"
    return None
