"""A table of predictions, aligned with the questions that it answers.

The true answers are in the same table, in another file, or in a table of samples. There is a
`pair_` function for each case, and all three return a `Paired`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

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
    drop_unanswered,
    label_set,
    require_one_truth,
    with_numbers_as_letters,
)
from pipeline.datasets.user.headers import PREDICTION_ALIASES, QUESTION_ALIASES, Aliases
from pipeline.datasets.user.rows import (
    CHOICE_COLUMNS,
    LIST_SEPARATOR,
    RowErrors,
    check_texts,
    column,
    extra_columns,
    has_column,
    has_columns,
    read_numbers,
    true_boxes,
)
from pipeline.datasets.user.splitting import rows_to_score
from pipeline.datasets.user.tables import (
    ColumnSpec,
    MissingColumns,
    one_cell_box_notice,
    read_table,
)
from pipeline.datasets.votes import SUBSET
from pipeline.errors import UserError
from pipeline.scoring.free_text import ANNOUNCED, UNFINISHED, WHOLE, FinalAnswer, final_answers
from pipeline.scoring.matching import BY_ORDER, Unmatched, match_rows
from pipeline.scoring.metrics import ANNOUNCING, Predicted, ceiling

PREDICTED_BOX = [f"pred_{name}" for name in BOX]
SIZE = ["width", "height"]
PROBABILITY, TYPED_ANSWER_TYPE = "probability", "answer_type_typed"
BOX_SLACK = 1.05
SMALL_IMAGE = 700
"""Boxes in 0..1000 would leave an image with a side this short."""
_TEXTS = ("image", "question", "split", "question_type", "image_class")
_TRUTH_COLUMNS = [ID, *_TEXTS, "answer_type", PATIENT, ALL_ANSWERS, CHOICES, *CHOICE_COLUMNS, *BOX]
_LETTER_AND_MORE = re.compile(r"(?is)\W*(?:option \W*)?[a-z]\b.*\w")
_NUMBER_COLUMNS = [*PREDICTED_BOX, *SIZE, PROBABILITY]


@dataclass(frozen=True)
class Paired:
    """Test questions and one model's predictions, row for row. `score` and `compare` take this.

    Attributes:
        name: What a figure calls the model.
        labels: The separator between labels, if answers are sets.
        extra: The predictions' columns that we do not interpret, by header.
        details: What `score` reports beside the metrics, such as how the rows were matched.
    """

    truth: pd.DataFrame
    predicted: Predicted
    name: str
    labels: str | None = None
    extra: dict[str, list[str]] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)


def _stated_sizes(rows: pd.DataFrame, errors: RowErrors) -> np.ndarray:
    """Return each row's image width and height, which are NaN if the table has none."""
    if not has_columns(rows, SIZE, errors.label):
        return np.full((len(rows), 2), np.nan)
    sizes = read_numbers(rows, SIZE, errors)
    for number in rows.index[(sizes <= 0).any(1)]:
        errors.add(number, "width and height must be above 0")
    return np.where(sizes <= 0, 1, sizes)


def _text_scale(boxes: np.ndarray, sizes: np.ndarray) -> str | None:
    """Return the scale of the boxes in a model's text, or None if it is ambiguous."""
    if boxes.max() <= 1:
        return "1"
    inside = not (boxes > BOX_SLACK * np.tile(sizes, 2)).any()
    cannot_be_thousandths = boxes.max() > 1000 or (sizes.min(1) < SMALL_IMAGE).all()
    return "pixels" if inside and cannot_be_thousandths else None


def _implied_scale(finals: Sequence[FinalAnswer]) -> str | None:
    """Return the scale that the form of all the boxes implies, unless they lie within 0..1."""
    scales = {final.box_scale for final in finals if final.box and max(final.box) > 1}
    return str(scales.pop()) if len(scales) == 1 and None not in scales else None


