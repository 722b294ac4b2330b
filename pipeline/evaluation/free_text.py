"""The field's metrics for answers in sentences. Each gives a share, or None if it does not apply.

docs/own-data.md defines them. With several accepted answers, a question takes its best score.
"""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from statistics import fmean
from string import ascii_lowercase

import numpy as np
import pandas as pd

from pipeline.datasets.table import CHOICES, fold
from pipeline.datasets.votes import NUMBERS, VOTES
from pipeline.evaluation.metrics import Predicted, accepted_answers
from pipeline.evaluation.vqa_accuracy import vqa_accuracy

Words = tuple[str, ...]
_WORD_METRICS = ("word_recall", "word_f1", "bleu_1")
_SPACES = str.maketrans(dict.fromkeys(';/[]"{}()=+\\_-><@`,?!*', " "))
_STOP = re.compile(r"\.(?!\d)")
# A letter names a choice if it stands alone, is marked off, or follows a word that announces it.
_LETTER = re.compile(
    r"^\W*([a-z])(?:\W*$|[.:)\]*])|\(([a-z])\)"
    r"|\b(?:answer|option|choice)(?: is)?\W+([b-z]\b|a(?=\W*$|[.:,)*]))"
)


@lru_cache(2**18)
def words(text: str) -> Words:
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


def _yes_or_no(said: str) -> str:
    return next((word for word in words(said.replace(":", " ")) if word in ("yes", "no")), "")


def named_choice(said: str, choices: list[str]) -> str | None:
    """By its whole text, by its letter, or as the only one whose text the sentence holds."""
    if said in choices:
        return said
    letters = dict(zip(ascii_lowercase, choices, strict=False))
    if (found := _LETTER.search(said)) and (choice := letters.get(found[found.lastindex or 0][0])):
        return choice
    sentence = f" {' '.join(words(said))} "
    held = [x for x in choices if words(x) and f" {' '.join(words(x))} " in sentence]
    longest = [x for x in held if not any(x != other and x in other for other in held)]
    return longest[0] if len(longest) == 1 else None


def _reads_as(answer: str, said: str, choices: str) -> bool:
    if choices:
        options = [fold(choice) for choice in choices.split("\t")]
        return (named_choice(said, options) or said) == (named_choice(answer, options) or answer)
    if answer in ("yes", "no"):
        return _yes_or_no(said) == answer
    return answer == said or words(answer) == words(said) != ()


def accuracy_read(truth: pd.DataFrame, predicted: Predicted) -> float:
    if VOTES in truth:
        pairs = zip(truth["answer"], predicted.answers, strict=True)
        read = [_yes_or_no(y) if x in ("yes", "no") else " ".join(words(y)) for x, y in pairs]
        plain, strict = (vqa_accuracy(truth[VOTES], x) for x in (np.array(read), predicted.answers))
        return float(np.maximum(plain, strict).mean())
    choices = truth[CHOICES].tolist() if CHOICES in truth else [""] * len(truth)
    rows = zip(accepted_answers(truth), predicted.answers, choices, strict=True)
    return fmean(any(_reads_as(x, said, options) for x in true) for true, said, options in rows)


def word_scores(truth: pd.DataFrame, predicted: Predicted) -> dict[str, float]:
    """The three word metrics over all questions and, if there are any, over the open ones."""
    rows = zip(accepted_answers(truth), predicted.answers, strict=True)
    values = np.array(
        [
            _overlap(true[0], said)
            if len(true) == 1
            else np.max([_overlap(x, said) for x in true], 0)
            for true, said in rows
        ]
    )
    parts = {"": values, "_open": values[(truth["answer_type"] == "open").to_numpy()]}
    return {
        name + ending: float(mean)
        for ending, part in parts.items()
        if len(part)
        for name, mean in zip(_WORD_METRICS, part.mean(0), strict=True)
    }


def _alone(name: str) -> Callable[[pd.DataFrame, Predicted], float | None]:
    return lambda truth, predicted: word_scores(truth, predicted).get(name)


word_recall, word_f1, bleu_1 = map(_alone, _WORD_METRICS)
word_recall_open, word_f1_open, bleu_1_open = (_alone(f"{name}_open") for name in _WORD_METRICS)
