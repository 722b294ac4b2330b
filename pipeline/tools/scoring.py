"""Any model's predictions, set beside the true answers and scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config.loading import readable_params
from pipeline.config.user_datasets import TableFile
from pipeline.console import say
from pipeline.datasets.table import (
    ACCEPTED,
    BOX,
    CHOICES,
    ID,
    PATIENT,
    SPLIT_WORDS,
    fold,
    part,
    with_others,
)
from pipeline.datasets.user.answers import (
    ALL_ANSWERS,
    answer_columns,
    answer_types,
    answered,
    label_set,
)
from pipeline.datasets.user.findings import Findings
from pipeline.datasets.user.headers import CHOICE_COLUMNS, OF_PREDICTIONS, OF_QUESTIONS, Usual
from pipeline.datasets.user.own import check_texts
from pipeline.datasets.user.parts import read_parts
from pipeline.datasets.user.sheets import NoHeader, Rows, Wanted, other_columns
from pipeline.datasets.user.splitting import scored_split
from pipeline.datasets.user.typed_boxes import has_columns, read_numbers, true_boxes
from pipeline.datasets.votes import SUBSET
from pipeline.errors import UserError
from pipeline.scoring.intervals import few_patients_note, value_rows
from pipeline.scoring.matching import Unmatched, match
from pipeline.scoring.metrics import Predicted, ceiling
from pipeline.scoring.prediction_files import (
    PREDICTION_COLUMNS,
    SIZE,
    Answers,
    PredictionRows,
    answers_to,
    image_sides,
    stated_sides,
)
from pipeline.scoring.scores import TYPED_ANSWER_TYPE, Scoring
from pipeline.tools.named_datasets import PARAMS, Samples, named_samples
from pipeline.user_code import add_folder

_TEXTS = ("image", "question", "split", "question_type", "image_class")
_OF_TRUTH = [ID, *_TEXTS, "answer_type", PATIENT, ALL_ANSWERS, CHOICES, *CHOICE_COLUMNS, *BOX]


@dataclass(frozen=True)
class Paired:
    """Predictions beside their questions. `train` has the training answers, if there are any."""

    truth: pd.DataFrame
    predicted: Predicted
    answers: Answers
    train: pd.DataFrame = field(default_factory=pd.DataFrame)


def _add_true_boxes(
    truth: pd.DataFrame, rows: Rows, answers: Answers, findings: Findings
) -> np.ndarray | None:
    """Scaled to 0..1. Returns the images' sides, if boxes are scored."""
    if not answers.has_boxes:
        return None
    if not has_columns(findings.file, rows, BOX):
        if answers.boxes_in_text:
            return None
        columns = ", ".join(BOX)
        raise UserError(f"{findings.file} has no true boxes ({columns}) for the predicted ones.")
    sides = np.where(np.isnan(answers.sides), stated_sides(rows, findings), answers.sides)
    if np.isnan(sides[~np.isnan(answers.boxes).any(1)]).any():
        label = answers.file.label
        raise UserError(f"{label} has boxes, so it needs a width and a height in each row.")
    # A question without a predicted box has an IoU of 0 on an image of any size.
    any_size = read_numbers(rows, BOX, Findings(""))[:, 2:]
    truth[BOX] = true_boxes(rows, np.where(np.isnan(sides), any_size, sides), findings)
    return sides


def _paired(rows: Rows, file: TableFile, findings: Findings, answers: Answers) -> Paired:
    present = [name for name in ("image", "question") if any(x.get(name) for x in rows.values())]
    check_texts(rows, present, findings, longest=None)
    columns = {name: [row.get(name, "") for row in rows.values()] for name in _TEXTS}
    columns |= answer_columns(rows, file)
    columns["answer_typed"] = columns["answer"]
    columns["answer"] = list(map(fold, columns["answer"]))
    columns["answer_type"] = answer_types(rows, file)
    columns[TYPED_ANSWER_TYPE] = [row.get("answer_type", "") for row in rows.values()]
    if PATIENT in next(iter(rows.values())):
        columns[PATIENT] = [fold(row[PATIENT]) for row in rows.values()]
    # A user's `subset` is kept under a header that is not VQA-CE's.
    others = {"Subset" if x == SUBSET else x: cells for x, cells in other_columns(rows).items()}
    truth = with_others(pd.DataFrame(columns), others)
    sides = _add_true_boxes(truth, rows, answers, findings)
    findings.refuse_any()
    return Paired(truth, answers.predicted(sides), answers)


def _alone(file: TableFile) -> Paired:
    wanted = Wanted(["answer", "prediction"], [*_OF_TRUTH, *PREDICTION_COLUMNS], OF_PREDICTIONS)
    try:
        rows, findings = read_parts(file, wanted)
    except NoHeader as error:
        elsewhere = "If the true answers are elsewhere, name them with --against."
        raise UserError(f"{error} {elsewhere}") from None
    rows = answered(scored_split(rows, file, findings), file, findings)
    return _paired(rows, file, findings, Answers.of(file, rows, list(rows), findings))