def _scaled_boxes(
    boxes: np.ndarray, sizes: np.ndarray, scale: str | None, in_text: bool, file: TableFile
) -> np.ndarray:
    """Scale the boxes to 0..1. A missing box, which is NaN, becomes an empty one."""
    given = ~np.isnan(boxes).any(1)
    if scale is None and in_text:
        scale = _text_scale(boxes[given], sizes[given])
    elif scale is None:
        fractions = (np.abs(boxes[given]) <= 1).all() and boxes[given].any()
        scale = None if fractions and not (sizes[given] <= 2).all() else "pixels"
    if scale is None:
        raise UserError(
            f"{file.label}: are its boxes in pixels, in 0..1 or in 0..1000? Say `pixels`, `1` or "
            f"`1000`, as {file.hint('box_scale', '1000')}."
        )
    if scale == "pixels" and np.isnan(sizes[given]).any():
        raise UserError(
            f"{file.label} has boxes in pixels, so it needs a width and a height in each row."
        )
    return np.nan_to_num(boxes / (np.tile(sizes, 2) if scale == "pixels" else float(scale)))


def _probabilities(rows: pd.DataFrame, file: TableFile) -> np.ndarray | None:
    """Return each row's probability, if all are valid. A row without a prediction gets 0."""
    if not has_column(rows, PROBABILITY):
        return None
    cells = pd.Series(column(rows, PROBABILITY))
    numbers = pd.to_numeric(cells.str.rstrip("% ").str.replace(",", "."), errors="coerce")
    numbers = numbers.where(~cells.str.endswith("%"), numbers / 100)
    numbers = numbers.where(list(map(bool, column(rows, "prediction"))), 0)
    if not (valid := numbers.between(0, 1)).all():
        fault = f"the probability '{cells[~valid].iloc[0][:40]}' is no number in 0..1"
        say(f"{file.label}: {fault}, so calibration is left out.")
        return None
    return numbers.to_numpy(float)


def _reply_texts(rows: pd.DataFrame, file: TableFile, errors: RowErrors) -> list[str]:
    """Return the replies. An empty list is the empty set of labels, or else no prediction."""
    if file.labels:
        return column(rows, "prediction")
    texts = [cell.strip(LIST_SEPARATOR) for cell in column(rows, "prediction")]
    for number, text in zip(rows.index, texts, strict=True):
        if LIST_SEPARATOR in text:
            as_set = file.hint("labels", ",")
            errors.add(number, f"it has several predictions; read them as a set {as_set}")
    return texts


def _written(final: FinalAnswer) -> str:
    is_announced_letter = final.location == ANNOUNCED and _LETTER_AND_MORE.match(final.answer)
    return ANNOUNCING + final.answer if is_announced_letter else final.answer


