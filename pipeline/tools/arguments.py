"""What a command's flags, or a Python caller's arguments, say about a table."""

from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pydantic import ValidationError

from pipeline.config.loading import explain
from pipeline.config.own_datasets import (
    HELD_PREDICTIONS,
    OF_EACH_FILE,
    HeldRows,
    OwnDataset,
    PredictionFile,
    TableFile,
)
from pipeline.datasets.table import ACCEPTED, BOX
from pipeline.datasets.user.answers import ALL_ANSWERS
from pipeline.datasets.votes import VOTES
from pipeline.errors import UserError

Kind = TypeVar("Kind", bound=TableFile)
Options = Mapping[str, Any]
OF_PREDICTIONS = "prediction_"
_PREDICTED = ("prediction", "probability", *(f"pred_{name}" for name in BOX), "width", "height")


def table_file(kind: type[Kind], table: Any, options: Options) -> Kind:
    """`table` is a path or several."""
    paths = [fspath(table)] if isinstance(table, str | PathLike) else list(map(fspath, table))
    given = {
        key: fspath(x) if isinstance(x, PathLike) else x
        for key, x in options.items()
        if x is not None
    }
    try:
        return kind.model_validate({"table": paths[0] if len(paths) == 1 else paths} | given)
    except ValidationError as error:
        raise UserError(explain(error, "")) from None


def _rows(frame: pd.DataFrame) -> list[dict[str, Any]]:
    if "answer_typed" in frame:  # it came from `load_dataset`
        frame = frame.rename(columns=dict.fromkeys((ACCEPTED, VOTES), ALL_ANSWERS))
    if pd.api.types.is_integer_dtype(frame.index) and not frame.index.is_monotonic_increasing:
        frame = frame.assign(**{"frame index": frame.index})  # it may speak against their order
    cells = frame.astype(object).where(frame.notna(), None)
    return (
        cells.map(lambda x: x.tolist() if isinstance(x, np.ndarray) else x)
        .replace({np.nan: None})
        .to_dict("records")
    )


def held_predictions(
    given: pd.DataFrame | Iterable[Any], options: Options | None = None
) -> HeldRows:
    if isinstance(given, pd.Series):
        given = given.to_frame("prediction")
    if isinstance(given, pd.DataFrame):
        rows: list[Any] = _rows(given)
    else:
        rows = [item if isinstance(item, dict) else {"prediction": item} for item in given]
    return table_file(HeldRows, HELD_PREDICTIONS, {**(options or {}), "rows": rows})


def _predictions(kind: type[TableFile], given: Any, options: Options) -> TableFile:
    return (
        table_file(kind, given, options)
        if isinstance(given, str | PathLike)
        else held_predictions(given, options)
    )


def scored_files(
    predictions: Any, against: Any, options: Options
) -> tuple[TableFile, TableFile | None]:
    """With `against`, the options describe the questions, but for those about the predictions."""
    options = {key: value for key, value in options.items() if value not in (None, {})}
    own = {
        key: options.pop(OF_PREDICTIONS + key)
        for key in OF_EACH_FILE
        if OF_PREDICTIONS + key in options
    }
    if against is None:
        return _predictions(TableFile, predictions, options | own), None
    columns = options.pop("columns", {})
    own["columns"] = {x: y for x, y in columns.items() if x in _PREDICTED} | own.get("columns", {})
    own |= {key: options[key] for key in ("labels", "splits", "box_scale") if key in options}
    options.pop("box_scale", None)
    options["columns"] = {x: y for x, y in columns.items() if x not in _PREDICTED}
    if options.get("reader") == "vqa-med" and str(predictions).lower().endswith(".txt"):
        own.setdefault("reader", "vqa-med")
    file = _predictions(PredictionFile, predictions, own)
    if isinstance(against, pd.DataFrame):
        return file, table_file(HeldRows, "the questions", options | {"rows": _rows(against)})
    return file, table_file(OwnDataset, against, options)
