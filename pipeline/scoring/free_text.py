"""Reading a generative model's replies: its final answer, and the field's metrics for sentences.

docs/scoring.md defines the metrics. Each returns a share, or None if it does not apply. With
several accepted answers, a question takes its best score.
"""

import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.datasets.table import CHOICES
from pipeline.datasets.votes import NUMBERS, VOTES
from pipeline.scoring import reading_rules as rules
from pipeline.scoring.metrics import Predicted, accepted_answers, vqa_accuracy
from pipeline.scoring.reading import reads_as, yes_or_no

TAG, BOXED, IN_JSON, ANNOUNCED = "in <answer>", "in \\boxed{}", "in JSON", "after 'Final answer:'"
AFTER_REASONING, WHOLE, UNFINISHED = "after the reasoning", "as the whole text", "unfinished"

_MAY_BE_MARKED = re.compile(rules.MAY_BE_MARKED)
_PROMPT_START = re.compile(rules.PROMPT_START)
_MAY_HAVE_ROLE = re.compile(rules.MAY_HAVE_ROLE)
_ROLE_MARKER = re.compile("|".join(rules.ROLE_MARKERS))
_ROLE_MARKER_OR_WORD = re.compile("|".join((*rules.ROLE_MARKERS, *rules.ROLE_WORDS)))
_SPECIAL_TOKEN = re.compile("|".join(rules.SPECIAL_TOKENS))
_REASONING_STARTS = re.compile("|".join(rules.REASONING), re.IGNORECASE)
_REASONING_ENDS = re.compile("|".join(rules.REASONING.values()), re.IGNORECASE)
_TAG_STARTS, _TAG_ENDS = (re.compile(tag, re.IGNORECASE) for tag in rules.ANSWER_TAG)
_GLM_BOX = re.compile(rules.GLM_BOX)
_JSON_KEYS = [re.compile(rf"""(?i)[{{,]\s*["']{key}["']\s*:\s*""") for key in rules.JSON_KEYS]
_JSON = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
_ANNOUNCEMENT = re.compile(f"(?:{'|'.join(rules.ANNOUNCEMENTS)})[*_]*", re.IGNORECASE)
_TEXT_COMMAND = re.compile(r"\\(?:text\w*|math\w+)\{([^{}]*)\}")
_BOX = re.compile("|".join(pattern for pattern, _, _ in rules.BOXES))


class FinalAnswer(NamedTuple):
    """`location` says where in the reply the answer was.

    The box has x first, and is in the model's scale. Some forms of box imply that `box_scale`.
    """

    answer: str
    location: str
    box: list[float] | None = None
    box_scale: int | None = None


def _last_boxed(text: str) -> str | None:
    _, opening, rest = text.rpartition("\\boxed{")
    depth = 1
    for index, character in enumerate(rest if opening else ""):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if depth == 0:
            return _TEXT_COMMAND.sub(r"\1", rest[:index])
    return None


def _json_answer(text: str) -> str | None:
    """Return the value of the last answer key. The JSON around it may be cut off, or Python's."""
    for key in _JSON_KEYS:
        if len(pieces := key.split(text)) == 1:
            continue
        with suppress(ValueError, RecursionError):
            value = _JSON.raw_decode(pieces[-1])[0]
            values = value.values() if isinstance(value, dict) else value
            items = values if isinstance(value, list | dict) else [value]
            answer = ", ".join(str(item) for item in items if item is not None)
            return answer.encode(errors="ignore").decode()  # an escape may be half a character
        return re.split(r""",\s*['"]|\}""", pieces[-1])[0].strip("'\" \n")
    return None