class Replies:
    """A table's final answers, boxes and probabilities, in the order of the questions.

    `order` has each question's position in `rows`, or -1 if it has no prediction. A missing answer
    is empty, and a missing box or image size is NaN. Boxes are in the table's scale.
    """

    def __init__(
        self,
        rows: pd.DataFrame,
        file: TableFile,
        errors: RowErrors,
        order: Sequence[int],
        matched_by: str = "",
    ) -> None:
        self.file, self.matched_by = file, matched_by
        finals = final_answers(_reply_texts(rows, file, errors))
        self.boxes_in_text = not has_columns(rows, PREDICTED_BOX, file.label)
        self.box_scale: str | None = file.box_scale
        if self.boxes_in_text:
            self.box_scale = self.box_scale or _implied_scale(finals)
            boxes = np.array([final.box or [np.nan] * 4 for final in finals])
        else:
            boxes = read_numbers(rows, PREDICTED_BOX, errors)
        sizes = np.full((len(rows), 2), np.nan)
        if not np.isnan(boxes).all():
            sizes = _stated_sizes(rows, errors)
        errors.raise_any()
        probabilities = _probabilities(rows, file)

        def aligned(texts: list[str]) -> list[str]:
            return [texts[index] if index >= 0 else "" for index in order]

        self.texts = aligned([final.answer for final in finals])
        self._written = aligned(list(map(_written, finals)))
        self.left_out = len(rows) - len(set(order) - {-1})
        self.extra = {header: aligned(cells) for header, cells in extra_columns(rows).items()}
        self.locations = Counter(finals[index].location for index in order if index >= 0)
        self.boxes, self.sizes = (pd.DataFrame(x).reindex(order).to_numpy() for x in (boxes, sizes))
        self.probabilities = None if probabilities is None else np.append(probabilities, 0)[order]
        self.unanswered = self.texts.count("")
        self.has_boxes = not np.isnan(self.boxes).all()

    def predicted(self, sizes: np.ndarray | None) -> Predicted:
        """Fold the answers as the true ones are. Without the images' `sizes`, omit the boxes."""
        boxes = None
        if sizes is not None and self.has_boxes:
            sizes = np.where(np.isnan(self.sizes), sizes, self.sizes)
            boxes = _scaled_boxes(self.boxes, sizes, self.box_scale, self.boxes_in_text, self.file)
        if labels := self.file.labels:
            answers = [label_set(text, labels) for text in self.texts]
            return Predicted(np.array(answers, object), boxes, self.probabilities)
        return Predicted.from_written(np.array(self._written, object), boxes, self.probabilities)

    def print_summary(self) -> None:
        if set(self.locations) - {WHOLE, UNFINISHED}:
            counts = [f"{count:,} {x}" for x, count in self.locations.items() if x != UNFINISHED]
            say(f"{self.file.label}: final answers were found: {', '.join(counts)}.")
        if self.unanswered:
            unfinished = self.locations[UNFINISHED]
            cause = f" In {unfinished:,}, the reasoning never ends." if unfinished else ""
            count = f"{self.unanswered:,}"
            say(f"Questions without a prediction, which count as wrong: {count}.{cause}")


class _PredictionTable:
    """A table of predictions whose questions are elsewhere, as it was read."""

    def __init__(self, file: TableFile) -> None:
        optional = [ID, "image", "question", "split", *_NUMBER_COLUMNS]
        spec = ColumnSpec(["prediction"], optional, PREDICTION_ALIASES)
        self.file, self.answer_is_prediction = file, False
        try:
            rows, self.errors = read_table(file, spec)
        except MissingColumns:
            aliases = {**PREDICTION_ALIASES, "prediction": ["answer"]}
            rows, self.errors = read_table(file, replace(spec, aliases=aliases))
            self.answer_is_prediction = True
        self.rows = rows_to_score(rows, file, self.errors)

    def replies(
        self, truth: pd.DataFrame, positions: pd.Series, method: str, scored: pd.Index
    ) -> Replies:
        """Return the replies to the `scored` rows of `truth`, given the result of `match_rows`."""
        label = self.file.label
        if self.answer_is_prediction and (extra := extra_columns(self.rows)):
            given, true = self.rows["prediction"].iloc[positions], truth["answer"][positions.index]
            if list(map(fold, given)) == list(map(fold, true)):
                raise UserError(
                    f"{label}: its column 'answer' holds the true answers. Is the prediction "
                    f"in {' or '.join(map(repr, extra))}? Name it "
                    f"{self.file.hint('columns', 'prediction=HEADER')}."
                )
        order = positions.reindex(scored, fill_value=-1).tolist()
        replies = Replies(self.rows, self.file, self.errors, order, method)
        count = f"{len(order) - order.count(-1):,} of {len(order):,} questions"
        notice = f"{label}: {count} were matched by {method}."
        if replies.left_out:
            notice += f" Rows that answer no scored question are left out: {replies.left_out:,}."
        if method.startswith(BY_ORDER) and replies.extra:
            notice += f" Its other columns show no other order: {', '.join(replies.extra)}."
        say(notice)
        return replies


def question_ids(test: pd.DataFrame) -> list[str]:
    """Return the samples' ids or, if they have no usable ones, their positions."""
    usable = ID in test and test[ID].is_unique and test[ID].fillna("").ne("").all()
    return list(map(str, test[ID] if usable else range(len(test))))


