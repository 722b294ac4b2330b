"""The flags that say how to read a table. Each is also a key of an entry under `datasets`."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from pipeline.errors import UserError

Command = Callable[..., None]
_PANEL = "Reading a table"


def _one(help: str, *names: str) -> Any:
    return Annotated[str | None, typer.Option(*names, help=help, rich_help_panel=_PANEL)]


def _many(help: str, *names: str) -> Any:
    return Annotated[list[str] | None, typer.Option(*names, help=help, rich_help_panel=_PANEL)]


FLAGS = {
    "columns": _many("Another header, or a nested field, such as image=IMAGEID.", "--column"),
    "where": _many("Keep these rows, such as q_lang=en."),
    "sheet": _one("In a workbook with several such tables."),
    "encoding": _one("Of a text file that is not Unicode, such as cp1252."),
    "reader": _one("vqa-med, vqa, or your own as my_lab:read."),
    "config": _one("Of a dataset on the hub that has several."),
    "splits": _many("Your word for a split, such as test=held_out.", "--split"),
    "split_by": _one("Draw a split that keeps this column's groups together."),
    "labels": _one("The mark between the labels of a set."),
    "alternatives": _one("The mark between accepted answers."),
    "images": _one("The folder or ZIP archive of its images."),
    "box_scale": _one("Of predicted boxes: pixels, 1 or 1000."),
    "prediction_columns": _many(
        "--column for the predictions, such as id=doc_no.", "--prediction-column"
    ),
    "prediction_where": _many("--where for the predictions."),
    "prediction_sheet": _one("--sheet for the predictions."),
    "prediction_encoding": _one("--encoding for the predictions."),
    "prediction_reader": _one("--reader for the predictions."),
}
OF_A_FILE = ("columns", "where", "sheet", "encoding", "reader", "config")
OF_A_DATASET = (*OF_A_FILE, "splits", "split_by", "labels", "alternatives", "images")
OF_SCORING = tuple(name for name in FLAGS if name not in ("split_by", "images"))


def with_flags(names: tuple[str, ...]) -> Callable[[Command], Command]:
    """Give a command these flags in place of its `**flags`."""

    def add(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        added = [
            inspect.Parameter(x, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=FLAGS[x])
            for x in names
        ]
        command.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        return command

    return add


def _pairs(given: list[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    for text in given:
        name, sign, value = text.partition("=")
        if not sign:
            raise UserError(f"'{text}' should be NAME=VALUE, such as image=IMAGEID or q_lang=en.")
        values.setdefault(name, []).append(value)
    return values


def options_of(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that were given, as an entry's keys."""
    options: dict[str, Any] = {}
    for name, value in flags.items():
        if value and name.endswith("columns"):
            options[name] = {column: headers[-1] for column, headers in _pairs(value).items()}
        elif value:
            options[name] = _pairs(value) if isinstance(value, list) else value
    return options
