"""What commands share: common options, the flags for reading a table, and where output goes."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.errors import UserError
from pipeline.store.files import require_replaceable, write_text
from pipeline.store.project import Project

if TYPE_CHECKING:
    import pandas as pd


OWN = "Your own data"
Profile = Annotated[str | None, typer.Option(help="Default: the profile in params.yaml.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def chosen_project(profile: str | None) -> Project:
    if profile is None:
        from pipeline.config.loading import load_params

        profile = load_params(Path("params.yaml")).profile
    return Project(profile)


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
    "split_by": _one("The column whose groups stay together, in a drawn split and in an interval."),
    "labels": _one("The mark between the labels of a set."),
    "alternatives": _one("The mark between accepted answers."),
    "first_choice": _one("Where answers are the choices' numbers: 0 or 1."),
    "box_format": _one("Of true boxes in one cell: xyxy or xywh."),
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
OF_A_DATASET = (
    *(*OF_A_FILE, "splits", "split_by", "labels", "alternatives"),
    *("first_choice", "box_format", "images"),
)
OF_SCORING = tuple(name for name in FLAGS if name != "images")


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


Output = Annotated[Path | None, typer.Option(help="A CSV file; default: standard output.")]


def check_target(path: Path | None, suffix: str = "", *inputs: str) -> None:
    """Before any work. Even a file that the product wrote stays, once it is an input."""
    if path is None:
        return
    if suffix and path.suffix.lower() != suffix:
        raise UserError(f"The output must be a {suffix} file, and {path} is not.")
    if path.resolve() in [Path(name).resolve() for name in inputs]:
        raise UserError(f"The output must be a file other than the input, and {path} is not.")
    if path.exists():
        _require_no_input_of_the_project(path)
    require_replaceable(path)


def _require_no_input_of_the_project(path: Path) -> None:
    """A table of predictions may lie in a folder of images."""
    from pipeline.config.loading import readable_params
    from pipeline.planning.user_datasets import input_paths

    if (params := readable_params(Path("params.yaml"))) is None:
        return
    for key, given in input_paths(params, Path()):
        is_inside = given in path.resolve().parents and path.suffix.lower() != ".csv"
        if path.resolve() == given or is_inside:
            raise UserError(f"{path} is an input ({key} in params.yaml); name another file.")


def write_csv(table: "pd.DataFrame", path: Path) -> None:
    from pipeline.store.spreadsheets import as_csv

    write_text(path, "\ufeff" + as_csv(table))  # without the mark, Excel garbles other alphabets


def print_table(
    table: "pd.DataFrame", output: Path | None, as_json: bool, lines: bool = False
) -> None:
    """As CSV or, with `lines`, as JSON Lines."""
    from pipeline.store.spreadsheets import as_csv

    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    text = "".join(f"{json.dumps(row)}\n" for row in rows) if lines else as_csv(table)
    if output and lines:
        write_text(output, text)
    elif output:
        write_csv(table, output)
    if as_json:
        print(json.dumps({"rows": rows}))
    elif not output:
        print(text, end="")