def answers_to(test: pd.DataFrame, file: TableFile) -> Replies:
    """Return the predictions in `file` for a table of samples."""
    table = _PredictionTable(file)
    texts = {name: column(test, name) for name in ("image", "question", "answer")}
    truth = pd.DataFrame({ID: question_ids(test), **texts}, dtype=object)
    return table.replies(truth, *match_rows(table.rows, truth, file), truth.index)


def image_sides(test: pd.DataFrame, replies: Replies, folder: Path | None) -> np.ndarray | None:
    """Return the sizes for `Replies.predicted`. Images are opened only if the boxes need it."""
    if BOX[0] not in test or not replies.has_boxes:
        return None
    is_relative = replies.box_scale not in (None, "pixels")
    if folder is None or is_relative or not np.isnan(replies.sizes).all():
        return replies.sizes
    from pipeline.datasets.images import open_image

    sizes = {name: open_image(folder / name).size for name in set(test["image"])}
    return np.array([sizes[name] for name in test["image"]], float)


def _add_true_boxes(
    truth: pd.DataFrame, rows: pd.DataFrame, file: TableFile, replies: Replies, errors: RowErrors
) -> np.ndarray | None:
    """If boxes are scored, add the true ones in 0..1, and return the images' sizes."""
    if not replies.has_boxes:
        return None
    if not has_columns(rows, BOX, errors.label):
        if notice := one_cell_box_notice(rows, file):
            raise UserError(notice)
        if replies.boxes_in_text:
            return None
        columns = ", ".join(BOX)
        raise UserError(f"{errors.label} has no true boxes ({columns}) for the predicted ones.")
    sizes = np.where(np.isnan(replies.sizes), _stated_sizes(rows, errors), replies.sizes)
    if np.isnan(sizes[~np.isnan(replies.boxes).any(1)]).any():
        label = replies.file.label
        raise UserError(f"{label} has boxes, so it needs a width and a height in each row.")
    # A question without a predicted box has an IoU of 0 on an image of any size.
    any_size = read_numbers(rows, BOX, RowErrors(""))[:, 2:]
    truth[BOX] = true_boxes(rows, np.where(np.isnan(sizes), any_size, sizes), errors)
    return sizes


