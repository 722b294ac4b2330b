"""Our metrics for any model's predictions."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.config.own_datasets import TableFile
from pipeline.config.registry import METRICS
from pipeline.console import say
from pipeline.datasets.table import BOX, CHOICES, ID, fold, part
from pipeline.datasets.user.answers import (
    CHOICE_COLUMNS,
    USUAL,
    answer_columns,
    answered,
    label_set,
)
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.own import (
    MOST_TYPES,
    answer_type,
    answer_types,
    check_boxes,
    check_texts,
    read,
    read_labels,
)
from pipeline.datasets.user.parts import SPLITS, read_parts
from pipeline.datasets.user.prediction_files import (
    PREDICTED_BOX,
    PREDICTION_HEADERS,
    SIZE,
    Said,
    joined,
    question_rows,
    scored_split,
)
from pipeline.datasets.user.sheets import NoHeader, Rows
from pipeline.datasets.user.typed_boxes import has_columns, read_numbers
from pipeline.errors import UserError
from pipeline.evaluation.added import added_scores
from pipeline.evaluation.free_text import accuracy_read, word_scores
from pipeline.evaluation.metrics import Predicted, ceiling, credit, question_counts, score
from pipeline.tools.named_datasets import BuiltIn, named_dataset, with_images

Scores = dict[str, float]
_OPTIONAL = [ID, "image", "question", "split", "answer_type", CHOICES, *CHOICE_COLUMNS, *BOX]
_TYPED = "answer_type_typed"


def _true_boxes(rows: Rows, sides: np.ndarray, findings: Findings) -> np.ndarray:
    """Scaled to 0..1. Without a prediction there is no size, and any gives an IoU of 0."""
    boxes = read_numbers(rows, BOX, findings)
    sides = np.where(np.isnan(sides), boxes[:, 2:], sides)
    check_boxes(rows, boxes, sides, findings)
    return boxes / np.tile(sides, 2)


def _truth(rows: Rows, file: TableFile, findings: Findings, said: Said) -> pd.DataFrame:
    present = [name for name in ("image", "question") if any(x.get(name) for x in rows.values())]
    check_texts(rows, ["answer", *present], findings)
    columns = {
        name: [row.get(name, "") for row in rows.values()]
        for name in ("image", "question", "split")
    }
    columns |= answer_columns(rows, file)
    columns["answer"] = list(map(fold, columns["answer"]))
    columns[_TYPED] = [row.get("answer_type", "") for row in rows.values()]
    truth = pd.DataFrame(columns | {"answer_type": answer_types(rows, file)})
    if said.sides is not None:
        if not has_columns(file.label, rows, BOX):
            raise UserError(
                f"{file.label} has no true boxes ({', '.join(BOX)}) for the predicted ones."
            )
        truth[BOX] = _true_boxes(rows, said.sides, findings)
    findings.refuse_any()
    return truth


def _by_own_type(truth: pd.DataFrame, earned: np.ndarray) -> Scores:
    """For each answer type beside open and closed."""
    found: Scores = {}
    if _TYPED in truth:
        typed = truth[_TYPED].unique()
        names = {
            x: "" if answer_type(x) else re.sub(r"\W+", "_", fold(x)).strip("_") for x in typed
        }
        kinds = pd.Series(100.0 * earned).groupby(truth[_TYPED].map(names)).agg(["mean", "size"])
        for name, mean, size in (
            kinds.drop("", errors="ignore").nlargest(MOST_TYPES, "size").itertuples()
        ):
            found |= {f"accuracy_{name}": round(mean, 4), f"questions_{name}": size}
    return found


def _suggest_labels(truth: pd.DataFrame, answers: np.ndarray) -> None:
    for mark in ";,|":
        pairs = zip(truth["answer"].tolist(), answers, strict=True)
        if any(x != y and mark in x and label_set(x, mark) == label_set(y, mark) for x, y in pairs):
            say(f"Some labels differ only in order. If they are sets, add --labels '{mark}'.")
            return


def _scores(
    truth: pd.DataFrame, said: Said, labels: str | None, metrics: Mapping[str, str]
) -> Scores:
    predicted = Predicted(said.answers(labels), said.boxes)
    if said.unanswered:
        say(f"Questions without a prediction, which count as wrong: {said.unanswered:,}.")
    if not labels:
        _suggest_labels(truth, predicted.answers)
    counts = {
        f"questions_{name}".removesuffix("_all"): x for name, x in question_counts(truth).items()
    }
    shares = {"accuracy_read": accuracy_read(truth, predicted)} | word_scores(truth, predicted)
    scores = score(truth, predicted) | {name: round(100 * x, 4) for name, x in shares.items()}
    scores |= added_scores(truth, predicted, metrics)
    own = _by_own_type(truth, credit(truth, predicted))
    found = scores | counts | {"unanswered": said.unanswered}
    return found | {name: value for name, value in own.items() if name not in found}


def score_table(file: TableFile, metrics: Mapping[str, str] = METRICS) -> Scores:
    """Of a table with both answers and predictions: scores in percent, and counts of questions."""
    try:
        optional = [*_OPTIONAL, *PREDICTED_BOX, *SIZE]
        rows, findings = read_parts(file, ["answer", "prediction"], optional, PREDICTION_HEADERS)
    except NoHeader as error:
        raise UserError(
            f"{error} If the true answers are elsewhere, name them with --against."
        ) from None
    rows = answered(scored_split(rows, file, findings), findings)
    said = Said.of(rows, list(rows), findings)
    return _scores(_truth(rows, file, findings, said), said, file.labels, metrics)


def score_against(
    file: TableFile, against: TableFile | pd.DataFrame, metrics: Mapping[str, str] = METRICS
) -> tuple[Scores, str]:
    """Against a file of questions or a whole table of samples. Also says how rows were matched.

    Where there are training rows, `ceiling` is the most that a classifier of their answers can get.
    """
    if isinstance(against, pd.DataFrame):
        truth, train = part(against, "test"), part(against, "train")
        said, labels = joined(file, question_rows(truth)), file.labels
    else:
        if {Path(x).resolve() for x in file.paths} & {Path(x).resolve() for x in against.paths}:
            raise UserError("--against is the file of predictions itself; leave it out.")
        every, findings = read_parts(against, ["answer"], _OPTIONAL, USUAL)
        asked = scored_split(every, against, findings)
        rows = answered(asked, findings)
        said, labels = joined(file, asked, rows), against.labels
        truth, train = _truth(rows, against, findings, said), _training_answers(every, against)
    scores = _scores(truth, said, labels, metrics)
    return scores | ({"ceiling": ceiling(train, truth)} if len(train) else {}), said.how


def score_dataset(
    path: str, dataset: TableFile, metrics: Mapping[str, str] = METRICS
) -> tuple[Scores, str]:
    """`dataset` has the argument of --against, and the flags for both files."""
    said = ("prediction", *PREDICTED_BOX, *SIZE)
    file = TableFile(
        table=path,
        columns={name: header for name, header in dataset.columns.items() if name in said},
        reader=dataset.reader
        if dataset.reader == "vqa-med" and path.lower().endswith(".txt")
        else None,
        labels=dataset.labels,
    )
    columns = {name: header for name, header in dataset.columns.items() if name not in said}
    given = dataset.model_copy(update={"columns": columns})
    found = named_dataset(given)
    if isinstance(found, BuiltIn):
        return score_against(file, found.table, metrics)
    if found is given:
        return score_against(file, found, metrics)
    entry = with_images(found)  # its split may be ours, and its boxes need its images
    table = read(entry) if Path(entry.images).exists() else read_labels(entry)
    return score_against(file.model_copy(update={"labels": entry.labels}), table, metrics)


def _training_answers(rows: Rows, file: TableFile) -> pd.DataFrame:
    words = {*SPLITS["train"], *map(fold, file.splits.train)}
    train = {n: x for n, x in rows.items() if x["answer"] and fold(x.get("split", "")) in words}
    return pd.DataFrame(
        {"answer": list(map(fold, answer_columns(train, file)["answer"])) if train else []}
    )


def score_lines(scores: Scores) -> list[str]:
    """Each score with the number of questions behind it."""
    lines = []
    for name, value in scores.items():
        if not name.startswith(("questions", "unanswered")):
            kind = "open" if name.endswith("_open") else name.removeprefix("accuracy_")
            count = scores.get(f"questions_{kind}", scores["questions"])
            if name == "yes_no_balanced":
                count = scores["questions_yes"] + scores["questions_no"]
            lines.append(f"{name:<18}{value:6.2f}  of {count:,} questions")
    return [*lines, f"{'unanswered':<18}{scores['unanswered']:6,}"]
