"""Which row of a file of predictions answers which test question."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pipeline.config.own_datasets import TableFile
from pipeline.datasets.table import ID, fold
from pipeline.datasets.user.sheets import OTHER, Rows, other_columns
from pipeline.errors import UserError
from pipeline.evaluation.row_order import counts_rows, is_reordered, objection
from pipeline.evaluation.same_question import asks, path_steps, plain_words, same_image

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
