"""Reading a generative model's replies: its final answer, and the field's metrics for sentences.

docs/scoring.md defines the metrics. Each returns a share, or None if it does not apply. With
several accepted answers, a question takes its best score.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.datasets.table import CHOICES, fold
from pipeline.datasets.votes import NUMBERS, VOTES
from pipeline.scoring.metrics import Predicted, accepted_answers, vqa_accuracy

TAG, BOXED, ANNOUNCED = "in <answer>", "in \\boxed{}", "after 'Final answer:'"
AFTER_REASONING, WHOLE, UNFINISHED = "after the reasoning", "as the whole text", "unfinished"

_MAY_BE_MARKED = re.compile(r"[<\\\[:：#◁]")
_REASONING_MARKS = {
    "<(?:think|thinking|reasoning)>": "</(?:think|thinking|reasoning)>",
    "<unused94>": "<unused95>",  # MedGemma
    r"\[think\]": r"\[/think\]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "## Thinking": "## Final Response",  # HuatuoGPT
}
_REASONING_STARTS = re.compile("|".join(_REASONING_MARKS), re.IGNORECASE)
_REASONING_ENDS = re.compile("|".join(_REASONING_MARKS.values()), re.IGNORECASE)
_TAG_STARTS, _TAG_ENDS = re.compile("(?i)<answer>"), re.compile("(?i)</answer>")
_ANNOUNCEMENT = re.compile(r"(?i)(?:final answer|最终答案)[*_ ]*[:：][*_]*")
_TEXT_COMMAND = re.compile(r"\\(?:text\w*|math\w+)\{([^{}]*)\}")
_NUMBER = r"\s*(-?\d+(?:\.\d+)?)\s*"
_BOX = re.compile(
    rf"(?:<box>\s*)?\[?\[{_NUMBER},{_NUMBER},{_NUMBER},{_NUMBER}\]\]?(?:\s*</box>)?"
    rf"|<\|?box(?:_start\|)?>\s*\({_NUMBER},{_NUMBER}\)\s*,\s*\({_NUMBER},{_NUMBER}\)\s*<(?:/box|\|box_end\|)>"
)


class FinalAnswer(NamedTuple):
    """`location` says where in the reply the answer was. The box is in the model's scale."""

    answer: str
    location: str
    box: list[float] | None = None


def _last_boxed(text: str) -> str | None:
    _, opening, rest = text.rpartition("\\boxed{")
    depth = 1
    for index, character in enumerate(rest if opening else ""):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if depth == 0:
            return _TEXT_COMMAND.sub(r"\1", rest[:index])
    return None


def _marked(text: str) -> FinalAnswer | None:
    """Return the answer that a tag, a box or a phrase marks. The closing tag may be missing."""
    if len(tagged := _TAG_STARTS.split(text)) > 1:
        inner = _TAG_ENDS.split(tagged[-1])[0]
        nested = _marked(inner)
        return FinalAnswer(nested.answer if nested else inner, TAG)
    if (boxed := _last_boxed(text)) is not None:
        return FinalAnswer(boxed, BOXED)
    if len(announced := _ANNOUNCEMENT.split(text)) > 1:
        return FinalAnswer(announced[-1], ANNOUNCED)
    return None


def _last_box(text: str) -> list[float] | None:
    boxes = _BOX.findall(text)
    return [float(number) for number in boxes[-1] if number] if boxes else None


