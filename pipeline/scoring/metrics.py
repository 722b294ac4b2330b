"""Scores of predicted answers, boxes and probabilities, in percent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pipeline.datasets.table import ACCEPTED, BOX, fold, has_boxes
from pipeline.datasets.votes import SCORES, SUBSET, SUBSETS, VOTES, normalise, split_votes, trim

ANNOUNCING = "Answer: "
"""Stays before a written answer whose letter was announced, since that decides a choice."""


def vqa_accuracy(votes: pd.Series, answers: np.ndarray) -> np.ndarray:
    """Return each answer's VQA accuracy. If all ten votes agree, nothing is normalised."""
    codes, names = split_votes(votes)
    unanimous = (codes == codes[:, :1]).all(1)
    given, plain = (np.array([rule(x) for x in answers], object) for rule in (trim, normalise))
    exact = np.array(names, object)[codes] == given[:, None]
    loose = np.array([normalise(name) for name in names], object)[codes] == plain[:, None]
    return SCORES[np.where(unanimous[:, None], exact, loose).sum(1).clip(max=4)]


@dataclass(frozen=True)
class Predicted:
    """A model's answer to each question.

    Attributes:
        answers: With case and spacing folded.
        boxes: (rows, 4) corners in 0..1, from a model that localises.
        probabilities: (rows,) the probability that the model gives to its answer, if it has one.
        typed: The answers as typed, from a model that must match the labels' spelling.
        written: A generative model's answers with their case and line breaks.
    """

    answers: np.ndarray
    boxes: np.ndarray | None = None
    probabilities: np.ndarray | None = None
    typed: np.ndarray | None = None
    written: np.ndarray | None = None

    @classmethod
    def from_written(
        cls, texts: np.ndarray, boxes: np.ndarray | None, probabilities: np.ndarray | None
    ) -> "Predicted":
        folded = {text: fold(text.removeprefix(ANNOUNCING)) for text in set(texts)}
        return cls(np.array([folded[x] for x in texts], object), boxes, probabilities, None, texts)

    @property
    def as_written(self) -> np.ndarray:
        return self.answers if self.written is None else self.written

    def scored_as_typed(self) -> "Predicted":
        """Keep the raw `answers` as `typed`, and fold their case and spacing."""
        folded = np.array([fold(answer) for answer in self.as_written], dtype=object)
        return replace(self, answers=folded, typed=self.as_written, written=None)

    def take(self, rows: np.ndarray) -> "Predicted":
        """Return the predictions for `rows`, which are positions or a mask."""
        return Predicted(
            self.answers[rows],
            None if self.boxes is None else self.boxes[rows],
            None if self.probabilities is None else self.probabilities[rows],
            None if self.typed is None else self.typed[rows],
            None if self.written is None else self.written[rows],
        )


