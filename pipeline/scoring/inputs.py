"""The inputs of `score` and `compare`: whatever a caller passes becomes a `Paired`.

Files, DataFrames, Series, mappings and lists all go through the reader of users' tables, so they
get the same checks. No other module of `scoring` needs to know which of them it was.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Number
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pydantic import ValidationError

from pipeline.config.loading import explain
from pipeline.config.user_datasets import (
    IN_MEMORY_PREDICTIONS,
    PER_FILE_KEYS,
    InMemoryTable,
    PredictionFile,
    TableFile,
    UserDataset,
)
from pipeline.datasets.table import (
    ACCEPTED,
    BOX,
    CHOICES,
    GROUP,
    ID,
    PATIENT,
    fold,
    table_hash,
)
from pipeline.datasets.user.answers import ALL_ANSWERS, answer_columns
from pipeline.datasets.user.headers import PREDICTION_ALIASES
from pipeline.datasets.user.splitting import with_groups
from pipeline.datasets.votes import VOTES
from pipeline.errors import UserError
from pipeline.scoring.intervals import column_named
from pipeline.scoring.prediction_files import (
    PREDICTED_BOX,
    PROBABILITY,
    SIZE,
    TYPED_ANSWER_TYPE,
    Paired,
    pair_with_file,
    pair_with_samples,
    pair_within,
)
from pipeline.scoring.questions import named_samples, with_source

FileType = TypeVar("FileType", bound=TableFile)
Options = Mapping[str, Any]
_PREDICTION_COLUMNS = ("prediction", PROBABILITY, *PREDICTED_BOX, *SIZE)


def table_file(kind: type[FileType], table: Any, options: Options) -> FileType:
    """Validate a path, or several, with a command's flags or a caller's keywords."""
    paths = [fspath(table)] if _is_path(table) else list(map(fspath, table))
    if not paths:
        raise UserError("The table is an empty list; give a file or a dataset's name.")
    values = {"table": paths[0] if len(paths) == 1 else paths}
    for key, value in options.items():
        if value is not None:
            values[key] = fspath(value) if _is_path(value) else value
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise UserError(explain(error, "")) from None


def _is_path(given: object) -> bool:
    return isinstance(given, str | PathLike)


def _is_loaded(given: object) -> bool:
    """Return whether it is a DataFrame from `load_dataset`."""
    return isinstance(given, pd.DataFrame) and {"split", "answer_typed"} <= set(given)


def _without_arrays(cell: object) -> object:
    return (
        [_without_arrays(item) for item in cell.tolist()] if isinstance(cell, np.ndarray) else cell
    )


def _frame_rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows. An index that may be an id, or that is out of order, becomes a column."""
    if _is_loaded(frame):
        frame = frame.rename(columns=dict.fromkeys((ACCEPTED, VOTES), ALL_ANSWERS))
    index = frame.index
    if any(index.names):
        frame = frame.reset_index(drop=any(name in frame for name in index.names))
    elif not (pd.api.types.is_integer_dtype(index) and index.is_monotonic_increasing):
        frame = frame.assign(frame_index=list(index))
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [{str(header): _without_arrays(cell) for header, cell in row.items()} for row in rows]


def _prediction_row(item: object) -> dict[str, Any]:
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, set | tuple | np.ndarray):
        item = list(item)
    if not isinstance(item, str | Number | list | None):
        raise UserError(f"A prediction must be text, and not a {type(item).__name__}.")
    return {"prediction": item}


def _prediction_source(kind: type[TableFile], given: Any, options: Options) -> TableFile:
    """Return the source for a path, a DataFrame, a Series, a mapping by id, or a list in order."""
    if _is_path(given):
        return table_file(kind, given, options)
    if isinstance(given, pd.Series):
        given = given.to_frame("prediction")
    if isinstance(given, pd.DataFrame):
        rows = _frame_rows(given)
        options = {"labels": given.attrs.get("labels"), **options}
    elif isinstance(given, Mapping):
        rows = [{ID: key} | _prediction_row(item) for key, item in given.items()]
    else:
        rows = list(map(_prediction_row, given))
    return table_file(InMemoryTable, IN_MEMORY_PREDICTIONS, {**options, "rows": rows})


def _question_source(against: Any, options: Options) -> TableFile:
    if isinstance(against, pd.DataFrame):
        rows = _frame_rows(against)
    elif _is_path(against) or all(map(_is_path, against)):
        return table_file(UserDataset, against, options)
    else:
        rows = list(against)
    return table_file(InMemoryTable, "the questions", {**options, "rows": rows})


def _share_an_index(predictions: Any, against: Any) -> bool:
    both = isinstance(predictions, pd.Series | pd.DataFrame) and isinstance(against, pd.DataFrame)
    return both and predictions.index.equals(against.index)


def _with_test_rows(samples: pd.DataFrame) -> pd.DataFrame:
    """Mark all the rows as test rows if they are of one split, and otherwise require some."""
    if samples["split"].nunique() == 1:
        return samples.assign(split="test")
    if not (samples["split"] == "test").any():
        raise UserError("The questions have no test rows; give those of one split.")
    return samples


def _split_options(options: Options) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the options that have the prefix `prediction_`, without it, and then the others."""
    rest = {key: value for key, value in options.items() if value not in (None, {})}
    prefixed = {x: rest.pop(f"prediction_{x}") for x in PER_FILE_KEYS if f"prediction_{x}" in rest}
    return prefixed, rest


def _only_source(predictions: Any, options: Options) -> TableFile:
    """Return the predictions' source when there is no `against`, so all options describe it."""
    prefixed, rest = _split_options(options)
    columns = dict(rest.get("columns", {})) | prefixed.get("columns", {})
    return _prediction_source(TableFile, predictions, rest | prefixed | {"columns": columns})


