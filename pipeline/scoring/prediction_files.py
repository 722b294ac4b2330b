"""Another model's predictions, alone or set beside the questions that they answer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.config.user_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import BOX, ID, fold
from pipeline.datasets.user.answers import label_set
from pipeline.datasets.user.cells import SEVERAL
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.headers import OF_PREDICTIONS
from pipeline.datasets.user.parts import read_parts
from pipeline.datasets.user.sheets import NoHeader, Rows, Wanted, other_columns
from pipeline.datasets.user.splitting import scored_split
from pipeline.datasets.user.typed_boxes import has_columns, read_numbers
from pipeline.errors import UserError
from pipeline.scoring.final_answer import UNFINISHED, WHOLE, final_answers
from pipeline.scoring.matching import BY_ORDER, Match, match, true_answer
from pipeline.scoring.metrics import Predicted

SLACK = 1.05
SMALL_IMAGE = 700
"""Boxes in 0..1000 would leave an image with a side this short."""


def _text_scale(boxes: np.ndarray, sides: np.ndarray) -> str | None:
    """That of the boxes in a model's text, or None if they leave it open."""
    if boxes.max() <= 1:
        return "1"
    inside = not (boxes > SLACK * np.tile(sides, 2)).any()
    cannot_be_thousandths = boxes.max() > 1000 or (sides.min(1) < SMALL_IMAGE).all()
    return "pixels" if inside and cannot_be_thousandths else None


def scaled_boxes(
    boxes: np.ndarray, sides: np.ndarray, in_text: bool, file: TableFile
) -> np.ndarray:
    """A row of NaN is a missing box, which becomes an empty one. `sides` are widths and heights."""
    given = ~np.isnan(boxes).any(1)
    scale: str | None = file.box_scale
    if scale is None and in_text:
        scale = _text_scale(boxes[given], sides[given])
    elif scale is None:
        fractions = (np.abs(boxes[given]) <= 1).all() and boxes[given].any()
        scale = None if fractions and not (sides[given] <= 2).all() else "pixels"
    if scale is None:
        raise UserError(
            f"{file.label}: are its boxes in pixels, in 0..1 or in 0..1000? Say `pixels`, `1` or "
            f"`1000`, as {file.hint('box_scale', '1000')}."
        )
    if scale == "pixels" and np.isnan(sides[given]).any():
        raise UserError(
            f"{file.label} has boxes in pixels, so it needs a width and a height in each row."
        )
    return np.nan_to_num(boxes / (np.tile(sides, 2) if scale == "pixels" else float(scale)))


PREDICTED_BOX = [f"pred_{name}" for name in BOX]
SIZE = ["width", "height"]
PROBABILITY = "probability"
PREDICTION_COLUMNS = [*PREDICTED_BOX, *SIZE, PROBABILITY]
_WANTED = Wanted(
    ["prediction"], [ID, "image", "question", "split", *PREDICTION_COLUMNS], OF_PREDICTIONS
)
_NO_BOX = [np.nan] * 4


def stated_sides(rows: Rows, findings: Findings) -> np.ndarray:
    """(rows, 2) widths and heights; NaN if the table has none."""
    if not has_columns(findings.file, rows, SIZE):
        return np.full((len(rows), 2), np.nan)
    sides = read_numbers(rows, SIZE, findings)
    for number, pair in zip(rows, sides, strict=True):
        if (pair <= 0).any():
            findings.add(number, "width and height must be above 0")
    return sides


def _probabilities(rows: Rows, file: TableFile) -> np.ndarray | None:
    """A question without a prediction has none, and counts as 0."""
    cells = pd.Series([row.get(PROBABILITY, "") for row in rows.values()])
    if not cells.ne("").any():
        return None
    numbers = pd.to_numeric(cells.str.rstrip("% ").str.replace(",", "."), errors="coerce")
    numbers = numbers.where(~cells.str.endswith("%"), numbers / 100)
    numbers = numbers.where([bool(row["prediction"]) for row in rows.values()], 0)
    if not (valid := numbers.between(0, 1)).all():
        fault = f"the probability '{cells[~valid].iloc[0][:40]}' is no number in 0..1"
        say(f"{file.label}: {fault}, so calibration is left out.")
        return None
    return numbers.to_numpy(float)