def _training_answers(rows: Rows, file: TableFile) -> pd.DataFrame:
    words = {word for word, split in SPLIT_WORDS.items() if split == "train"}
    words.update(map(fold, file.splits.train))
    train = {n: x for n, x in rows.items() if x["answer"] and fold(x.get("split", "")) in words}
    answers = answer_columns(train, file)["answer"] if train else []
    return pd.DataFrame({"answer": list(map(fold, answers))})


def _against_file(file: TableFile, against: TableFile, usual: Usual) -> Paired:
    """The predictions may cover the whole file, even where only a part of it is scored."""
    wanted = Wanted(["answer"], [*_OF_TRUTH, *SIZE], usual)
    every, findings = read_parts(against, wanted)
    truth = scored_split(every, against, findings)
    scored = answered(truth, against, findings)
    said = PredictionRows.read(file)
    try:
        matched = match(said.rows, truth, file, against)
    except Unmatched as error:
        truth = every
        if against.where:
            truth, _ = read_parts(against.model_copy(update={"where": {}}), wanted)
        try:
            matched = match(said.rows, truth, file, against)
        except Unmatched:
            raise error from None
        if matched.pairs.keys().isdisjoint(scored):
            raise error from None
    paired = _paired(scored, against, findings, said.answers(truth, matched, list(scored)))
    return replace(paired, train=_training_answers(every, against))


def _as_label_sets(table: pd.DataFrame, mark: str) -> pd.DataFrame:
    table = table.assign(answer=[label_set(answer, mark) for answer in table["answer"]])
    if ACCEPTED in table:
        accepted = (cell.split("\t") for cell in table[ACCEPTED])
        table[ACCEPTED] = ["\t".join(label_set(x, mark) for x in answers) for answers in accepted]
    return table


def _against_samples(file: TableFile, samples: Samples) -> Paired:
    labels = samples.labels or file.labels
    table = _as_label_sets(samples.table, labels) if labels else samples.table
    test = part(table, "test")
    answers = answers_to(test, file.model_copy(update={"labels": labels}))
    predicted = answers.predicted(image_sides(test, answers, samples.images))
    return Paired(test, predicted, answers, part(table, "train"))


def _suggest_labels(paired: Paired, file: TableFile) -> None:
    pairs = list(zip(paired.truth["answer"].tolist(), paired.predicted.answers, strict=True))
    for mark in ";,|":
        if any(mark in x and x != y and label_set(x, mark) == label_set(y, mark) for x, y in pairs):
            as_sets = file.hint("labels", mark)
            say(f"Some labels differ only in order. If they are sets, score them {as_sets}.")
            return


def _paths(file: TableFile) -> set[Path]:
    return {Path(path).resolve() for path in file.paths} if file.held is None else set()


def pair(
    file: TableFile, against: TableFile | Samples | None, usual: Usual = OF_QUESTIONS
) -> Paired:
    """Without `against`, the file has the true answers too. `usual` is for reading `against`."""
    if isinstance(against, TableFile):
        if _paths(file) & _paths(against):
            raise UserError(f"{file.label} cannot be set against itself; name it only once.")
        against = named_samples(against, with_images=False) or against
    if against is None:
        paired = _alone(file)
    elif isinstance(against, Samples):
        paired = _against_samples(file, against)
    else:
        paired = _against_file(file, against, usual)
    paired.answers.tell()
    if not paired.answers.file.labels:
        _suggest_labels(paired, file)
    return paired


def users_metrics() -> Mapping[str, str]:
    """Those of the project in the current folder, if there is one."""
    add_folder(Path())
    params = readable_params(PARAMS)
    return params.metrics if params else {}


def _groups(paired: Paired, by: Sequence[str]) -> dict[str, np.ndarray]:
    """The rows of each value of each column. The test set's columns come before the file's."""
    truth = paired.truth.drop(columns=TYPED_ANSWER_TYPE, errors="ignore")
    filled = {name: cells for name, cells in truth.items() if cells.ne("").any()}
    others = {name: cells for name, cells in paired.answers.others.items() if name not in filled}
    table = pd.DataFrame(filled | others)
    return {
        f"{column}={value}" if len(by) > 1 else value: rows
        for column in by
        for value, rows in value_rows(table, column).items()
    }


def score_paired(paired: Paired, by: Sequence[str] = ()) -> dict[str, Any]:
    """`ceiling` is the most that a classifier of the training answers can get."""
    truth, answers = paired.truth, paired.answers
    scoring = Scoring(truth, paired.predicted, users_metrics())
    scores = scoring.summary()
    if by:
        scores["by"] = scoring.breakdown(_groups(paired, by))
    scores |= {"unanswered": answers.unanswered, "answers_found": answers.ways}
    if len(paired.train):
        scores["ceiling"] = ceiling(paired.train, truth)
    if answers.matched_by:
        scores["matched_by"] = answers.matched_by
    if note := few_patients_note(truth):
        scores["note"] = note
    return scores
