"""Another model's predictions, alone or set beside the questions that they answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.config.own_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import BOX, ID, fold
from pipeline.datasets.user.answers import USUAL, label_set
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.matching import match
from pipeline.datasets.user.own import stated_splits
from pipeline.datasets.user.parts import read_parts
from pipeline.datasets.user.sheets import NoHeader, Rows
from pipeline.datasets.user.typed_boxes import has_columns, read_numbers
from pipeline.errors import UserError

PREDICTED_BOX = [f"pred_{name}" for name in BOX]
SIZE = ["width", "height"]
_SAID = (
    *("pred", "predicted", "predicted_answer", "answer_pred", "pred_answer", "model_answer"),
    *("model_output", "output", "response", "generated", "generation", "completion", "text"),
)
PREDICTION_HEADERS = USUAL | {"question": ("prompt",), "prediction": _SAID}


def scored_split(rows: Rows, file: TableFile, findings: Findings) -> Rows:
    """All rows or, where a split column tells test rows from others, the test rows."""
    if not any(row.get("split") for row in rows.values()):
        return rows
    splits = dict(zip(rows, stated_splits(rows, file, findings), strict=True))
    findings.refuse_any()
    if {"train", "validation"} == set(splits.values()):
        raise UserError(f"{file.label} has train and validation rows, and no test rows to score.")
    if {"test"} < set(splits.values()):
        rows = {number: row for number, row in rows.items() if splits[number] == "test"}
        say(f"Scoring only the {len(rows):,} test rows, of {len(splits):,}.")
    return rows


def _read(file: TableFile) -> tuple[Rows, Findings]:
    """With the true answers elsewhere, `answer` is the prediction if nothing else is."""
    optional = [ID, "image", "question", "split", *PREDICTED_BOX, *SIZE]
    try:
        return read_parts(file, ["prediction"], optional, PREDICTION_HEADERS)
    except NoHeader:
        return read_parts(
            file, ["prediction"], optional, PREDICTION_HEADERS | {"prediction": ["answer"]}
        )


def _boxes(said: Rows, findings: Findings) -> dict[int, np.ndarray]:
    """Each row's box, scaled to 0..1, and its image's width and height. None may have a box."""
    names = [*PREDICTED_BOX, *SIZE]
    if not (
        has_columns(findings.file, said, PREDICTED_BOX) and has_columns(findings.file, said, names)
    ):
        return {}
    values = read_numbers(said, names, findings)
    for number, sides in zip(said, values[:, 4:], strict=True):
        if (sides <= 0).any():
            findings.add(number, "width and height must be above 0")
    findings.refuse_any()
    if (np.abs(values[:, :4]) <= 1).all() and values[:, :4].any() and values[:, 4:].max() > 2:
        raise UserError(f"{findings.file}: every predicted box lies within 0..1; give pixels.")
    values[:, :4] /= np.tile(values[:, 4:], 2)
    return dict(zip(said, values, strict=True))


@dataclass(frozen=True)
class Said:
    """What a file says to each question, in the questions' order. A missing answer is empty.

    Attributes:
        boxes: (questions, 4) in 0..1, if the file has boxes; a missing one is empty.
        sides: (questions, 2) width and height, with them; NaN where the prediction is missing.
        how: The way in which its rows were matched, if they had to be.
    """

    texts: list[str]
    boxes: np.ndarray | None = None
    sides: np.ndarray | None = None
    how: str = ""

    @classmethod
    def of(
        cls, said: Rows, order: Sequence[int | None], findings: Findings, how: str = ""
    ) -> "Said":
        texts = ["" if number is None else said[number]["prediction"] for number in order]
        if not (found := _boxes(said, findings)):
            return cls(texts, how=how)
        missing = np.array([0, 0, 0, 0, np.nan, np.nan])
        values = np.array([missing if number is None else found[number] for number in order])
        return cls(texts, values[:, :4], values[:, 4:], how)

    @property
    def unanswered(self) -> int:
        return self.texts.count("")

    def answers(self, labels: str | None) -> np.ndarray:
        """Folded as the true answers are. `labels` is the mark between those of a set."""
        return np.array([label_set(x, labels) if labels else fold(x) for x in self.texts], object)


def joined(file: TableFile, truth: Rows, kept: Iterable[int] | None = None) -> Said:
    """The predictions in `file` for the questions in `truth`, or for the `kept` ones."""
    said, findings = _read(file)
    said = scored_split(said, file, findings)
    matches, how = match(said, truth, file.label)
    say(f"{file.label}: {len(matches):,} of {len(truth):,} questions were matched by {how}.")
    return Said.of(said, [matches.get(x) for x in (truth if kept is None else kept)], findings, how)


def question_rows(test: pd.DataFrame) -> Rows:
    """A prepared table's rows for `joined`. Where it has no usable ids, they count from 0."""
    usable = ID in test and test[ID].is_unique and test[ID].fillna("").ne("").all()
    ids = test[ID] if usable else map(str, range(len(test)))
    cells = zip(ids, test["image"], test["question"], strict=True)
    return {n: {ID: x, "image": y, "question": z} for n, (x, y, z) in enumerate(cells)}