def _prediction_texts(rows: Rows, file: TableFile, findings: Findings) -> list[str]:
    """An empty list is the empty set of labels, or else no prediction."""
    if file.labels:
        return [row["prediction"] for row in rows.values()]
    texts = [row["prediction"].strip(SEVERAL) for row in rows.values()]
    for number, text in zip(rows, texts, strict=True):
        if SEVERAL in text:
            as_set = file.hint("labels", ",")
            findings.add(number, f"it has several predictions; read them as a set {as_set}")
    return texts


def _at(places: list[int], values: Sequence[object] | np.ndarray, missing: object) -> np.ndarray:
    """The values at `places`, where -1 stands for a missing one."""
    array = values if isinstance(values, np.ndarray) else np.array(values, object)
    return np.concatenate([array, np.full((1, *array.shape[1:]), missing, array.dtype)])[places]


@dataclass(frozen=True)
class Answers:
    """What a file says to each question, in the questions' order.

    Attributes:
        texts: The final answers. A missing one is empty.
        ways: How many were found in each way.
        boxes: (questions, 4) in the file's own scale, and NaN where there is none.
        sides: (questions, 2) width and height, and NaN where the file has none.
        others: The file's columns that are none of ours.
        matched_by: How its rows were matched, if they had to be.
    """

    file: TableFile
    texts: list[str]
    ways: dict[str, int]
    boxes: np.ndarray
    boxes_in_text: bool
    sides: np.ndarray
    probabilities: np.ndarray | None
    others: dict[str, list[str]]
    matched_by: str = ""

    @classmethod
    def of(
        cls, file: TableFile, rows: Rows, order: Sequence[int | None], findings: Findings
    ) -> "Answers":
        """`order` has each question's row, if it has one."""
        finals = final_answers(_prediction_texts(rows, file, findings))
        boxes_in_text = not has_columns(findings.file, rows, PREDICTED_BOX)
        if boxes_in_text:
            boxes = np.array([final.box or _NO_BOX for final in finals])
        else:
            boxes = read_numbers(rows, PREDICTED_BOX, findings)
        sides = np.full((len(rows), 2), np.nan)
        if not np.isnan(boxes).all():
            sides = stated_sides(rows, findings)
        findings.refuse_any()
        probabilities = _probabilities(rows, file)
        place_of = {number: place for place, number in enumerate(rows)}
        places = [-1 if number is None else place_of[number] for number in order]
        return cls(
            file=file,
            texts=_at(places, [final.answer for final in finals], "").tolist(),
            ways=dict(Counter(finals[place].way for place in places if place >= 0)),
            boxes=_at(places, boxes, np.nan),
            boxes_in_text=boxes_in_text,
            sides=_at(places, sides, np.nan),
            probabilities=None if probabilities is None else _at(places, probabilities, 0),
            others={x: _at(places, cells, "").tolist() for x, cells in other_columns(rows).items()},
        )

    @property
    def unanswered(self) -> int:
        return self.texts.count("")

    @property
    def has_boxes(self) -> bool:
        return not np.isnan(self.boxes).all()

    def predicted(self, sides: np.ndarray | None) -> Predicted:
        """Folded as the true answers are. Without the images' `sides`, boxes are left out."""
        labels = self.file.labels
        answers = [label_set(text, labels) if labels else fold(text) for text in self.texts]
        boxes = None
        if sides is not None and self.has_boxes:
            sides = np.where(np.isnan(self.sides), sides, self.sides)
            boxes = scaled_boxes(self.boxes, sides, self.boxes_in_text, self.file)
        return Predicted(np.array(answers, object), boxes, self.probabilities)

    def tell(self) -> None:
        ways = [f"{count:,} {way}" for way, count in self.ways.items() if way != UNFINISHED]
        if set(self.ways) - {WHOLE, UNFINISHED}:
            say(f"{self.file.label}: final answers were found: {', '.join(ways)}.")
        if self.unanswered:
            unfinished = self.ways.get(UNFINISHED)
            cause = f" In {unfinished:,}, the reasoning never ends." if unfinished else ""
            count = f"{self.unanswered:,}"
            say(f"Questions without a prediction, which count as wrong: {count}.{cause}")


