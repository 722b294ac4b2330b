"""Word vectors: the CEDO authors' extracts of GloVe, or a GloVe or word2vec text file."""

import json
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from pipeline.errors import UserError

EXTRACTS = ("slake", "vqa-rad")
LEADING_WORDS = 5000  # such files start with the commonest words, which `predict` may meet
MAX_LINE_CHARACTERS = 100_000
Vectors = dict[str, np.ndarray]


def read_extracts(folder: Path) -> Vectors:
    """Read the union of both extracts. A row of zeros means that GloVe lacks the word."""
    vectors: Vectors = {}
    for name in EXTRACTS:
        rows = json.loads((folder / name / "dictionary.json").read_bytes())[0]
        array = np.load(folder / name / "glove6b_init.npy")
        vectors |= {word: array[row] for word, row in rows.items() if array[row].any()}
    return vectors


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, skipping blank ones and word2vec's header of two counts."""
    number, started = 0, False
    try:
        with path.open(encoding="utf-8-sig") as file:
            while line := file.readline(MAX_LINE_CHARACTERS):
                number += 1
                if len(line) >= MAX_LINE_CHARACTERS:
                    raise UserError(f"{path}, line {number} is too long to be a word's vector")
                if line.isspace():
                    continue
                if started or not (len(fields := line.split()) == 2 and "".join(fields).isdigit()):
                    yield number, line
                started = True
    except UnicodeDecodeError:
        raise UserError(
            f"{path} is not UTF-8 text. Unpack an archive, and save a binary model as text"
        ) from None


def _vector(path: Path, number: int, values: list[str], width: int) -> np.ndarray:
    try:
        vector = np.array(values, dtype=np.float32)
    except ValueError:
        vector = np.empty(0, np.float32)
    if not 0 < len(vector) == width or not np.isfinite(vector).all():
        raise UserError(
            f"{path}, line {number}: expected a word and {width or 'its'} finite numbers such as "
            "-0.25, separated by spaces"
        )
    return vector


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def file_width(path: Path) -> int:
    for number, line in islice(_lines(path), 1):
        values = line.split()[1:]
        return len(_vector(path, number, values, len(values)))
    raise UserError(f"{path} holds no word vectors")


def read_file(path: Path, wanted: Collection[str]) -> Vectors:
    """Read the vectors of `wanted` and of the file's leading words, one line at a time.

    Words are in lower case. Of a word's several spellings that one counts, or else the first.
    """
    width = file_width(path)
    vectors: Vectors = {}
    exact = set()
    for position, (number, line) in enumerate(_lines(path)):
        typed = line.split(maxsplit=1)[0]
        word = typed.lower()
        known = word in exact or (word in vectors and typed != word)
        if known or not (word in wanted or word in vectors or position < LEADING_WORDS):
            continue
        values = line.split()[1:]
        if len(values) > width and not _is_number(values[0]):  # an entry of several words
            continue
        vectors[word] = _vector(path, number, values, width)
        if typed == word:
            exact.add(word)
    return vectors
