"""Commands for a user's own tables, predictions and images."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pipeline.commands.options import AsJson, Profile, chosen_project
from pipeline.errors import UserError
from pipeline.files import write_text
from pipeline.ownership import require_replaceable

if TYPE_CHECKING:
    from pipeline.config.own_datasets import TableFile

app = typer.Typer()
OWN = "Your own data"
RunName = Annotated[str, typer.Argument(help="A run's id, or ROW@DATASET such as cedo@slake.")]
Columns = Annotated[
    list[str] | None, typer.Option("--column", help="Another header, such as image=IMAGEID.")
]
Sheet = Annotated[str | None, typer.Option(help="In a workbook with several such tables.")]
Encoding = Annotated[
    str | None, typer.Option(help="Of a text file; default: Unicode, else cp1252.")
]
SplitWords = Annotated[
    list[str] | None, typer.Option("--split", help="Your word for a split, such as test=held_out.")
]
Output = Annotated[Path | None, typer.Option(help="A CSV file; default: standard output.")]


def _table_file(
    table: str, columns: list[str] | None, splits: list[str] | None = None, **options: str | None
) -> "TableFile":
    from pydantic import ValidationError

    from pipeline.config.own_datasets import TableFile
    from pipeline.config.params import explain

    if malformed := [x for x in columns or () if "=" not in x]:
        raise UserError(f"--column takes NAME=HEADER, not '{malformed[0]}'.")
    named = dict(x.split("=", 1) for x in columns or ())
    words: dict[str, list[str]] = {}
    for name, _, word in (x.partition("=") for x in splits or ()):
        words.setdefault(name, []).append(word)
    try:
        return TableFile.model_validate(
            {"table": table, "columns": named, "splits": words, **options}
        )
    except ValidationError as error:
        raise UserError(explain(error, "")) from None


def _print_rows(rows: list[dict[str, Any]], output: Path | None, as_json: bool) -> None:
    from pipeline.reporting.tables.formats import as_csv

    text = as_csv(list(rows[0]), (list(row.values()) for row in rows))
    if output:
        write_text(output, "\ufeff" + text)  # without the mark, Excel garbles other alphabets
    if as_json:
        print(json.dumps({"rows": rows}))
    elif not output:
        print(text, end="")


def _check_output(output: Path | None, table: str | None = None) -> None:
    if output and (
        output.suffix.lower() != ".csv" or output.resolve() == Path(table or ".").resolve()
    ):
        raise UserError(f"--output must be a .csv file other than the input, and {output} is not.")
    _check_target(output)


def _check_target(path: Path | None) -> None:
    """Even a file that the product wrote stays, once params.yaml has it as an input."""
    from pipeline.config.params import readable_params
    from pipeline.planning.own_data import input_paths

    if path is None or not path.exists():
        return
    params = readable_params(Path("params.yaml"))
    for key, given in input_paths(params, Path()).items() if params else ():
        if path.resolve() == given or (
            path.suffix.lower() != ".csv" and given in path.resolve().parents
        ):
            raise UserError(f"{path} is an input ({key} in params.yaml); name another file.")
    require_replaceable(path)


@app.command(rich_help_panel=OWN)
def audit(
    table: Annotated[str, typer.Argument(help="A file, or one of params.yaml's `datasets`.")],
    as_json: AsJson = False,
    columns: Columns = None,
    split_by: Annotated[str | None, typer.Option(help="Split by this column.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    splits: SplitWords = None,
) -> None:
    """Sizes, leaks between splits, unseen answers and blind scores. Needs no images."""
    from pipeline.config.params import load_params
    from pipeline.datasets.user.own import read_labels
    from pipeline.evaluation.audit import audit
    from pipeline.tools.auditing import audit_lines

    file = _table_file(table, columns, splits, split_by=split_by, sheet=sheet, encoding=encoding)
    named = not Path(table).is_file() and Path("params.yaml").exists()
    if named and (entry := load_params(Path("params.yaml")).datasets.get(table)):
        path = str(Path(entry.table).expanduser())
        file = entry.model_copy(
            update={x: getattr(file, x) for x in file.changed()} | {"table": path}
        )
    found = audit(read_labels(file))
    print(found.model_dump_json() if as_json else "\n".join(audit_lines(found)))


@app.command(rich_help_panel=OWN)
def score(
    table: str,
    as_json: AsJson = False,
    columns: Columns = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    splits: SplitWords = None,
) -> None:
    """All metrics, in percent, for a table with `answer` and `prediction`."""
    from pipeline.config.params import readable_params
    from pipeline.config.registry import METRICS
    from pipeline.tools.scoring import score_table

    params = readable_params(Path("params.yaml"))
    file = _table_file(table, columns, splits, sheet=sheet, encoding=encoding)
    scores = score_table(file, METRICS | (params.metrics if params else {}))
    print(
        json.dumps(scores) if as_json else "\n".join(f"{k:<18}{x:6.2f}" for k, x in scores.items())
    )


@app.command(rich_help_panel=OWN)
def predict(
    run: RunName,
    source: Annotated[
        str, typer.Argument(help="An image, or a table with `image` and `question`.")
    ],
    question: Annotated[str | None, typer.Argument(help="For an image.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many answers to list.")] = 5,
    picture: Annotated[
        Path | None, typer.Option(help="A PNG file for the box or the attention.")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(help="A table's images; default: its folder.")
    ] = None,
    output: Output = None,
    as_json: AsJson = False,
    columns: Columns = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    profile: Profile = None,
    trust: Annotated[
        list[str] | None, typer.Option(help="A network that the weights may import, as my_lab:Net.")
    ] = None,
) -> None:
    """Answer a question about an image, or a table of them, with a trained run."""
    from pipeline.datasets.user.image_folder import SUFFIXES

    if not Path(source).is_file():
        raise UserError(f"{source} does not exist.")
    if question is None and Path(source).suffix.lower() in SUFFIXES:
        raise UserError("Give the question after the image, in quotes.")
    if picture if question is None else output:
        raise UserError("--picture goes with one image, and --output with a table.")
    _check_output(output, source)
    if picture and picture.resolve() != Path(source).resolve():  # which has its own message
        _check_target(picture)
    from pipeline.tools.picture import write_picture
    from pipeline.tools.prediction_tables import predict_table
    from pipeline.tools.predictor import Predictor

    predictor = Predictor.load(run, profile, trust=trust or ())
    if question is None:
        file = _table_file(source, columns, sheet=sheet, encoding=encoding)
        _print_rows(predict_table(predictor, file, images or Path(source).parent), output, as_json)
        return
    found = predictor.predict(source, question, top)
    if picture:
        write_picture(Path(source), found, picture)
    lines = [f"{chance:7.1%}  {answer}" for answer, chance in found.answers]
    if found.box:
        lines.append("box: " + ", ".join(f"{x:.0f}" for x in found.box))
    print(json.dumps({"answer": found.answer, **asdict(found)}) if as_json else "\n".join(lines))


@app.command(rich_help_panel=OWN)
def predictions(
    run: RunName,
    selection: Annotated[
        Literal["validation", "last", "test_best"] | None, typer.Option(help="Default: held out.")
    ] = None,
    output: Output = None,
    as_json: AsJson = False,
    profile: Profile = None,
) -> None:
    """The test predictions in a run's record, beside the questions."""
    from pipeline.tools.prediction_tables import recorded_predictions

    _check_output(output)
    _print_rows(recorded_predictions(chosen_project(profile), run, selection), output, as_json)
