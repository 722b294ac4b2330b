"""Which row of a file of predictions answers which test question."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache, partial

from pipeline.config.own_datasets import TableFile
from pipeline.datasets.table import ID, fold
from pipeline.datasets.user.cells import SEVERAL
from pipeline.datasets.user.sheets import OTHER, Rows, other_columns
from pipeline.errors import UserError

Matches = dict[int, int]
"""The prediction's row by the question's."""
_EXTENSION = re.compile(r"\.(png|jpe?g|tiff?|dcm|dicom|ima)$")
_NUMBERING = re.compile(r"(?i)(id|idx|index|no|num|number|key|row|^column 1|^unnamed.*)$")
_TRUE_ANSWERS = re.compile(
    f"(?i){OTHER}(target|labels?|answer|gt|gt_answer|ground_truth|reference)"
)
SAMPLED = 50


class Unmatched(UserError):
    """No way of matching fits."""


class _Mismatch(Exception):
    """Why one way of matching does not fit."""


@lru_cache(2**16)
def _plain(question: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", question.casefold()))


@lru_cache(2**16)
def _steps(image: str) -> tuple[str, ...]:
    """A path from its end, without its extension. The first of several stands for them."""
    image = image.partition(SEVERAL)[0]
    return tuple(_EXTENSION.sub("", image.casefold()).replace("\\", "/").split("/")[::-1])


def _same_image(first: str, second: str) -> bool:
    return all(x == y for x, y in zip(_steps(first), _steps(second), strict=False))


def _asks(prompt: str, question: str) -> bool:
    """A prompt may put instructions around the question."""
    return prompt == question or f" {_plain(question)} " in f" {_plain(prompt)} "


_AGREES = {"question": _asks, "image": _same_image}


def _some(values: Iterable[object]) -> str:
    listed = list(map(str, values))
    return ", ".join(listed[:10]) + f" and {len(listed) - 10:,} more" * (len(listed) > 10)


def _checked(matches: Matches, said: Rows, truth: Rows, shared: list[str], how: str) -> Matches:
    for name in shared:
        for asked, answered in matches.items():
            given, true = said[answered][name], truth[asked][name]
            if given and not _AGREES[name](given, true):
                raise _Mismatch(f"by {how}, the {name} '{given[:60]}' would meet '{true[:60]}'")
    return matches


def _by_id(said: Rows, truth: Rows, shared: list[str]) -> Matches:
    places = {row[ID]: number for number, row in truth.items()}
    if len(places) < len(truth):
        raise _Mismatch("the dataset's own ids repeat")
    counts = Counter(row[ID] for row in said.values())
    faults = {
        "more than once": [name for name, count in counts.items() if count > 1],
        "not among the test questions": [
            name or "(empty)" for name in counts if name not in places
        ],
    }
    if found := [f"id {_some(names)}: {fault}" for fault, names in faults.items() if names]:
        raise _Mismatch("; ".join(found))
    matches = {places[row[ID]]: number for number, row in said.items()}
    return _checked(matches, said, truth, shared, "id")


def _by_content(said: Rows, truth: Rows, shared: list[str]) -> Matches:
    """Questions that are asked twice of one image take its predictions in turn."""

    def key(row: dict[str, str]) -> tuple[str, str]:
        image = _steps(row["image"])[:depth] if "image" in shared else ()
        return "/".join(image), _plain(row["question"]) if "question" in shared else ""

    both = (*said.values(), *truth.values())
    depth = min(len(_steps(row["image"])) for row in both) if "image" in shared else 0
    waiting: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, row in reversed(truth.items()):
        image, question = key(row)
        waiting[image][question].append(number)
    for numbers in (x for asked in waiting.values() for x in asked.values() if x[1:]):
        if (
            len({(truth[x].get("image"), _plain(truth[x].get("question", ""))) for x in numbers})
            > 1
        ):
            raise _Mismatch(f"the {' and '.join(shared)} alone cannot tell the questions apart")
    matches = {}
    for number, row in said.items():
        image, prompt = key(row)
        asked = waiting[image]
        if prompt not in asked:
            prompt = max((x for x in asked if _asks(prompt, x)), key=len, default=prompt)
        if not asked.get(prompt):
            cells = " and ".join(f"'{row[name][:60]}'" for name in shared)
            raise _Mismatch(f"the test set has no further question with {cells}")
        matches[asked[prompt].pop()] = number
    return matches


def _is_shuffled_numbering(header: str, cells: list[str]) -> bool:
    if len(set(cells)) < len(cells) or not all(
        re.fullmatch(r"[0-9]{1,18}", cell) for cell in cells
    ):
        return False
    numbers = list(map(int, cells))
    is_range = max(numbers) - min(numbers) + 1 == len(numbers) > 3
    return numbers != sorted(numbers) and (is_range or bool(_NUMBERING.search(header)))


def _has_other_questions(cells: list[str], questions: list[str]) -> bool:
    """Whether a prompt holds some question, and not that of its own row."""
    distinct = [
        f" {text} " for text in {_plain(question) for question in questions} if len(text) > 8
    ]
    for place in range(0, len(cells), max(1, len(cells) // SAMPLED)):
        prompt = f" {_plain(cells[place])} "
        if not _asks(cells[place], questions[place]) and any(text in prompt for text in distinct):
            return True
    return False


def _require_nothing_against_order(said: Rows, truth: Rows, file: TableFile) -> None:
    """A column that we do not know may still show that the rows are in another order."""
    if not (others := other_columns(said)):
        return
    known = {
        name: [fold(row[name]) for row in truth.values()] for name in next(iter(truth.values()))
    }
    for header, cells in others.items():
        folded = list(map(fold, cells))
        reordered = [
            name
            for name, true in known.items()
            if true != folded and Counter(true) == Counter(folded)
        ]
        if "question" in known and _has_other_questions(cells, known["question"]):
            reordered.append("question")
        if reordered or _is_shuffled_numbering(header, cells):
            role = next((name for name in reordered if name in ("image", "question")), ID)
            usable = not reordered or not {ID, "image", "question"}.isdisjoint(reordered)
            naming = f"; name it {file.hint('columns', f'{role}={header}')}" if usable else ""
            raise _Mismatch(
                f"its column '{header}' shows that its rows are in another order{naming}"
            )


def _by_order(said: Rows, truth: Rows, shared: list[str], file: TableFile) -> Matches:
    """Ids that are only row numbers give the order. Any others must be backed by the text."""
    numbers, whole = list(truth), len(said) == len(truth)
    ids = [row[ID] for row in said.values()] if _has(said, ID) else []
    for start in (0, 1) if ids and (whole or shared) else ():
        places = {str(start + place): number for place, number in enumerate(numbers)}
        if len({*ids} & places.keys()) == len(ids):
            matches = {places[name]: number for name, number in zip(ids, said, strict=True)}
            return _checked(matches, said, truth, shared, "order")
    if not whole:
        raise _Mismatch(f"there are {len(said):,} predictions for {len(truth):,} questions")
    if ids and not shared:
        raise _Mismatch("its ids are no row numbers")
    matches = _checked(dict(zip(numbers, said, strict=True)), said, truth, shared, "order")
    if len(shared) < 2:
        _require_nothing_against_order(said, truth, file)
    return matches


def _require_same_answers(matches: Matches, said: Rows, truth: Rows) -> None:
    """Ids count for nothing if the file has its own copy of the true answers, and that differs."""
    name = "answer" if "answer" in next(iter(truth.values())) else f"{OTHER}answer"
    for column in next(iter(said.values())):
        if _TRUE_ANSWERS.fullmatch(column):
            given = [fold(said[row][column]) for row in matches.values()]
            true = [fold(truth[row].get(name, "")) for row in matches]
            if given != true and Counter(given) == Counter(true):
                raise _Mismatch(
                    f"its column '{column.removeprefix(OTHER)}' has the true answers in another order"
                )


def _has(rows: Rows, name: str) -> bool:
    return any(row.get(name) for row in rows.values())


def match(said: Rows, truth: Rows, file: TableFile) -> tuple[Matches, str]:
    """The first way that fits, and its name. Any text that both sides have must agree."""
    shared = [name for name in ("image", "question") if _has(said, name) and _has(truth, name)]
    if "image" in shared and len({row["image"] for row in said.values()}) == 1 < len(said):
        shared.remove("image")  # one blank image stood for all
    ways = {"order": partial(_by_order, said, truth, shared, file)}
    if shared:
        by_content = {" and ".join(shared): partial(_by_content, said, truth, shared)}
        ways = by_content | ways if shared[1:] else ways | by_content
    has_ids = _has(said, ID) and _has(truth, ID)
    if has_ids:
        ways = {"question id": partial(_by_id, said, truth, shared)} | ways
    reasons: list[str] = []
    for name, way in ways.items():
        try:
            matches = way()
            _require_same_answers(matches, said, truth)
        except _Mismatch as reason:
            reasons.append(str(reason))
            continue
        return (
            matches,
            f"{name}, since its ids are not the dataset's" if has_ids and reasons else name,
        )
    message = f"{file.label} does not fit the test questions: {'; '.join(dict.fromkeys(reasons))}."
    if len(said) > len(truth):
        message += f" Keep a part of its rows {file.hint('where', 'HEADER=VALUE')}."
    raise Unmatched(message)
