"""Matching each row of a table of predictions to the test question that it answers.

Rows are matched by id, by image and question, or by order. A method is rejected if any other
column contradicts it, because a wrong match gives a plausible score.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

import pandas as pd

from pipeline.config.user_datasets import TableFile
from pipeline.datasets.table import ID, fold
from pipeline.datasets.user.rows import (
    EXTRA,
    LIST_SEPARATOR,
    abbreviate,
    column,
    extra_columns,
    has_column,
)
from pipeline.errors import UserError

BY_ID, BY_ORDER = "question id", "order"
MAX_IDS_SHOWN, PROMPTS_SAMPLED = 10, 50
Pairs = dict[int, int]
"""The position of each matched question's prediction, by the question's position."""
_EXTENSION = re.compile(r"\.(png|jpe?g|tiff?|dcm|dicom|ima)$")
_NUMBERED = re.compile(r"(\D*)([0-9]{1,18})")
_ID_HEADER = re.compile(r"(?i)(id|idx|index|no|num|number|key|row|^column 1|^unnamed.*)$")
_WORKER_HEADER = re.compile(r"(?i)((local|global).?)?rank|(gpu|device|worker|process)(.?id)?")
_TRUTH_HEADER = re.compile(
    r"(?i)target|labels?|gt|gold|solution|ground.?truth|reference|.*answers?"
)
_PREDICTION_HEADER = re.compile(r"(?i)pred|model|final|pars|extract|generat")


class Unmatched(UserError):
    """No method of matching fits."""


class _Mismatch(Exception):
    """One method of matching does not fit."""


@lru_cache(2**16)
def _normalise(question: str) -> str:
    """Remove case and punctuation. Chinese has no spaces, so each character counts as a word."""
    return " ".join(re.findall(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+", question.casefold()))


@lru_cache(2**16)
def _path_parts(image: str) -> tuple[str, ...]:
    """Return the first image's path in reverse order, without its extension."""
    path = _EXTENSION.sub("", image.partition(LIST_SEPARATOR)[0].casefold())
    return tuple(reversed(path.replace("\\", "/").split("/")))


def _same_image(first: str, second: str) -> bool:
    """Return whether one path ends with the other."""
    return all(x == y for x, y in zip(_path_parts(first), _path_parts(second), strict=False))


def _asks(prompt: str, question: str) -> bool:
    """Return whether the prompt contains the question, perhaps among instructions."""
    return prompt == question or f" {_normalise(question)} " in f" {_normalise(prompt)} "


def _ids(rows: pd.DataFrame) -> list[str]:
    # pandas writes 7 as 7.0 in a column that has a gap.
    return [cell.removesuffix(".0") for cell in column(rows, ID)] if has_column(rows, ID) else []


def _are_row_numbers(cells: list[str]) -> bool:
    return any(cells == [str(start + index) for index in range(len(cells))] for start in (0, 1))


def _is_reordered(cells: list[str], true: list[str]) -> bool:
    return cells != true and Counter(cells) == Counter(true)


def _is_shuffled_numbering(header: str, cells: list[str], trust_header: bool) -> bool:
    """Return whether the cells are unsorted numbers, which form a range or are headed as ids."""
    numbered = [match for match in map(_NUMBERED.fullmatch, cells) if match]
    numbers = [int(match[2]) for match in numbered]
    if len(set(numbers)) < len(cells) or len({match[1] for match in numbered}) > 1:
        return False
    is_range = max(numbers) - min(numbers) + 1 == len(numbers) > 3
    is_id = trust_header and bool(_ID_HEADER.search(header))
    return numbers != sorted(numbers) and (is_range or is_id)


