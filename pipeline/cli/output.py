"""Where a command's table goes."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.errors import UserError
from pipeline.store.files import write_text
from pipeline.store.ownership import require_replaceable

if TYPE_CHECKING:
    import pandas as pd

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
    from pipeline.planning.own_data import input_paths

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
