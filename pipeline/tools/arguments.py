"""What a command's flags, or a Python caller's arguments, say about a table."""

from collections.abc import Iterable, Mapping
from numbers import Number
from os import PathLike, fspath
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pydantic import ValidationError

from pipeline.config.loading import explain
from pipeline.config.user_datasets import (
    HELD_PREDICTIONS,
    OF_EACH_FILE,
    HeldRows,
    PredictionFile,
    TableFile,
    UserDataset,
)
from pipeline.datasets.table import ACCEPTED, BOX, ID
from pipeline.datasets.user.answers import ALL_ANSWERS
from pipeline.datasets.votes import VOTES
from pipeline.errors import UserError
from pipeline.tools.named_datasets import Samples

Kind = TypeVar("Kind", bound=TableFile)
Options = Mapping[str, Any]
PREFIX = "prediction_"
"""Of the options that are about the predictions alone."""
_PREDICTED = ("prediction", "probability", *(f"pred_{name}" for name in BOX), "width", "height")
_OF_BOTH_FILES = ("labels", "splits")


def table_file(kind: type[Kind], table: Any, options: Options) -> Kind:
    """`table` is a path or several."""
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
    """Whether it came from `load_dataset`."""
    return isinstance(given, pd.DataFrame) and {"split", "answer_typed"} <= set(given)


def _plain(cell: object) -> object:
    return [_plain(item) for item in cell.tolist()] if isinstance(cell, np.ndarray) else cell


def _frame_rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """An index that may be an id, or speak against the rows' order, becomes a column."""
    if _is_loaded(frame):
        frame = frame.rename(columns=dict.fromkeys((ACCEPTED, VOTES), ALL_ANSWERS))
    index = frame.index
    if any(index.names):
        frame = frame.reset_index(drop=any(name in frame for name in index.names))
    elif not (pd.api.types.is_integer_dtype(index) and index.is_monotonic_increasing):
        frame = frame.assign(frame_index=list(index))
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return [{str(header): _plain(cell) for header, cell in row.items()} for row in rows]


def _prediction_row(item: object) -> dict[str, Any]:
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, set | tuple | np.ndarray):
        item = list(item)
    if not isinstance(item, str | Number | list | None):
        raise UserError(f"A prediction must be text, and not a {type(item).__name__}.")
    return {"prediction": item}


def held_predictions(given: Iterable[Any], options: Options | None = None) -> HeldRows:
    """A DataFrame, a Series, a mapping from ids to answers, or answers in the test set's order."""
    if isinstance(given, pd.Series):
        given = given.to_frame("prediction")
    if isinstance(given, pd.DataFrame):
        rows = _frame_rows(given)
        options = {"labels": given.attrs.get("labels"), **(options or {})}
    elif isinstance(given, Mapping):
        rows = [{ID: key} | _prediction_row(item) for key, item in given.items()]
    else:
        rows = list(map(_prediction_row, given))
    return table_file(HeldRows, HELD_PREDICTIONS, {**(options or {}), "rows": rows})


def _predictions(kind: type[TableFile], given: Any, options: Options) -> TableFile:
    return table_file(kind, given, options) if _is_path(given) else held_predictions(given, options)


def _loaded_samples(frame: pd.DataFrame) -> Samples:
    """Its test rows are scored or, if it holds just one split, all of it."""
    if frame["split"].nunique() == 1:
        frame = frame.assign(split="test")
    if not (frame["split"] == "test").any():
        raise UserError("The questions have no test rows; give those of one split.")
    images = frame.attrs.get("images")
    return Samples(frame, Path(images) if images else None, frame.attrs.get("labels"))


def _questions(against: Any, options: Options) -> TableFile | Samples:
    if _is_loaded(against) and not any(x for key, x in options.items() if key != "labels"):
        return _loaded_samples(against)
    if isinstance(against, pd.DataFrame):
        rows = _frame_rows(against)
    elif _is_path(against) or all(map(_is_path, against)):
        return table_file(UserDataset, against, options)
    else:
        rows = list(against)
    return table_file(HeldRows, "the questions", {**options, "rows": rows})


def _share_an_index(predictions: Any, against: Any) -> bool:
    both = isinstance(predictions, pd.Series | pd.DataFrame) and isinstance(against, pd.DataFrame)
    return both and predictions.index.equals(against.index)


def scored_files(
    predictions: Any, against: Any, options: Options
) -> tuple[TableFile, TableFile | Samples | None]:
    """With `against`, the options describe the questions, but for those about the predictions."""
    options = {key: value for key, value in options.items() if value not in (None, {})}
    own = {key: options.pop(PREFIX + key) for key in OF_EACH_FILE if PREFIX + key in options}
    columns = dict(options.pop("columns", {}))
    if against is None:
        own["columns"] = columns | own.get("columns", {})
        return _predictions(TableFile, predictions, options | own), None
    predicted = {name: columns.pop(name) for name in _PREDICTED if name in columns}
    own["columns"] = predicted | own.get("columns", {})
    own["box_scale"] = options.pop("box_scale", None)
    own |= {key: options[key] for key in _OF_BOTH_FILES if key in options}
    is_text_file = _is_path(predictions) and Path(predictions).suffix.lower() == ".txt"
    if is_text_file and options.get("reader") == "vqa-med":
        own.setdefault("reader", "vqa-med")
    if _share_an_index(predictions, against):
        predictions = predictions.reset_index(drop=True)
    questions = _questions(against, options | {"columns": columns})
    return _predictions(PredictionFile, predictions, own), questions
