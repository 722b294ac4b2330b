"""Any model's predictions, set beside the true answers and scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config.loading import readable_params
from pipeline.config.own_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import BOX, CHOICES, ID, PATIENT, SPLIT_WORDS, fold, part, with_others
from pipeline.datasets.user.answers import (
    ALL_ANSWERS,
    answer_columns,
    answer_types,
    answered,
    label_set,
)
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.headers import CHOICE_COLUMNS, OF_PREDICTIONS
from pipeline.datasets.user.own import check_texts
from pipeline.datasets.user.parts import read_parts
from pipeline.datasets.user.sheets import NoHeader, Rows, Wanted, other_columns
from pipeline.datasets.user.splitting import scored_split
from pipeline.datasets.user.typed_boxes import has_columns, read_numbers, true_boxes
from pipeline.errors import UserError
from pipeline.evaluation.matching import Unmatched, match
from pipeline.evaluation.metrics import Predicted, ceiling
from pipeline.evaluation.prediction_files import (
    PREDICTION_COLUMNS,
    SIZE,
    Answers,
    answers_to,
    image_sides,
    matched_answers,
    read_predictions,
    stated_sides,
)
from pipeline.evaluation.scores import TYPED_ANSWER_TYPE, Scoring
from pipeline.tools.named_datasets import PARAMS, Samples, named_samples
from pipeline.user_code import add_folder

_OF_TRUTH = [
    ID,
    "image",
    "question",
    "split",
    "answer_type",
    PATIENT,
    ALL_ANSWERS,
    CHOICES,
    *CHOICE_COLUMNS,
    *BOX,
]


@dataclass(frozen=True)
class Paired:
    """Predictions beside their questions. `train` has the training answers, if there are any."""

    truth: pd.DataFrame
    predicted: Predicted
    answers: Answers | None = None
    train: pd.DataFrame = field(default_factory=pd.DataFrame)


def _with_true_boxes(
    truth: pd.DataFrame, rows: Rows, answers: Answers, findings: Findings
) -> np.ndarray | None:
    """Add them, scaled to 0..1, and return the images' sides."""
    if not answers.has_boxes or (
        answers.boxes_in_text and not has_columns(findings.file, rows, BOX)
    ):
        return None
    if not has_columns(findings.file, rows, BOX):
        raise UserError(
            f"{findings.file} has no true boxes ({', '.join(BOX)}) for the predicted ones."
        )
    sides = np.where(np.isnan(answers.sides), stated_sides(rows, findings), answers.sides)
    if np.isnan(sides[~np.isnan(answers.boxes).any(1)]).any():
        raise UserError(
            f"{answers.file.label} has boxes, so it needs a width and a height in each row."
        )
    # A question without a predicted box has an IoU of 0 on an image of any size.
    any_size = read_numbers(rows, BOX, Findings(""))[:, 2:]
    truth[BOX] = true_boxes(rows, np.where(np.isnan(sides), any_size, sides), findings)
    return sides


def _paired(rows: Rows, file: TableFile, findings: Findings, answers: Answers) -> Paired:
    present = [name for name in ("image", "question") if any(x.get(name) for x in rows.values())]
    check_texts(rows, present, findings, longest=None)
    columns = {
        name: [row.get(name, "") for row in rows.values()]
        for name in ("image", "question", "split")
    }
    columns |= answer_columns(rows, file)
    columns["answer"] = list(map(fold, columns["answer"]))
    columns["answer_type"] = answer_types(rows, file)
    columns[TYPED_ANSWER_TYPE] = [row.get("answer_type", "") for row in rows.values()]
    if PATIENT in next(iter(rows.values())):
        columns[PATIENT] = [fold(row[PATIENT]) for row in rows.values()]
    others = other_columns(rows)
    if kinds := others.get("question_type"):
        columns["question_type"] = kinds
    truth = with_others(pd.DataFrame(columns), others)
    sides = _with_true_boxes(truth, rows, answers, findings)
    findings.refuse_any()
    return Paired(truth, answers.predicted(sides), answers)