def _has_other_questions(cells: list[str], questions: list[str]) -> bool:
    """Return whether some cell asks another row's question, and not that of its row."""
    distinct = [f" {text} " for text in set(map(_normalise, questions)) if len(text) > 8]
    for index in range(0, len(cells), max(1, len(cells) // PROMPTS_SAMPLED)):
        prompt = f" {_normalise(cells[index])} "
        if not _asks(cells[index], questions[index]) and any(text in prompt for text in distinct):
            return True
    return False


def _reordered_column(cells: list[str], truth: dict[str, list[str]]) -> str | None:
    """Return the test set's column that `cells` repeat in another order."""
    if "question" in truth and _has_other_questions(cells, truth["question"]):
        return "question"
    if "image" in truth:
        given, true = ([_path_parts(x)[0] for x in paths] for paths in (cells, truth["image"]))
        if _is_reordered(given, true):
            return "image"
    for name, true in truth.items():
        # A model may well give each answer as often as it is true.
        if name.removeprefix(EXTRA) != "answer" and _is_reordered(cells, true):
            return name
    return None


class _Matcher:
    """The methods of matching. Each returns `Pairs` or raises `_Mismatch`.

    `shared` has those of image and question that both tables have. They must always agree.
    """

    def __init__(
        self,
        predictions: pd.DataFrame,
        truth: pd.DataFrame,
        file: TableFile,
        against: TableFile | None,
    ) -> None:
        self.predictions, self.truth, self.file, self.against = predictions, truth, file, against
        self.ids = _ids(predictions)
        self.shared = [
            x for x in ("image", "question") if has_column(predictions, x) and has_column(truth, x)
        ]
        images = column(predictions, "image")
        if "image" in self.shared and len(set(images)) == 1 < len(images):
            self.shared.remove("image")  # every question was asked of one blank image

    def methods(self) -> dict[str, Callable[[], Pairs]]:
        """Return those that apply, the most reliable first."""
        methods = {BY_ID: self.by_id} if self.ids and has_column(self.truth, ID) else {}
        if len(self.shared) == 2:
            methods["image and question"] = self.by_text
        methods[BY_ORDER] = self.by_order
        if len(self.shared) == 1:
            methods[self.shared[0]] = self.by_text
        return methods

    def by_id(self) -> Pairs:
        positions = {name: index for index, name in enumerate(_ids(self.truth))}
        if len(positions) < len(self.truth):
            raise _Mismatch("the dataset's ids repeat")
        counts = Counter(self.ids)
        faults = {
            "more than once": [name for name, count in counts.items() if count > 1],
            "not among the test questions": [x or "(empty)" for x in counts if x not in positions],
        }
        if any(faults.values()):
            reasons = (
                f"id {abbreviate(ids, MAX_IDS_SHOWN)}: {x}" for x, ids in faults.items() if ids
            )
            raise _Mismatch("; ".join(reasons))
        return self._checked([positions[name] for name in self.ids], "id")

    def by_order(self) -> Pairs:
        """Match by ids that are row numbers, or else in turn. Other ids need a text to agree."""
        self._require_no_unnamed_ids()
        is_complete = len(self.predictions) == len(self.truth)
        if self.ids and (is_complete or self.shared):
            for start in (0, 1):
                positions = {str(start + index): index for index in range(len(self.truth))}
                if len(positions.keys() & self.ids) == len(self.ids):
                    return self._checked([positions[name] for name in self.ids], BY_ORDER)
        if not is_complete:
            counts = f"{len(self.predictions):,} predictions for {len(self.truth):,} questions"
            raise _Mismatch(f"there are {counts}")
        if self.ids and not self.shared:
            raise _Mismatch("its ids are no row numbers")
        return self._checked(list(range(len(self.truth))), BY_ORDER)

    def by_text(self) -> Pairs:
        """Match by the shared texts. A repeated question takes its predictions in turn."""
        images, questions = column(self.truth, "image"), column(self.truth, "question")
        depth = min(len(_path_parts(x)) for x in {*images, *column(self.predictions, "image")})
        waiting: dict[tuple[str, ...], dict[str, list[int]]] = defaultdict(dict)
        for index, (image, question) in reversed([*enumerate(self._text_keys(self.truth, depth))]):
            positions = waiting[image].setdefault(question, [])
            positions.append(index)
            if len({(images[x], _normalise(questions[x])) for x in (positions[0], index)}) > 1:
                texts = " and ".join(self.shared)
                raise _Mismatch(f"the {texts} alone cannot tell the questions apart")
        pairs = {}
        for index, (image, prompt) in enumerate(self._text_keys(self.predictions, depth)):
            asked = waiting[image]
            if prompt not in asked:
                prompt = max((x for x in asked if _asks(prompt, x)), key=len, default=prompt)
            if not asked.get(prompt):
                row = self.predictions.iloc[index]
                cells = " and ".join(f"'{row[name][:60]}'" for name in self.shared)
                raise _Mismatch(f"the test set has no further question with {cells}")
            pairs[asked[prompt].pop()] = index
        return pairs

    def _text_keys(self, rows: pd.DataFrame, depth: int) -> Iterator[tuple[tuple[str, ...], str]]:
        for image, question in zip(column(rows, "image"), column(rows, "question"), strict=True):
            path = _path_parts(image)[:depth] if "image" in self.shared else ()
            yield path, _normalise(question) if "question" in self.shared else ""

    def _checked(self, positions: list[int], method: str) -> Pairs:
        """Return the pairs, given each prediction's question, if no column contradicts them."""
        truth = self.truth.iloc[positions]
        # Ids that only count the rows say no more than their order does.
        relies_on_order = not self.ids or (
            _are_row_numbers(self.ids) and ID not in self.file.columns
        )
        if relies_on_order and len(self.shared) < 2:
            self._require_same_order(truth)
        for name in self.shared:
            agrees = _asks if name == "question" else _same_image
            for given, true in zip(
                column(self.predictions, name), column(truth, name), strict=True
            ):
                if given and true and not agrees(given, true):
                    raise _Mismatch(
                        f"by {method}, the {name} '{given[:60]}' would meet '{true[:60]}'"
                    )
        return {position: index for index, position in enumerate(positions)}

    def _require_same_order(self, truth: pd.DataFrame) -> None:
        """Raise if an extra column of the predictions shows that they are in another order."""
        if not (extra := extra_columns(self.predictions)):
            return
        known = {name: list(map(fold, column(truth, name))) for name in truth}
        for header, typed in extra.items():
            cells = list(map(fold, typed))
            if cells in known.values():
                continue
            reordered = _reordered_column(cells, known)
            has_workers = not self.ids and _WORKER_HEADER.fullmatch(header) and len(set(cells)) > 1
            if reordered or has_workers or _is_shuffled_numbering(header, cells, not self.ids):
                remedy = self._remedy(header, cells, reordered)
                raise _Mismatch(
                    f"its column '{header}' shows that its rows are in another order; {remedy}"
                )

    def _remedy(self, header: str, cells: list[str], reordered: str | None) -> str:
        if reordered in (ID, "image", "question"):
            return f"name it {self.file.hint('columns', f'{reordered}={header}')}"
        as_id = f"name it {self.file.hint('columns', f'{ID}={header}')}"
        if reordered and self.against and len(set(cells)) == len(cells):
            true_header = reordered.removeprefix(EXTRA)
            return f"{as_id} and {self.against.hint('columns', f'{ID}={true_header}')}"
        if _are_row_numbers(sorted(cells, key=lambda cell: (len(cell), cell))):
            return as_id
        return "give each row its question's id, or its image and question"

    def _require_no_unnamed_ids(self) -> None:
        """Raise if the test set has the predictions' ids under a header that we do not know."""
        if not self.ids or self.shared or self.against is None:
            return
        for header, cells in extra_columns(self.truth).items():
            is_unique = len(set(cells)) == len(cells)
            if is_unique and set(self.ids) <= set(cells) and not _are_row_numbers(cells):
                hint = self.against.hint("columns", f"{ID}={header}")
                raise _Mismatch(f"its ids are in the dataset's column '{header}'; name that {hint}")

    def require_same_answers(self, pairs: Pairs) -> None:
        """Raise if the predictions carry a copy of the true answers, and that is reordered."""
        for name in self.predictions:
            header = name.removeprefix(EXTRA)
            if _TRUTH_HEADER.fullmatch(header) and not _PREDICTION_HEADER.search(header):
                given = self.predictions[name].iloc[list(pairs.values())]
                true = self.truth["answer"].iloc[list(pairs)]
                if _is_reordered(list(map(fold, given)), list(map(fold, true))):
                    raise _Mismatch(f"its column '{header}' has the true answers in another order")


def _asks_any(prompts: list[str], questions: list[str]) -> list[bool]:
    """Return for each prompt whether it is empty or contains one of the questions."""
    known = {tuple(_normalise(question).split()) for question in questions if question}
    lengths = set(map(len, known)) - {0}

    def asks(words: tuple[str, ...]) -> bool:
        spans = (words[x : x + n] for n in lengths for x in range(len(words) - n + 1))
        return not words or words in known or not known.isdisjoint(spans)

    return [asks(tuple(_normalise(prompt).split())) for prompt in prompts]


def _test_rows(predictions: pd.DataFrame, truth: pd.DataFrame) -> Iterator[list[int]]:
    """Yield the positions of the rows that belong to the test set: by id, and then by question."""
    ids, true_ids = _ids(predictions), set(_ids(truth))
    if true_ids and true_ids < set(ids) and not _are_row_numbers(ids):
        yield [index for index, name in enumerate(ids) if name in true_ids]
    if has_column(predictions, "question") and has_column(truth, "question"):
        asks = _asks_any(column(predictions, "question"), column(truth, "question"))
        if not all(asks) and sum(asks) > len(truth) / 2:  # with fewer, it is another test set's
            yield [index for index, belongs in enumerate(asks) if belongs]


def match_rows(
    predictions: pd.DataFrame,
    truth: pd.DataFrame,
    file: TableFile,
    against: TableFile | None = None,
) -> tuple[pd.Series, str]:
    """Return each matched question's position in `predictions`, and the first method that fits.

    The Series has the index of `truth`. `file` and `against` are the two tables' sources. If not
    all rows can be matched, those whose question is not in the test set are left out.
    """
    try:
        return _match_every_row(predictions, truth, file, against)
    except Unmatched:
        for kept in _test_rows(predictions, truth):
            with suppress(Unmatched):
                positions, method = _match_every_row(predictions.iloc[kept], truth, file, against)
                return positions.map(kept.__getitem__), method
        raise


def _match_every_row(
    predictions: pd.DataFrame, truth: pd.DataFrame, file: TableFile, against: TableFile | None
) -> tuple[pd.Series, str]:
    matcher = _Matcher(predictions, truth, file, against)
    reasons: dict[str, str] = {}
    for name, method in matcher.methods().items():
        try:
            pairs = method()
            matcher.require_same_answers(pairs)
        except _Mismatch as reason:
            reasons[name] = str(reason)
        else:
            note = ", since its ids are not the dataset's" if BY_ID in reasons else ""
            return pd.Series(list(pairs.values()), truth.index[list(pairs)]), name + note
    distinct = "; ".join(dict.fromkeys(reasons.values()))
    message = f"{file.label} does not fit the test questions: {distinct}."
    if len(predictions) > len(truth):
        message += f" Keep a part of its rows {file.hint('where', 'HEADER=VALUE')}."
    raise Unmatched(message)