def _sides(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the width and height of the overlap (negative if none), and of both boxes."""
    overlap = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    return overlap, first[:, 2:] - first[:, :2], second[:, 2:] - second[:, :2]


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared, area1, area2 = (sides.clip(min=0).prod(1) for sides in _sides(first, second))
    return shared / np.maximum(area1 + area2 - shared, 1e-12)


def iou_published(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the surgical baselines' "mIoU", which adds one pixel to sides scaled to 0..1.

    It is not an IoU: two 0.2 × 0.2 boxes that only touch score 0.714.
    """
    shared, area1, area2 = ((sides + 1).prod(1) for sides in _sides(first, second))
    return shared / np.maximum(area1 + area2 - shared, 1)


def accepted_answers(truth: pd.DataFrame) -> Iterator[list[str]]:
    """Yield each question's votes, or else its accepted answers, or else its one answer."""
    column = next(name for name in (VOTES, ACCEPTED, "answer") if name in truth)
    return (cell.split("\t") for cell in truth[column].tolist())


def is_right(truth: pd.DataFrame, predicted: Predicted) -> np.ndarray:
    """Return whether each prediction is the true answer, or one of those that are accepted."""
    answers = predicted.answers
    if predicted.typed is not None:
        return truth["answer_typed"].to_numpy(dtype=object) == predicted.typed
    if ACCEPTED in truth:
        return np.array([x in y.split("\t") for x, y in zip(answers, truth[ACCEPTED], strict=True)])
    return truth["answer"].to_numpy(dtype=object) == answers


def credit(truth: pd.DataFrame, predicted: Predicted) -> np.ndarray:
    """Return each answer's score in 0..1: right or wrong or, with votes, its VQA accuracy."""
    if VOTES in truth:
        return vqa_accuracy(truth[VOTES], predicted.answers)
    return is_right(truth, predicted)


def f1_macro(truth: pd.DataFrame, predicted: Predicted) -> Callable[[np.ndarray], float]:
    """Return a function from a mask of rows to their macro F1, for the jackknife.

    It is the mean over all answers that are true or predicted in those rows.
    """
    answers = truth["answer"].to_numpy(dtype=object)
    if ACCEPTED in truth:
        answers = np.where(credit(truth, predicted), predicted.answers, answers)
    true, guessed = np.split(pd.factorize(np.concatenate([answers, predicted.answers]))[0], 2)

    def on_rows(rows: np.ndarray) -> float:
        uses = np.bincount(np.concatenate([true[rows], guessed[rows]]))
        hits = np.bincount(true[rows & (true == guessed)], minlength=len(uses))
        return float(np.mean(2 * hits[uses > 0] / uses[uses > 0]))

    return on_rows


def question_kinds(truth: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return a mask for each kind of question that gets a separate accuracy."""
    kinds = {kind: truth["answer_type"] == kind for kind in ("open", "closed")}
    if SUBSET in truth:
        kinds |= {kind: truth[SUBSET] == kind for kind in SUBSETS}
    return {kind: rows.to_numpy() for kind, rows in kinds.items() if rows.any()}


def score(truth: pd.DataFrame, predicted: Predicted) -> dict[str, float]:
    """Return every metric that applies. An answer that the model never saw counts as wrong."""
    answers = truth["answer"].to_numpy(dtype=object)
    correct = credit(truth, predicted)
    scores = {"accuracy": correct.mean()}
    scores |= {
        f"accuracy_{kind}": correct[rows].mean() for kind, rows in question_kinds(truth).items()
    }
    yes, no = answers == "yes", answers == "no"
    if yes.any() and no.any():
        scores["yes_no_balanced"] = (correct[yes].mean() + correct[no].mean()) / 2
    scores["f1_macro"] = f1_macro(truth, predicted)(np.ones(len(truth), bool))
    if predicted.boxes is not None and has_boxes(truth):
        boxes = truth[BOX].to_numpy()
        scores["iou"] = iou(boxes, predicted.boxes).mean()
        scores["iou_published"] = iou_published(boxes, predicted.boxes).mean()
    return {name: round(100 * float(value), 4) for name, value in scores.items()}


def yes_share(truth: pd.DataFrame, predicted: Predicted) -> dict[str, float]:
    """Return the percentage of "yes" among the predictions for yes/no questions, if any."""
    answers = predicted.answers[truth["answer"].isin(["yes", "no"]).to_numpy()]
    return {"yes_share": round(100 * float(np.mean(answers == "yes")), 4)} if len(answers) else {}


def unseen_answers(train: pd.DataFrame, test: pd.DataFrame) -> int:
    """Count the test rows none of whose accepted answers occurs in training."""
    known, rows = set(train["answer"]), test.drop(columns=VOTES, errors="ignore")
    return sum(known.isdisjoint(answers) for answers in accepted_answers(rows))


def ceiling(train: pd.DataFrame, test: pd.DataFrame) -> float:
    """Return the best accuracy that a classifier over the training answers could reach."""
    return round(100 - 100 * unseen_answers(train, test) / len(test), 4)


def question_counts(truth: pd.DataFrame) -> dict[str, int]:
    """Count the questions behind each accuracy."""
    counts = {
        "all": len(truth),
        **{kind: rows.sum() for kind, rows in question_kinds(truth).items()},
        "yes": (truth["answer"] == "yes").sum(),
        "no": (truth["answer"] == "no").sum(),
    }
    return {name: int(count) for name, count in counts.items() if count}


BINS = 15


def calibration_error(probabilities: np.ndarray, earned: np.ndarray) -> float:
    """Return the expected calibration error in percent, over equal bins (Guo et al. 2017)."""
    bins = np.ceil(probabilities * BINS).clip(1, BINS).astype(int)
    return float(100 * np.abs(np.bincount(bins, earned - probabilities)).sum() / len(earned))


def risk_by_coverage(probabilities: np.ndarray, earned: np.ndarray) -> np.ndarray:
    """Return the error in percent on the 1, 2, 3, ... most confident answers.

    Answers that tie count with their mean, so that the rows' order does not matter.
    """
    _, ties, counts = np.unique(-probabilities, return_inverse=True, return_counts=True)
    ranked = np.repeat(np.bincount(ties, earned.astype(float)) / counts, counts)
    return 100 - 100 * ranked.cumsum() / np.arange(1, len(ranked) + 1)


def confident_half(probabilities: np.ndarray, earned: np.ndarray) -> float:
    """Return the accuracy in percent on the more confident half of the answers."""
    return float(100 - risk_by_coverage(probabilities, earned)[(len(earned) - 1) // 2])


CALIBRATION = {"calibration_error": calibration_error, "accuracy_confident_half": confident_half}