def _alone(file: TableFile) -> Paired:
    wanted = Wanted(["answer", "prediction"], [*_OF_TRUTH, *PREDICTION_COLUMNS], OF_PREDICTIONS)
    try:
        rows, findings = read_parts(file, wanted)
    except NoHeader as error:
        raise UserError(
            f"{error} If the true answers are elsewhere, name them with --against."
        ) from None
    rows = answered(scored_split(rows, file, findings), file, findings)
    return _paired(rows, file, findings, Answers.of(file, rows, list(rows), findings))


def _training_answers(rows: Rows, file: TableFile) -> pd.DataFrame:
    words = {word for word, split in SPLIT_WORDS.items() if split == "train"} | set(
        map(fold, file.splits.train)
    )
    train = {n: x for n, x in rows.items() if x["answer"] and fold(x.get("split", "")) in words}
    return pd.DataFrame(
        {"answer": list(map(fold, answer_columns(train, file)["answer"])) if train else []}
    )


def against_file(file: TableFile, against: TableFile) -> Paired:
    """The predictions may cover the whole file, even where only a part of it is scored."""
    wanted = Wanted(["answer"], [*_OF_TRUTH, *SIZE])
    every, findings = read_parts(against, wanted)
    asked = scored_split(every, against, findings)
    rows = answered(asked, against, findings)
    said, said_findings = read_predictions(file)
    try:
        matches = match(said, asked, file)
    except Unmatched as error:
        whole = (
            read_parts(against.model_copy(update={"where": {}}), wanted)[0]
            if against.where
            else every
        )
        try:
            matches = match(said, whole, file)
        except Unmatched:
            raise error from None
        if not matches[0].keys() & rows.keys():
            raise error from None
    paired = _paired(
        rows, against, findings, matched_answers(file, said, said_findings, matches, list(rows))
    )
    return Paired(paired.truth, paired.predicted, paired.answers, _training_answers(every, against))


def against_samples(file: TableFile, samples: Samples) -> Paired:
    test = part(samples.table, "test")
    answers = answers_to(test, file.model_copy(update={"labels": samples.labels}))
    predicted = answers.predicted(image_sides(test, answers, samples.images))
    return Paired(test, predicted, answers, part(samples.table, "train"))


def _suggest_labels(paired: Paired, file: TableFile) -> None:
    pairs = list(zip(paired.truth["answer"].tolist(), paired.predicted.answers, strict=True))
    for mark in ";,|":
        if any(mark in x and x != y and label_set(x, mark) == label_set(y, mark) for x, y in pairs):
            say(
                f"Some labels differ only in order. If they are sets, score them {file.hint('labels', mark)}."
            )
            return


def pair(file: TableFile, against: TableFile | Samples | None) -> Paired:
    """Without `against`, the file has the true answers too."""
    if isinstance(against, TableFile):
        if file.held is None and {Path(x).resolve() for x in file.paths} & {
            Path(x).resolve() for x in against.paths
        }:
            raise UserError("--against is the file of predictions itself; leave it out.")
        against = named_samples(against, with_images=False) or against
    if against is None:
        paired = _alone(file)
    else:
        paired = (
            against_samples(file, against)
            if isinstance(against, Samples)
            else against_file(file, against)
        )
    assert paired.answers is not None
    paired.answers.tell()
    if not paired.answers.file.labels:
        _suggest_labels(paired, file)
    return paired


def users_metrics() -> Mapping[str, str]:
    """Those of the project in the current folder, if there is one."""
    add_folder(Path())
    params = readable_params(PARAMS)
    return params.metrics if params else {}


def score_paired(paired: Paired, by: Sequence[str] = ()) -> dict[str, Any]:
    """`ceiling` is the most that a classifier of the training answers can get."""
    answers = paired.answers
    assert answers is not None
    truth = with_others(paired.truth.copy(), answers.others) if by else paired.truth
    scores = Scoring(truth, paired.predicted, users_metrics()).summary(by)
    scores |= {"unanswered": answers.unanswered, "answers_found": answers.ways}
    if len(paired.train):
        scores["ceiling"] = ceiling(paired.train, truth)
    if answers.matched_by:
        scores["matched_by"] = answers.matched_by
    return scores
