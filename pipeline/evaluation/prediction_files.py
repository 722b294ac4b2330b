"""Another model's predictions, alone or set beside the questions that they answer."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.config.own_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import BOX, ID, fold
from pipeline.datasets.user.answers import label_set
from pipeline.datasets.user.cells import SEVERAL
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.headers import OF_PREDICTIONS
from pipeline.datasets.user.parts import read_parts
from pipeline.datasets.user.sheets import OTHER, NoHeader, Rows, Wanted, other_columns
from pipeline.datasets.user.splitting import scored_split
from pipeline.datasets.user.typed_boxes import has_columns, read_numbers
from pipeline.evaluation.final_answer import UNFINISHED, WHOLE, final_answer
from pipeline.evaluation.matching import Matches, match
from pipeline.evaluation.metrics import Predicted
from pipeline.evaluation.predicted_boxes import scaled_boxes

PREDICTED_BOX = [f"pred_{name}" for name in BOX]
SIZE = ["width", "height"]
PROBABILITY = "probability"
PREDICTION_COLUMNS = [*PREDICTED_BOX, *SIZE, PROBABILITY]


def read_predictions(file: TableFile) -> tuple[Rows, Findings]:
    """With the true answers elsewhere, `answer` is the prediction if nothing else is."""
    wanted = Wanted(
        ["prediction"], [ID, "image", "question", "split", *PREDICTION_COLUMNS], OF_PREDICTIONS
    )
    try:
        rows, findings = read_parts(file, wanted)
    except NoHeader:
        rows, findings = read_parts(
            file, replace(wanted, usual={**OF_PREDICTIONS, "prediction": ["answer"]})
        )
    return scored_split(rows, file, findings), findings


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
    if not numbers.between(0, 1).all():
        say(f"{file.label}: not every probability is a number in 0..1, so calibration is left out.")
        return None
    return numbers.to_numpy(float)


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
        numbers = {number: place for place, number in enumerate(rows)}
        places = [numbers.get(-1 if number is None else number, -1) for number in order]

        def ordered(values: np.ndarray, missing: object) -> np.ndarray:
            return np.concatenate([values, np.full((1, *values.shape[1:]), missing, values.dtype)])[
                places
            ]

        for number, row in rows.items():
            if SEVERAL in row["prediction"].strip(SEVERAL) and not file.labels:
                findings.add(
                    number,
                    f"it has several predictions; read them as a set {file.hint('labels', ',')}",
                )
        finals = [final_answer(row["prediction"]) for row in rows.values()]
        in_text = not has_columns(findings.file, rows, PREDICTED_BOX)
        if in_text:
            boxes = np.array([final.box or [np.nan] * 4 for final in finals])
        else:
            boxes = read_numbers(rows, PREDICTED_BOX, findings)
        sides = (
            np.full((len(rows), 2), np.nan)
            if np.isnan(boxes).all()
            else stated_sides(rows, findings)
        )
        findings.refuse_any()
        probabilities = _probabilities(rows, file)
        texts = [final.answer if file.labels else final.answer.strip(SEVERAL) for final in finals]
        return cls(
            file,
            ordered(np.array(texts, object), "").tolist(),
            dict(Counter(finals[place].way for place in places if place >= 0)),
            ordered(boxes, np.nan),
            in_text,
            ordered(sides, np.nan),
            None if probabilities is None else ordered(probabilities, 0),
            {x: ordered(np.array(y, object), "").tolist() for x, y in other_columns(rows).items()},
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
        answers = np.array(
            [label_set(x, labels) if labels else fold(x) for x in self.texts], object
        )
        boxes = None
        if sides is not None and self.has_boxes:
            sides = np.where(np.isnan(self.sides), sides, self.sides)
            boxes = scaled_boxes(self.boxes, sides, self.boxes_in_text, self.file)
        return Predicted(answers, boxes, self.probabilities)

    def tell(self) -> None:
        ways = [f"{count:,} {way}" for way, count in self.ways.items() if way != UNFINISHED]
        if set(self.ways) - {WHOLE, UNFINISHED}:
            say(f"{self.file.label}: final answers were found: {', '.join(ways)}.")
        if self.unanswered:
            unfinished = self.ways.get(UNFINISHED)
            cause = f" In {unfinished:,}, the reasoning never ends." if unfinished else ""
            say(
                f"Questions without a prediction, which count as wrong: {self.unanswered:,}.{cause}"
            )


def matched_answers(
    file: TableFile,
    rows: Rows,
    findings: Findings,
    found: tuple[Matches, str],
    asked: Sequence[int],
) -> Answers:
    """Those to the questions `asked`, by their rows' numbers."""
    matches, how = found
    order = [matches.get(number) for number in asked]
    say(
        f"{file.label}: {len(order) - order.count(None):,} of {len(order):,} questions were matched by {how}."
    )
    return replace(Answers.of(file, rows, order, findings), matched_by=how)


def question_rows(test: pd.DataFrame) -> Rows:
    """A table of samples as rows to match with. Where it has no usable ids, they count from 0."""
    usable = ID in test and test[ID].is_unique and test[ID].fillna("").ne("").all()
    ids = test[ID] if usable else map(str, range(len(test)))
    cells = zip(ids, test["image"], test["question"], test["answer"], strict=True)
    names = (ID, "image", "question", f"{OTHER}answer")
    return {number: dict(zip(names, row, strict=True)) for number, row in enumerate(cells)}


def answers_to(test: pd.DataFrame, file: TableFile) -> Answers:
    """The predictions in `file` for a table of samples."""
    (rows, findings), truth = read_predictions(file), question_rows(test)
    return matched_answers(file, rows, findings, match(rows, truth, file), list(truth))


def image_sides(test: pd.DataFrame, answers: Answers, folder: Path | None) -> np.ndarray | None:
    """For `Answers.predicted`. The images are opened only if the file's boxes need that."""
    from pipeline.datasets.images import open_image

    if BOX[0] not in test or not answers.has_boxes:
        return None
    if (
        folder is None
        or not np.isnan(answers.sides).all()
        or answers.file.box_scale in ("1", "1000")
    ):
        return answers.sides
    sizes = {name: open_image(folder / name).size for name in set(test["image"])}
    return np.array([sizes[name] for name in test["image"]], float)