def final_answer(text: str) -> FinalAnswer:
    """Separate a reply's answer and box from its reasoning."""
    if not _MAY_BE_MARKED.search(text):
        return FinalAnswer(text, WHOLE)
    *reasoning, rest = _REASONING_ENDS.split(text)
    if _REASONING_STARTS.search(rest) and not _TAG_ENDS.search(rest):
        return FinalAnswer("", UNFINISHED)
    if not rest.strip():  # all of it is marked as reasoning, and may still end in an answer
        rest = text if _marked(text) else ""
    final = _marked(rest) or FinalAnswer(rest, AFTER_REASONING if reasoning else WHOLE)
    answer = _BOX.sub(" ", _REASONING_ENDS.split(final.answer)[0]).strip()
    return FinalAnswer(answer, final.location, _last_box(final.answer) or _last_box(rest))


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
_CHINESE_YES = re.compile("(?:是|有|包含|包括|存在|可以|能|会|对|正确)的?")
_CHINESE_NO = re.compile(f"[不没未无]{_CHINESE_YES.pattern}|[不否无]")
# Within a sentence, most of those words are too common to be an answer. The first line skips the
# words for "whether" and "all", which contain them.
_CHINESE_CLAUSE = re.compile(
    "(?:是否|是不是|有没有|有无)(?:有|包含|包括|存在)?|所有"
    "|(?P<no>[不没未无](?:是|有|包含|包括|存在|见|发现|可以))|(?P<yes>^是|有|包含|包括|存在)"
)
_STOP = re.compile(r"\.(?!\d)")
# A letter names a choice if it stands alone, is marked off, or follows a word that announces it.
_LETTER = re.compile(
    r"^\W*([a-z])(?:\W*$|[.:)\]*])|\(([a-z])\)"
    r"|\b(?:answer|option|choice)(?: is)?\W+([b-z]\b|a(?=\W*$|[.:,)*]))"
)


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


@lru_cache(2**16)
def _polarity(text: str) -> str:
    """Return `yes` or `no` if the whole text is a word for that, and otherwise ""."""
    text = text.rstrip(".。!！")
    if text == "no" or _CHINESE_NO.fullmatch(text):
        return "no"
    return "yes" if text == "yes" or _CHINESE_YES.fullmatch(text) else ""


def _yes_or_no(reply: str) -> str:
    """Return the first yes or no in a reply, or its first Chinese clause that means either."""
    for word in words(reply.replace(":", " ")):
        if word in ("yes", "no"):
            return word
    if reply.isascii():
        return ""
    for phrase in re.findall(r"\w+", reply):
        if _polarity(phrase):
            return _polarity(phrase)
    for clause in _CHINESE_CLAUSE.finditer(reply):
        if clause.lastgroup:
            return clause.lastgroup
    return ""


def _letter(reply: str) -> str:
    match = _LETTER.search(reply if reply.isascii() else reply.translate(_FULL_WIDTH))
    return match[match.lastindex or 0][0] if match else ""


def named_choice(reply: str, choices: list[str]) -> str | None:
    """Return the choice that a reply equals, names by letter, or mentions and no other."""
    if reply in choices:
        return reply
    letters = dict(zip(ascii_lowercase, choices, strict=False))
    if choice := letters.get(_letter(reply)):
        return choice
    sentence = f" {' '.join(words(reply))} "
    mentioned = [x for x in choices if words(x) and f" {' '.join(words(x))} " in sentence]
    longest = [x for x in mentioned if not any(x != other and x in other for other in mentioned)]
    return longest[0] if len(longest) == 1 else None


def _reads_as(answer: str, reply: str, choices: str) -> bool:
    options = [fold(choice) for choice in choices.split("\t")] if choices else []
    if options and (true := named_choice(answer, options)):
        return named_choice(reply, options) == true
    if _polarity(answer):
        return _yes_or_no(reply) == _polarity(answer)
    if len(answer) == 1 and answer in "abcdefghij" and _letter(reply) == answer:
        return True
    return answer == reply or words(answer) == words(reply) != ()


def read_credit(truth: pd.DataFrame, predicted: Predicted) -> np.ndarray:
    """Return each answer's score in 0..1, when it is read as a person would read it."""
    if VOTES in truth:
        pairs = zip(truth["answer"], predicted.answers, strict=True)
        read = [_yes_or_no(y) if x in ("yes", "no") else " ".join(words(y)) for x, y in pairs]
        plain, strict = (vqa_accuracy(truth[VOTES], x) for x in (np.array(read), predicted.answers))
        return np.maximum(plain, strict)
    choices = truth[CHOICES].tolist() if CHOICES in truth else [""] * len(truth)
    rows = zip(accepted_answers(truth), predicted.answers, choices, strict=True)
    return np.array(
        [any(_reads_as(x, reply, options) for x in true) for true, reply, options in rows]
    )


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
