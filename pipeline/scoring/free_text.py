"""The field's metrics for answers in sentences. Each gives a share, or None if it does not apply.

docs/scoring.md defines them. With several accepted answers, a question takes its best score.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from string import ascii_lowercase

import numpy as np
import pandas as pd

from pipeline.datasets.table import CHOICES, fold
from pipeline.datasets.votes import NUMBERS, VOTES
from pipeline.scoring.metrics import Predicted, accepted_answers, vqa_accuracy

Words = tuple[str, ...]
WORD_METRICS = ("word_recall", "word_f1", "bleu_1")
_SPACES = str.maketrans(dict.fromkeys(';/[]"{}()=+\\_-><@`,?!*', " "))
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_FULL_WIDTH |= dict.fromkeys(map(ord, "。、：“”《》【】「」"), ord(","))
_HAN = re.compile("[\u3400-\u9fff]")
_CHINESE_YES = re.compile("(?:是|有|包含|包括|存在|可以|能|会|对|正确)的?")
_CHINESE_NO = re.compile(f"[不没未无]{_CHINESE_YES.pattern}|[不否无]")
# Within a sentence, most of those words are too common to be an answer. The first line passes over
# the words for "whether" and "all", which hold them.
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
    """Chinese has no spaces, so each of its characters counts as a word."""
    if not text.isascii():
        text = _HAN.sub(r" \g<0> ", text.translate(_FULL_WIDTH))
    found = _STOP.sub("", text.lower()).translate(_SPACES).split()
    return tuple(NUMBERS.get(word, word) for word in found if word not in ("a", "an", "the"))


@lru_cache(2**18)
def _overlap(answer: str, said: str) -> tuple[float, float, float]:
    """Recall, F1 and BLEU-1."""
    true, given = words(answer), words(said)
    if not (hits := sum(word in true for word in given)):
        return 0, 0, 0
    recall, precision = hits / (hits + sum(word not in given for word in true)), hits / len(given)
    shared = sum(min(true.count(word), given.count(word)) for word in {*true}) / len(given)
    brevity = min(1, math.exp(1 - len(true) / len(given)))
    return recall, 2 * recall * precision / (recall + precision), shared * brevity


@lru_cache(2**16)
def _polarity(text: str) -> str:
    """`yes` or `no`, if the whole text is a word for that."""
    text = text.rstrip(".。!！")
    if text == "no" or _CHINESE_NO.fullmatch(text):
        return "no"
    return "yes" if text == "yes" or _CHINESE_YES.fullmatch(text) else ""


def _yes_or_no(said: str) -> str:
    """The first word for either, or else the first Chinese clause that affirms or denies."""
    for word in words(said.replace(":", " ")):
        if word in ("yes", "no"):
            return word
    if said.isascii():
        return ""
    for phrase in re.findall(r"\w+", said):
        if _polarity(phrase):
            return _polarity(phrase)
    for clause in _CHINESE_CLAUSE.finditer(said):
        if clause.lastgroup:
            return clause.lastgroup
    return ""


def _letter(said: str) -> str:
    found = _LETTER.search(said if said.isascii() else said.translate(_FULL_WIDTH))
    return found[found.lastindex or 0][0] if found else ""


def named_choice(said: str, choices: list[str]) -> str | None:
    """By its whole text, by its letter, or as the only one whose text the sentence holds."""
    if said in choices:
        return said
    letters = dict(zip(ascii_lowercase, choices, strict=False))
    if choice := letters.get(_letter(said)):
        return choice
    sentence = f" {' '.join(words(said))} "
    held = [x for x in choices if words(x) and f" {' '.join(words(x))} " in sentence]
    longest = [x for x in held if not any(x != other and x in other for other in held)]
    return longest[0] if len(longest) == 1 else None


def _reads_as(answer: str, said: str, choices: str) -> bool:
    options = [fold(choice) for choice in choices.split("\t")] if choices else []
    if options and (true := named_choice(answer, options)):
        return named_choice(said, options) == true
    if _polarity(answer):
        return _yes_or_no(said) == _polarity(answer)
    if len(answer) == 1 and answer in "abcdefghij" and _letter(said) == answer:
        return True
    return answer == said or words(answer) == words(said) != ()


def read_credit(truth: pd.DataFrame, predicted: Predicted) -> np.ndarray:
    """What each answer earns, in 0..1, when it is read as a person would."""
    if VOTES in truth:
        pairs = zip(truth["answer"], predicted.answers, strict=True)
        read = [_yes_or_no(y) if x in ("yes", "no") else " ".join(words(y)) for x, y in pairs]
        plain, strict = (vqa_accuracy(truth[VOTES], x) for x in (np.array(read), predicted.answers))
        return np.maximum(plain, strict)
    choices = truth[CHOICES].tolist() if CHOICES in truth else [""] * len(truth)
    rows = zip(accepted_answers(truth), predicted.answers, choices, strict=True)
    return np.array(
        [any(_reads_as(x, said, options) for x in true) for true, said, options in rows]
    )


def accuracy_read(truth: pd.DataFrame, predicted: Predicted) -> float:
    return float(read_credit(truth, predicted).mean())


def word_values(truth: pd.DataFrame, predicted: Predicted) -> dict[str, np.ndarray]:
    """Each question's share on the three word metrics."""
    values = []
    for true, said in zip(accepted_answers(truth), predicted.answers, strict=True):
        overlaps = [_overlap(answer, said) for answer in true]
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
