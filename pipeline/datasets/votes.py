"""Ten people's answers to one question, as VQA v2 has them (Antol et al. 2015).

A table holds them in the column `votes`, joined by tabs. Its column `subset` says which of VQA-CE's
subsets a test question is in.
"""

import re
from functools import cache

import numpy as np
import pandas as pd

VOTES, SUBSET, VOTERS = "votes", "subset", 10
SUBSETS = ("counterexample", "easy", "hard")
SCORES = np.array([0, 0.3, 0.6, 0.9, 1])
"""By number of matching votes: the mean of min(1, matches / 3) over all ways to leave one out."""

_MARKS = ';/[]"{}()=+\\_-><@`,?!'
_NUMBERS = "zero one two three four five six seven eight nine ten"
NUMBERS = {word: str(number) for number, word in enumerate(_NUMBERS.split())} | {"none": "0"}
_CONTRACTIONS = """
ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't hadn't've hasn't
haven't he'd he'd've he's how'd how'll how's isn't it'd it'd've it'll ma'am mightn't mightn't've
might've mustn't must've needn't not've o'clock oughtn't 'ow's'at shan't she'd've should've
shouldn't shouldn't've somebody'd've somebody'll somebody's someone'd someone'd've someone'll
someone's something'd something'd've something'll that's there'd there'd've there're there's
they'd they'd've they'll they're they've 'twas wasn't we'd've we've weren't what'll what're what's
what've when's where'd where's where've who'd who'd've who'll who's who've why'll why're why's
won't would've wouldn't wouldn't've y'all y'all'll y'all'd've you'd you'd've you'll you're you've
"""
# The evaluation's list restores a word that lacks one of its apostrophes.
_WORDS = {
    word[:place] + word[place + 1 :]: word
    for word in _CONTRACTIONS.split()
    for place, letter in enumerate(word)
    if letter == "'"
} | NUMBERS


def trim(answer: str) -> str:
    return answer.replace("\t", " ").replace("\n", " ").strip()


@cache
def normalise(answer: str) -> str:
    """Return an answer as the VQA evaluation compares it."""
    text = answer = trim(answer)
    in_number = re.search(r"\d,\d", answer)
    for mark in _MARKS:
        beside_space = f"{mark} " in answer or f" {mark}" in answer
        text = text.replace(mark, "" if beside_space or in_number else " ")
    words = re.sub(r"\.(?!\d)", "", text).lower().split()
    return " ".join(_WORDS.get(word, word) for word in words if word not in ("a", "an", "the"))


def split_votes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return (rows, 10) indices into a list of the distinct votes, and that list."""
    names: dict[str, int] = {}
    indices = (names.setdefault(vote, len(names)) for row in column for vote in row.split("\t"))
    return np.fromiter(indices, np.int32).reshape(-1, VOTERS), list(names)


def soft_targets(votes: np.ndarray, classes: int) -> np.ndarray:
    """Turn (rows, 10) class numbers, with -1 for no class, into (rows, classes) scores."""
    matches = (votes[:, :, None] == votes[:, None]).sum(2)
    targets = np.zeros((len(votes), classes + 1), np.float32)
    np.put_along_axis(targets, votes, SCORES[matches.clip(max=4)], 1)
    return np.ascontiguousarray(targets[:, :-1])
