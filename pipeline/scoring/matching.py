"""Which row of a file of predictions answers which test question."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from pipeline.config.user_datasets import TableFile
from pipeline.datasets.table import ID, fold
from pipeline.datasets.user.cells import SEVERAL
from pipeline.datasets.user.sheets import OTHER, Rows, other_columns
from pipeline.errors import UserError

_EXTENSION = re.compile(r"\.(png|jpe?g|tiff?|dcm|dicom|ima)$")


@lru_cache(2**16)
def plain_words(question: str) -> str:
    """Without case and punctuation. Chinese has no spaces, so each character counts as a word."""
    return " ".join(re.findall(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+", question.casefold()))


@lru_cache(2**16)
def path_steps(image: str) -> tuple[str, ...]:
    """A path from its end, without its extension. The first of several stands for them."""
    path = _EXTENSION.sub("", image.partition(SEVERAL)[0].casefold())
    return tuple(reversed(path.replace("\\", "/").split("/")))


def same_image(first: str, second: str) -> bool:
    """One path may be longer than the other."""
    return all(x == y for x, y in zip(path_steps(first), path_steps(second), strict=False))


def asks(prompt: str, question: str) -> bool:
    """A prompt may put instructions around the question."""
    return prompt == question or f" {plain_words(question)} " in f" {plain_words(prompt)} "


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


Pairs = dict[int, int]
"""The prediction's row by the question's."""
BY_ID, BY_ORDER = "question id", "order"
LISTED = 10
_AGREES = {"question": asks, "image": same_image}
_TRUE_ANSWERS = re.compile(
    r"(?i)target|labels?|gt|gold|solution|ground.?truth|reference|.*answers?"
)
_MODELS_ANSWERS = re.compile(r"(?i)pred|model|final|pars|extract|generat")


class Match(NamedTuple):
    pairs: Pairs
    how: str


class Unmatched(UserError):
    """No way of matching fits."""


class _Mismatch(Exception):
    """Why one way of matching does not fit."""


def true_answer(row: dict[str, str]) -> str:
    return fold(row["answer"])


def _id(row: dict[str, str]) -> str:
    """pandas writes 7 as 7.0 in a column that has a gap."""
    return row[ID].removesuffix(".0")


def _has(rows: Rows, name: str) -> bool:
    return any(row.get(name) for row in rows.values())


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED:,} more" if names[LISTED:] else ""
    return ", ".join(names[:LISTED]) + more


class _Matching:
    """`shared` are the texts that both sides have. They must agree, whatever the way."""

    def __init__(self, said: Rows, truth: Rows, file: TableFile, against: TableFile | None) -> None:
        self.said, self.truth, self.file, self.against = said, truth, file, against
        self.ids = list(map(_id, said.values())) if _has(said, ID) else []
        self.shared = [
            name for name in ("image", "question") if _has(said, name) and _has(truth, name)
        ]
        if "image" in self.shared and len({row["image"] for row in said.values()}) == 1 < len(said):
            self.shared.remove("image")  # one blank image stood for all

    def ways(self) -> dict[str, Callable[[], Pairs]]:
        """The surest first."""
        ways = {BY_ID: self.by_id} if self.ids and _has(self.truth, ID) else {}
        if len(self.shared) == 2:
            ways["image and question"] = self.by_text
        ways[BY_ORDER] = self.by_order
        if len(self.shared) == 1:
            ways[self.shared[0]] = self.by_text
        return ways

    def _checked(self, pairs: Pairs, how: str) -> Pairs:
        # Ids that only count the rows say no more than their order does.
        rests_on_order = not self.ids or (counts_rows(self.ids) and ID not in self.file.columns)
        if rests_on_order and len(self.shared) < 2:
            truth = {asked: self.truth[asked] for asked in pairs}
            if reason := objection(self.said, truth, self.file, self.against):
                raise _Mismatch(reason)
        for name in self.shared:
            for asked, answered in pairs.items():
                given, true = self.said[answered][name], self.truth[asked][name]
                if given and not _AGREES[name](given, true):
                    raise _Mismatch(f"by {how}, the {name} '{given[:60]}' would meet '{true[:60]}'")
        return pairs

    def by_id(self) -> Pairs:
        places = {_id(row): number for number, row in self.truth.items()}
        if len(places) < len(self.truth):
            raise _Mismatch("the dataset's own ids repeat")
        counts = Counter(self.ids)
        faults = {
            "more than once": [name for name, count in counts.items() if count > 1],
            "not among the test questions": [x or "(empty)" for x in counts if x not in places],
        }
        if reasons := [f"id {_listed(names)}: {fault}" for fault, names in faults.items() if names]:
            raise _Mismatch("; ".join(reasons))
        return self._checked({places[_id(row)]: number for number, row in self.said.items()}, "id")

    def _require_no_unnamed_ids(self) -> None:
        """The test set may have the predictions' ids under a header that we do not know."""
        if not self.ids or self.shared or self.against is None:
            return
        for header, cells in other_columns(self.truth).items():
            is_unique = len(set(cells)) == len(cells)
            if is_unique and set(self.ids) <= set(cells) and not counts_rows(cells):
                naming = self.against.hint("columns", f"{ID}={header}")
                raise _Mismatch(
                    f"its ids are in the dataset's column '{header}'; name that {naming}"
                )

    def by_order(self) -> Pairs:
        """Ids that are row numbers give the order. Any others must be backed by the text."""
        self._require_no_unnamed_ids()
        is_whole = len(self.said) == len(self.truth)
        if self.ids and (is_whole or self.shared):
            for start in (0, 1):
                places = {str(place): number for place, number in enumerate(self.truth, start)}
                if len(places.keys() & self.ids) == len(self.ids):
                    pairs = {places[_id(row)]: number for number, row in self.said.items()}
                    return self._checked(pairs, BY_ORDER)
        if not is_whole:
            counts = f"{len(self.said):,} predictions for {len(self.truth):,} questions"
            raise _Mismatch(f"there are {counts}")
        if self.ids and not self.shared:
            raise _Mismatch("its ids are no row numbers")
        return self._checked(dict(zip(self.truth, self.said, strict=True)), BY_ORDER)

    def _texts(self, row: dict[str, str], depth: int) -> tuple[tuple[str, ...], str]:
        image = path_steps(row["image"])[:depth] if "image" in self.shared else ()
        return image, plain_words(row["question"]) if "question" in self.shared else ""

    def _require_one_question(self, numbers: list[int]) -> None:
        rows = [self.truth[number] for number in numbers]
        if len({(row.get("image"), plain_words(row.get("question", ""))) for row in rows}) > 1:
            texts = " and ".join(self.shared)
            raise _Mismatch(f"the {texts} alone cannot tell the questions apart")

    def by_text(self) -> Pairs:
        """A question that is asked twice of one image takes its predictions in turn."""
        both = (*self.said.values(), *self.truth.values())
        depth = min(len(path_steps(row.get("image", ""))) for row in both)
        waiting: dict[tuple[str, ...], dict[str, list[int]]] = defaultdict(dict)
        for number, row in reversed(self.truth.items()):
            image, question = self._texts(row, depth)
            numbers = waiting[image].setdefault(question, [])
            numbers.append(number)
            if numbers[1:]:
                self._require_one_question([numbers[0], number])
        pairs = {}
        for number, row in self.said.items():
            image, prompt = self._texts(row, depth)
            asked = waiting[image]
            if prompt not in asked:
                prompt = max((x for x in asked if asks(prompt, x)), key=len, default=prompt)
            if not asked.get(prompt):
                cells = " and ".join(f"'{row[name][:60]}'" for name in self.shared)
                raise _Mismatch(f"the test set has no further question with {cells}")
            pairs[asked[prompt].pop()] = number
        return pairs

    def require_same_answers(self, pairs: Pairs) -> None:
        """No way fits if the file has its own copy of the true answers, and that is reordered."""
        for column in next(iter(self.said.values())):
            header = column.removeprefix(OTHER)
            if _TRUE_ANSWERS.fullmatch(header) and not _MODELS_ANSWERS.search(header):
                given = [fold(self.said[row][column]) for row in pairs.values()]
                if is_reordered(given, [true_answer(self.truth[row]) for row in pairs]):
                    raise _Mismatch(f"its column '{header}' has the true answers in another order")


def match(said: Rows, truth: Rows, file: TableFile, against: TableFile | None = None) -> Match:
    """By the first way that fits. `against` is the file of `truth`, if it has one."""
    matching = _Matching(said, truth, file, against)
    reasons: dict[str, str] = {}
    for how, way in matching.ways().items():
        try:
            pairs = way()
            matching.require_same_answers(pairs)
        except _Mismatch as reason:
            reasons[how] = str(reason)
        else:
            note = ", since its ids are not the dataset's" if BY_ID in reasons else ""
            return Match(pairs, how + note)
    distinct = "; ".join(dict.fromkeys(reasons.values()))
    message = f"{file.label} does not fit the test questions: {distinct}."
    if len(said) > len(truth):
        message += f" Keep a part of its rows {file.hint('where', 'HEADER=VALUE')}."
    raise Unmatched(message)