def _options_by_table(options: Options) -> tuple[dict[str, Any], dict[str, Any]]:
    """With `against`, return the options for the predictions, and those for the questions."""
    predictions, questions = _split_options(options)
    columns = questions["columns"] = dict(questions.get("columns", {}))
    moved = {name: columns.pop(name) for name in _PREDICTION_COLUMNS if name in columns}
    predictions["columns"] = moved | predictions.get("columns", {})
    predictions["box_scale"] = questions.pop("box_scale", None)
    predictions |= {key: questions[key] for key in ("labels", "splits") if key in questions}
    return predictions, questions


def _require_different_files(*files: TableFile) -> None:
    if all(file.in_memory is None for file in files):
        first, second = ({Path(path).resolve() for path in file.paths} for file in files)
        if first & second:
            raise UserError(f"{files[0].label} cannot be set against itself; name it only once.")


def _align(predictions: Any, against: Any, options: Options) -> Paired:
    """Align predictions with the questions in `against` or, without it, in the same table."""
    if against is None:
        return pair_within(_only_source(predictions, options))
    prediction_options, question_options = _options_by_table(options)
    if isinstance(predictions, Paired):  # a run's record, which no option describes
        predictions, prediction_options = prediction_frame(predictions), {}
    elif _is_path(predictions):
        is_text = Path(predictions).suffix.lower() == ".txt"
        if is_text and question_options.get("reader") == "vqa-med":
            prediction_options.setdefault("reader", "vqa-med")
    elif _share_an_index(predictions, against):
        predictions = predictions.reset_index(drop=True)
    file = _prediction_source(PredictionFile, predictions, prediction_options)
    if _is_loaded(against) and not any(x for key, x in question_options.items() if key != "labels"):
        return pair_with_samples(file, _with_test_rows(against))
    questions = _question_source(against, question_options)
    _require_different_files(file, questions)
    if (samples := named_samples(questions, with_images=False)) is not None:
        return pair_with_samples(file, samples)
    return pair_with_file(file, questions)


def _pair_two_tables(first: TableFile, second: TableFile) -> list[Paired]:
    """Align both with the first's questions. If the second has true answers, they must agree."""
    a = pair_within(first)
    _require_different_files(second, first)
    b = pair_with_file(second, first, PREDICTION_ALIASES)
    names = [first.columns.get("answer", "answer"), *PREDICTION_ALIASES["answer"]]
    headers = (column_named(b.extra, name) for name in names)
    if header := next(filter(None, headers), None):
        cells = {"answer": b.extra[header], ALL_ANSWERS: b.extra.get(ALL_ANSWERS, "")}
        is_text = [bool(cell) and not cell.startswith("[") for cell in b.extra[header]]
        given = answer_columns(pd.DataFrame(cells, dtype=object).loc[is_text], first)["answer"]
        if list(map(fold, given)) != list(map(fold, a.truth["answer_typed"].loc[is_text])):
            raise UserError(
                f"{first.label} and {second.label} have different true answers. If they answer "
                "one test set, name it with --against."
            )
    return [a, b]


def _align_both(models: Sequence[Any], against: Any, options: Options) -> list[Paired]:
    """Align two models with the same questions. A run's record comes as a `Paired` already.

    Without `against`, the questions are those of a run, or else those in the first table.
    """
    if against is not None:
        return [_align(model, against, options) for model in models]
    runs = [model for model in models if isinstance(model, Paired)]
    if not runs:
        return _pair_two_tables(*(_only_source(model, options) for model in models))
    if len({table_hash(run.truth) for run in runs}) > 1:
        raise UserError("The two runs have different test sets, so they cannot be paired.")
    test = with_source(runs[0].truth, runs[0].labels)
    return [
        model
        if isinstance(model, Paired)
        else pair_with_samples(_only_source(model, options), test)
        for model in models
    ]


def pair(models: Sequence[Any], against: Any, options: Options) -> list[Paired]:
    """Align one model or two with their questions, and find the groups that intervals go by."""
    options = dict(options)
    split_by = options.pop("split_by", None)
    if models[1:]:
        aligned = _align_both(models, against, options)
    else:
        aligned = [_align(models[0], against, options)]
    first = aligned[0].truth
    if TYPED_ANSWER_TYPE not in first and not split_by:  # a dataset's reader has grouped it
        return aligned
    truth = with_groups(first, split_by, aligned[0].extra, ask=True)
    return [
        replace(paired, truth=truth) if paired.truth is first else _regrouped(paired, truth)
        for paired in aligned
    ]


def _regrouped(paired: Paired, like: pd.DataFrame) -> Paired:
    if GROUP not in like:
        return paired
    return replace(paired, truth=paired.truth.assign(**{GROUP: like[GROUP].to_numpy()}))


def prediction_frame(paired: Paired) -> pd.DataFrame:
    """Return questions and predictions in the layout that `score` reads. Images are 1 × 1."""
    test, predicted = paired.truth, paired.predicted
    table = test[["image", "question", "answer", "answer_type"]].assign(
        prediction=predicted.as_written
    )
    if predicted.boxes is not None and BOX[0] in test:
        table[BOX], table[PREDICTED_BOX] = test[BOX].round(6), predicted.boxes.round(6)
        table[SIZE] = 1
    if predicted.probabilities is not None:
        table[PROBABILITY] = predicted.probabilities.round(5)
    for name in (ID, PATIENT, GROUP, CHOICES, "question_type"):
        if name in test:
            table[name] = test[name]
    for name in (ACCEPTED, VOTES):
        if name in test:
            table[ALL_ANSWERS] = test[name]
    return table
