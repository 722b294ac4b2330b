"""Which row of a file of predictions answers which test question."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from pipeline.datasets.table import ID
from pipeline.datasets.user.sheets import Rows
from pipeline.errors import UserError

Matches = dict[int, int]
"""The prediction's row by the question's."""
_EXTENSION = re.compile(r"\.(png|jpe?g|tiff?|dcm|dicom)$")


class _Mismatch(Exception):
    """Why one way of matching does not fit."""


@lru_cache(2**16)
def _plain(question: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", question.casefold()))


@lru_cache(2**16)
def _steps(image: str) -> tuple[str, ...]:
    """A path from its end, without its extension."""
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


def _by_order(said: Rows, truth: Rows, shared: list[str], has_ids: bool) -> Matches:
    """Ids that are only row numbers give the order. Any others must be backed by the text."""
    numbers, whole = list(truth), len(said) == len(truth)
    ids = [row[ID] for row in said.values()] if has_ids else []
    for start in (0, 1) if ids and (whole or shared) else ():
        places = {str(start + place): number for place, number in enumerate(numbers)}
        if len({*ids} & places.keys()) == len(ids):
            matches = {places[name]: number for name, number in zip(ids, said, strict=True)}
            return _checked(matches, said, truth, shared, "order")
    if not whole:
        raise _Mismatch(f"there are {len(said):,} predictions for {len(truth):,} questions")
    if ids and not shared:
        raise _Mismatch("its ids are no row numbers")
    return _checked(dict(zip(numbers, said, strict=True)), said, truth, shared, "order")


def _has(rows: Rows, name: str) -> bool:
    return any(row.get(name) for row in rows.values())


def match(said: Rows, truth: Rows, file: str) -> tuple[Matches, str]:
    """The first way that fits, and its name. Any text that both sides have must agree."""
    shared = [name for name in ("image", "question") if _has(said, name) and _has(truth, name)]
    if "image" in shared and len({row["image"] for row in said.values()}) == 1 < len(said):
        shared.remove("image")  # one blank image stood for all
    has_ids = _has(said, ID)
    ways = (
        {"question id": lambda: _by_id(said, truth, shared)} if has_ids and _has(truth, ID) else {}
    )
    by_content = {" and ".join(shared): lambda: _by_content(said, truth, shared)} if shared else {}
    by_order = {"order": lambda: _by_order(said, truth, shared, has_ids)}
    reasons: list[str] = []
    for name, way in (
        ways | (by_content | by_order if shared[1:] else by_order | by_content)
    ).items():
        try:
            return way(), name + ", since its ids are not the dataset's" * bool(ways and reasons)
        except _Mismatch as reason:
            reasons.append(str(reason))
    raise UserError(f"{file} does not fit the test questions: {'; '.join(reasons)}.")