@dataclass(frozen=True)
class PredictionRows:
    """A file of predictions whose questions are elsewhere.

    Attributes:
        under_answer: It has no usual header for a prediction, so `answer` is taken for that.
    """

    file: TableFile
    rows: Rows
    findings: Findings
    under_answer: bool

    @classmethod
    def read(cls, file: TableFile) -> "PredictionRows":
        under_answer = False
        try:
            rows, findings = read_parts(file, _WANTED)
        except NoHeader:
            usual, under_answer = {**OF_PREDICTIONS, "prediction": ["answer"]}, True
            rows, findings = read_parts(file, replace(_WANTED, usual=usual))
        return cls(file, scored_split(rows, file, findings), findings, under_answer)

    def _require_no_copy(self, truth: Rows, matched: Match) -> None:
        """Beside a column that we do not know, `answer` may be the true answer after all."""
        if not (self.under_answer and (others := other_columns(self.rows))):
            return
        pairs = ((self.rows[answered], truth[asked]) for asked, answered in matched.pairs.items())
        if all(fold(said["prediction"]) == true_answer(asked) for said, asked in pairs):
            raise UserError(
                f"{self.file.label}: its column 'answer' holds the true answers. Is the prediction "
                f"in {' or '.join(map(repr, others))}? Name it "
                f"{self.file.hint('columns', 'prediction=HEADER')}."
            )

    def answers(self, truth: Rows, matched: Match, asked: Sequence[int]) -> Answers:
        """Those to the rows of `truth` that are `asked`."""
        self._require_no_copy(truth, matched)
        order = [matched.pairs.get(number) for number in asked]
        answers = Answers.of(self.file, self.rows, order, self.findings)
        count = f"{len(order) - order.count(None):,} of {len(order):,} questions"
        notice = f"{self.file.label}: {count} were matched by {matched.how}."
        if matched.how.startswith(BY_ORDER) and answers.others:
            notice += f" Its other columns show no other order: {', '.join(answers.others)}."
        say(notice)
        return replace(answers, matched_by=matched.how)


def question_rows(test: pd.DataFrame) -> Rows:
    """A table of samples as rows to match with. Where it has no usable ids, they count from 0."""
    usable = ID in test and test[ID].is_unique and test[ID].fillna("").ne("").all()
    ids = map(str, test[ID] if usable else range(len(test)))
    cells = zip(ids, test["image"], test["question"], test["answer"], strict=True)
    names = (ID, "image", "question", "answer")
    return {number: dict(zip(names, row, strict=True)) for number, row in enumerate(cells)}


def answers_to(test: pd.DataFrame, file: TableFile) -> Answers:
    """The predictions in `file` for a table of samples."""
    said, truth = PredictionRows.read(file), question_rows(test)
    return said.answers(truth, match(said.rows, truth, file), list(truth))


def image_sides(test: pd.DataFrame, answers: Answers, folder: Path | None) -> np.ndarray | None:
    """For `Answers.predicted`. The images are opened only if the file's boxes need that."""
    if BOX[0] not in test or not answers.has_boxes:
        return None
    is_relative = answers.file.box_scale in ("1", "1000")
    if folder is None or is_relative or not np.isnan(answers.sides).all():
        return answers.sides
    from pipeline.datasets.images import open_image

    sizes = {name: open_image(folder / name).size for name in set(test["image"])}
    return np.array([sizes[name] for name in test["image"]], float)