def _truth(
    rows: pd.DataFrame, file: TableFile, errors: RowErrors, replies: Replies
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Return the rows with the columns that metrics read, and the images' sizes."""
    check_texts(rows, ["image"] if has_column(rows, "image") else [], errors)
    columns = {name: column(rows, name) for name in _TEXTS} | answer_columns(rows, file)
    columns["answer_typed"] = columns["answer"]
    columns = with_numbers_as_letters(columns, file)
    columns["answer"] = list(map(fold, columns["answer"]))
    columns["answer_type"] = answer_types(rows, file)
    columns[TYPED_ANSWER_TYPE] = column(rows, "answer_type")
    if PATIENT in rows:
        columns[PATIENT] = list(map(fold, column(rows, PATIENT)))
    # A user's `subset` is kept under a header that is not VQA-CE's.
    extra = {"Subset" if x == SUBSET else x: cells for x, cells in extra_columns(rows).items()}
    truth = with_others(pd.DataFrame(columns), extra)
    sizes = _add_true_boxes(truth, rows, file, replies, errors)
    errors.raise_any()
    return truth, sizes


def _suggest_labels(truth: pd.DataFrame, predicted: Predicted, file: TableFile) -> None:
    pairs = list(zip(truth["answer"].tolist(), predicted.answers, strict=True))
    for mark in ";,|":
        if any(mark in x and x != y and label_set(x, mark) == label_set(y, mark) for x, y in pairs):
            as_sets = file.hint("labels", mark)
            say(f"Some labels differ only in order. If they are sets, score them {as_sets}.")
            return


def _paired(
    replies: Replies, truth: pd.DataFrame, sizes: np.ndarray | None, train: Sequence[str] = ()
) -> Paired:
    """Join the two, and print what the user should know. `train` has the training answers."""
    file, predicted = replies.file, replies.predicted(sizes)
    replies.print_summary()
    if not file.labels:
        _suggest_labels(truth, predicted, file)
    details = {"unanswered": replies.unanswered, "answers_found": dict(replies.locations)}
    if train:
        details["ceiling"] = ceiling(pd.DataFrame({"answer": train}), truth)
    if replies.matched_by:
        details["matched_by"] = replies.matched_by
        details["left_out"] = replies.left_out
    return Paired(truth, predicted, Path(file.label).name, file.labels, replies.extra, details)


def pair_within(file: TableFile) -> Paired:
    """Read a table that has both the true answers and the predictions."""
    optional = [*_TRUTH_COLUMNS, *_NUMBER_COLUMNS]
    try:
        rows, errors = read_table(
            file, ColumnSpec(["answer", "prediction"], optional, PREDICTION_ALIASES)
        )
    except MissingColumns as error:
        elsewhere = "If the true answers are elsewhere, name them with --against."
        raise UserError(f"{error} {elsewhere}") from None
    rows = drop_unanswered(rows_to_score(rows, file, errors), file, errors)
    require_one_truth(rows, file)
    replies = Replies(rows, file, errors, list(range(len(rows))))
    return _paired(replies, *_truth(rows, file, errors, replies))


def _training_answers(rows: pd.DataFrame, file: TableFile) -> list[str]:
    words = {word for word, split in SPLIT_WORDS.items() if split == "train"}
    words.update(map(fold, file.splits.train))
    cells = zip(column(rows, "answer"), column(rows, "split"), strict=True)
    train = rows.loc[[bool(answer) and fold(split) in words for answer, split in cells]]
    return list(map(fold, answer_columns(train, file)["answer"]))


def pair_with_file(
    file: TableFile, against: TableFile, aliases: Aliases = QUESTION_ALIASES
) -> Paired:
    """Read the questions from `against`. Predictions may cover all of it, or just its test rows."""
    spec = ColumnSpec(["answer"], [*_TRUTH_COLUMNS, *SIZE], aliases)
    all_rows, errors = read_table(against, spec)
    rows = rows_to_score(all_rows, against, errors)
    scored = drop_unanswered(rows, against, errors)
    require_one_truth(scored, against)
    table = _PredictionTable(file)
    try:
        positions, method = match_rows(table.rows, rows, file, against)
    except Unmatched as error:
        rows = all_rows
        if against.where:
            rows, _ = read_table(against.model_copy(update={"where": {}}), spec)
        try:
            positions, method = match_rows(table.rows, rows, file, against)
        except Unmatched:
            raise error from None
        if positions.index.intersection(scored.index).empty:
            raise error from None
    replies = table.replies(rows, positions, method, scored.index)
    truth, sizes = _truth(scored, against, errors, replies)
    return _paired(replies, truth, sizes, _training_answers(all_rows, against))


def _as_label_sets(table: pd.DataFrame, mark: str) -> pd.DataFrame:
    table = table.assign(answer=[label_set(answer, mark) for answer in table["answer"]])
    if ACCEPTED in table:
        accepted = (cell.split("\t") for cell in table[ACCEPTED])
        table[ACCEPTED] = ["\t".join(label_set(x, mark) for x in answers) for answers in accepted]
    return table


def pair_with_samples(file: TableFile, samples: pd.DataFrame) -> Paired:
    """Take the questions from the test rows of a table of samples, as `questions.py` loads one."""
    labels, images = samples.attrs.get("labels") or file.labels, samples.attrs.get("images")
    if labels:
        samples = _as_label_sets(samples, labels)
    test = part(samples, "test")
    replies = answers_to(test, file.model_copy(update={"labels": labels}))
    sizes = image_sides(test, replies, Path(images) if images else None)
    return _paired(replies, test, sizes, column(part(samples, "train"), "answer"))