def _marked(text: str) -> FinalAnswer | None:
    """Return the answer that a tag, a box, a key or a phrase marks. A tag may be left open."""
    if len(tagged := _TAG_STARTS.split(text)) > 1:
        inner = _TAG_ENDS.split(tagged[-1])[0]
        nested = _marked(inner)
        return FinalAnswer(nested.answer if nested else inner, TAG)
    boxed = _last_boxed(text) or "".join(_GLM_BOX.findall(text)[-1:])
    if boxed.strip():
        return FinalAnswer(boxed, BOXED)
    if "{" in text and (value := _json_answer(text)) is not None:
        return FinalAnswer(value, IN_JSON)
    if "answer" not in text.lower() and text.isascii():
        return None
    announced = [x for x in _ANNOUNCEMENT.split(text)[1:] if _SPECIAL_TOKEN.sub("", x).strip()]
    return FinalAnswer(announced[-1], ANNOUNCED) if announced else None


def _last_box(text: str) -> tuple[list[float], int | None]:
    """Return the corners of the last box in a text that has one, and the scale of its form."""
    *_, match = _BOX.finditer(text)
    _, y_first, scale = rules.BOXES[(match.lastindex or 0) // 4 - 1]
    box = [float(number) for number in match.groups() if number]
    return [box[index] for index in (1, 0, 3, 2)] if y_first else box, scale


def _without_prompt(text: str) -> str:
    if _PROMPT_START.match(text):
        return _ROLE_MARKER_OR_WORD.split(text)[-1]
    return _ROLE_MARKER.split(text)[-1] if _MAY_HAVE_ROLE.search(text) else text


def final_answer(text: str) -> FinalAnswer:
    """Separate a reply's answer and box from its prompt, reasoning and special tokens."""
    if not _MAY_BE_MARKED.search(text):
        return FinalAnswer(text, WHOLE)
    text = _without_prompt(text)
    *reasoning, rest = _REASONING_ENDS.split(text)
    if _REASONING_STARTS.search(rest) and not _TAG_ENDS.search(rest):
        return FinalAnswer("", UNFINISHED)
    if not _SPECIAL_TOKEN.sub("", rest).strip():  # all is reasoning, which may end in an answer
        rest = text if _marked(text) else ""
    prose, boxes = _BOX.subn(" ", rest) if "[" in rest or "<" in rest else (rest, 0)
    final = _marked(prose) or FinalAnswer(prose, AFTER_REASONING if reasoning else WHOLE)
    answer = _SPECIAL_TOKEN.sub("", _REASONING_ENDS.split(final.answer)[0]).strip()
    if not boxes:
        return FinalAnswer(answer, final.location)
    marked = _marked(rest)
    has_box = marked.answer if marked and _BOX.search(marked.answer) else rest
    return FinalAnswer(answer, final.location, *_last_box(has_box))


def _began_in_prompt(text: str) -> bool:
    return (
        "</" in text and bool(_REASONING_ENDS.search(text)) and not _REASONING_STARTS.search(text)
    )


def final_answers(texts: Sequence[str]) -> list[FinalAnswer]:
    """Return the final answers in all of one model's replies.

    Its prompt may open the reasoning, so that the replies have only the closing tag. If most
    replies show that, one without any tag was cut off during its reasoning.
    """
    finals = list(map(final_answer, texts))
    if sum(map(_began_in_prompt, texts)) <= len(texts) / 2:
        return finals
    return [FinalAnswer("", UNFINISHED) if x.location == WHOLE and x.answer else x for x in finals]


Words = tuple[str, ...]
WORD_METRICS = ("word_recall", "word_f1", "bleu_1")
_SPACES = str.maketrans(dict.fromkeys(';/[]"{}()=+\\_-><@`,?!*', " "))
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_FULL_WIDTH |= dict.fromkeys(map(ord, "。、：“”《》【】「」"), ord(","))
_HAN = re.compile("[\u3400-\u9fff]")
_STOP = re.compile(r"\.(?!\d)")


@lru_cache(2**18)
def words(text: str) -> Words:
    """Split a text into normalised words. Each Chinese character counts as a word."""
    if not text.isascii():
        text = _HAN.sub(r" \g<0> ", text.translate(_FULL_WIDTH))
    tokens = _STOP.sub("", text.lower()).translate(_SPACES).split()
    return tuple(NUMBERS.get(word, word) for word in tokens if word not in ("a", "an", "the"))


@lru_cache(2**18)
def _overlap(answer: str, reply: str) -> tuple[float, float, float]:
    """Return the reply's word recall, F1 and BLEU-1."""
    true, given = words(answer), words(reply)
    if not (hits := sum(word in true for word in given)):
        return 0, 0, 0
    recall, precision = hits / (hits + sum(word not in given for word in true)), hits / len(given)
    shared = sum(min(true.count(word), given.count(word)) for word in {*true}) / len(given)
    brevity = min(1, math.exp(1 - len(true) / len(given)))
    return recall, 2 * recall * precision / (recall + precision), shared * brevity


class Reading(NamedTuple):
    """Each answer's score in 0..1, and whether no choice, or no yes or no, was found in it."""

    credit: np.ndarray
    unread: np.ndarray


def read_answers(truth: pd.DataFrame, predicted: Predicted) -> Reading:
    """Read each answer as a person would. An empty one is unanswered, and not unread."""
    is_given = predicted.answers != ""
    if VOTES in truth:
        is_yes_no = truth["answer"].isin(["yes", "no"]).to_numpy()
        pairs = zip(is_yes_no, predicted.answers, strict=True)
        read = np.array([yes_or_no(y) if x else " ".join(words(y)) for x, y in pairs])
        plain, strict = (vqa_accuracy(truth[VOTES], x) for x in (read, predicted.answers))
        credit = np.maximum(plain, strict)
        return Reading(credit, is_given & is_yes_no & (read == "") & (credit == 0))
    choices = truth[CHOICES].tolist() if CHOICES in truth else [""] * len(truth)
    rows = zip(accepted_answers(truth), predicted.as_written, choices, strict=True)
    right, unread = [], []
    for true, reply, options in rows:
        verdicts = [reads_as(answer, reply, options) for answer in true]
        right.append(True in verdicts)
        unread.append(None in verdicts and True not in verdicts)
    return Reading(np.array(right, bool), is_given & np.array(unread, bool))


def read_credit(truth: pd.DataFrame, predicted: Predicted) -> np.ndarray:
    return read_answers(truth, predicted).credit


def accuracy_read(truth: pd.DataFrame, predicted: Predicted) -> float:
    return float(read_credit(truth, predicted).mean())


def word_values(truth: pd.DataFrame, predicted: Predicted) -> dict[str, np.ndarray]:
    """Return each question's share on the three word metrics."""
    values = []
    for true, reply in zip(accepted_answers(truth), predicted.answers, strict=True):
        overlaps = [_overlap(answer, reply) for answer in true]
        values.append(np.max(overlaps, 0) if overlaps[1:] else overlaps[0])
    return dict(zip(WORD_METRICS, np.array(values, float).T, strict=True))


def _word_metric(
    name: str, open_only: bool = False
) -> Callable[[pd.DataFrame, Predicted], float | None]:
    def metric(truth: pd.DataFrame, predicted: Predicted) -> float | None:
        values = word_values(truth, predicted)[name]
        if open_only:
            values = values[(truth["answer_type"] == "open").to_numpy()]
        return float(values.mean()) if len(values) else None

    return metric


word_recall, word_f1, bleu_1 = map(_word_metric, WORD_METRICS)
word_recall_open, word_f1_open, bleu_1_open = (
    _word_metric(x, open_only=True) for x in WORD_METRICS
)


def as_read(truth: pd.DataFrame, predicted: Predicted) -> Predicted:
    """Return the predictions with the true answer in place of each that reads as it."""
    right = read_credit(truth, predicted) == 1
    return replace(predicted, answers=np.where(right, truth["answer"], predicted.answers))
