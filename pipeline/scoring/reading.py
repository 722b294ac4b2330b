"""What a final answer means: a choice, yes or no, or a sequence of terms."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from string import ascii_lowercase

from pipeline.datasets.table import fold
from pipeline.datasets.user.answers import choices_in_text
from pipeline.datasets.votes import NUMBERS
from pipeline.scoring import reading_rules as rules
from pipeline.scoring.metrics import ANNOUNCING

Terms = tuple[str, ...]
_UNKNOWN_CHOICES = ("",) * 10
_LINE_SLACK = 20  # characters of markup and articles around a choice
_SIGNS = str.maketrans(rules.SAME_SIGNS)
_TERM = re.compile("|".join(rules.TERMS))
_YES_OR_NO, _CHINESE_CLAUSE = re.compile(rules.YES_OR_NO), re.compile(rules.CHINESE_CLAUSE)
_WHOLE_PHRASE = re.compile("|".join(f"(?P<{x}>{y})" for x, y in rules.WHOLE_PHRASES.items()))
_ANNOUNCEMENT = re.compile("|".join(rules.LETTER_ANNOUNCEMENTS))
_MAY_ANNOUNCE = re.compile(rules.MAY_ANNOUNCE)
_IN_SENTENCE = re.compile(rules.LETTER_IN_SENTENCE)
_LETTERED_LINE = re.compile(rules.LETTERED_LINE)
_ANOTHER_LETTER = re.compile(rules.ANOTHER_LETTER)


@lru_cache(2**16)
def polarity(text: str) -> str:
    """Return `yes` or `no` if the whole of a folded text is a word for that, and otherwise ""."""
    match = _WHOLE_PHRASE.fullmatch(text.strip(" .。!！*"))
    return match.lastgroup or "" if match else ""


def yes_or_no(reply: str) -> str:
    """Return the first yes or no in a reply, or else its first phrase that means either."""
    reply = reply.lower() if reply.isascii() else unicodedata.normalize("NFKC", reply).lower()
    if match := _YES_OR_NO.search(reply):
        return match[1]
    if reply.isascii():
        return polarity(re.split(r"[,.:;\n]", reply, maxsplit=1)[0])
    phrases = map(polarity, re.findall(r"\w[\w ]*", reply))
    clauses = (clause.lastgroup for clause in _CHINESE_CLAUSE.finditer(reply))
    return next(filter(None, (*phrases, *clauses)), "")


def _plain_number(term: str) -> str:
    whole, _, fraction = term.replace(",", "").partition(".")
    return f"{whole if whole.strip('-') else f'{whole}0'}.{fraction}".rstrip("0").rstrip(".")


@lru_cache(2**18)
def terms(text: str) -> Terms:
    """Split a text into words, numbers and signs, each in one spelling and without articles."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    tokens = list(filter(None, _TERM.findall(text.casefold())))
    kept = []
    for index, token in enumerate(tokens):
        if token == "a" and index + 1 < len(tokens) and tokens[index + 1][-1].isalnum():
            if index == 0 or tokens[index - 1] in rules.BEFORE_ARTICLE:
                continue
        elif token in ("an", "the"):
            continue
        kept.append(_plain_number(token) if token[-1].isdigit() else NUMBERS.get(token, token))
    return tuple(kept)


def _spaced(text: str) -> str:
    return f" {' '.join(terms(text))} "


def _only(indices: Iterable[int | None]) -> int | None:
    distinct = set(indices) - {None}
    return distinct.pop() if len(distinct) == 1 else None


def _equal_choice(text: str, choices: Terms) -> int | None:
    if (folded := fold(text)) and folded in choices:
        return choices.index(folded)
    meaning = terms(text)
    return _only(x for x, choice in enumerate(choices) if meaning and terms(choice) == meaning)


def _lettered_choice(match: re.Match[str], choices: Terms) -> int | None:
    """Return the choice of a matched letter, unless that begins a choice's text, as in E. coli."""
    group = match.lastindex or 0
    rest = fold(match.string[match.start(group) :][:200])
    for index, choice in enumerate(choices):
        if len(choice) > 2 and rest.startswith(choice):
            return index
    index = ascii_lowercase.index(match[group].lower())
    return index if index < len(choices) else None


def _names_several(match: re.Match[str]) -> bool:
    return bool(_ANOTHER_LETTER.match(match.string, match.end(match.lastindex or 0)))


def _choice_on_own_line(reply: str, choices: Terms) -> int | None:
    """Return the only choice that fills a line or, if none does, whose letter begins one."""
    filling, beginning = [], []
    longest = max(map(len, choices)) + _LINE_SLACK
    for line in filter(None, reply.splitlines()):
        match = _LETTERED_LINE.match(line)
        if not match:
            filling.append(_equal_choice(line, choices) if len(line) <= longest else None)
        elif not (_names_several(match) or choices_in_text(line)):
            beginning.append(index := _lettered_choice(match, choices))
            if index is not None and terms(line[match.end() :]) in ((), terms(choices[index])):
                filling.append(index)
    return _only(filling if set(filling) - {None} else beginning)


def _choice_by_text(reply: str, choices: Terms) -> int | None:
    """Return the only choice whose text is named, other than as part of a longer choice's."""
    if set(map(polarity, choices)) == {"yes", "no"}:
        said = yes_or_no(reply)
        return _only(index for index, choice in enumerate(choices) if polarity(choice) == said)
    sentence, named = _spaced(reply), []
    for index in sorted(range(len(choices)), key=lambda x: -len(choices[x])):
        if terms(choices[index]) and (text := _spaced(choices[index])) in sentence:
            named.append(index)
            sentence = sentence.replace(text, " | ")
    return _only(named)


@lru_cache(2**16)
def named_choice(reply: str, choices: Terms) -> int | None:
    """Return the position of the choice that a reply gives, or None. `choices` are folded."""
    plain = reply.removeprefix(ANNOUNCING)
    if (folded := fold(plain)) in choices and folded:
        return choices.index(folded)
    if len(folded) == 1 and folded in ascii_lowercase[: len(choices)]:
        return ascii_lowercase.index(folded)
    may_announce = not reply.isascii() or _MAY_ANNOUNCE.search(reply.lower())
    for match in reversed(list(_ANNOUNCEMENT.finditer(reply)) if may_announce else []):
        if (index := _lettered_choice(match, choices)) is not None:
            return None if _names_several(match) else index
    if (index := _choice_on_own_line(plain, choices)) is not None:
        return index
    mentions = (x for x in _IN_SENTENCE.finditer(reply) if not _names_several(x))
    if (index := _only(_lettered_choice(x, choices) for x in mentions)) is not None:
        return index
    return _choice_by_text(plain, choices)


@lru_cache(2**16)
def _folded_choices(cell: str) -> Terms:
    return tuple(map(fold, cell.split("\t")))


def reads_as(answer: str, reply: str, choices_cell: str) -> bool | None:
    """Return whether a reply means the folded `answer`. None: it has no choice, or no yes or no."""
    is_letter = len(answer.strip("().")) == 1 and answer.strip("().") in "abcdefghij"
    if choices_cell or is_letter:
        choices = _folded_choices(choices_cell) if choices_cell else _UNKNOWN_CHOICES
        if (true := named_choice(answer, choices)) is not None:
            given = named_choice(reply, choices)
            if given is not None and choices[true]:
                return choices[given] == choices[true]
            return None if given is None else given == true
    reply = reply.removeprefix(ANNOUNCING)
    if expected := polarity(answer):
        said = yes_or_no(reply)
        return said == expected if said else None
    return terms(answer) == terms(reply) != () or answer == fold(reply)
