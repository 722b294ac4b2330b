"""Commands for a user's own tables, predictions and images."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pipeline.commands.options import AsJson, Profile, chosen_project
from pipeline.commands.table_flags import (
    Alternatives,
    Columns,
    Encoding,
    Images,
    Labels,
    Reader,
    Sheet,
    SplitWords,
    Where,
    table_file,
)
from pipeline.errors import UserError
from pipeline.files import write_text
from pipeline.ownership import require_replaceable

app = typer.Typer()
OWN = "Your own data"
_DATASET = "A dataset's name, a file, a file a split, a folder, or a name on the hub."
RunName = Annotated[str, typer.Argument(help="A run's id, or ROW@DATASET such as cedo@slake.")]
Output = Annotated[Path | None, typer.Option(help="A CSV file; default: standard output.")]


def _print_text(text: str, rows: list[dict[str, Any]], output: Path | None, as_json: bool) -> None:
    if output:
        write_text(output, text)
    if as_json:
        print(json.dumps({"rows": rows}))
    elif not output:
        print(text, end="")


def _print_rows(rows: list[dict[str, Any]], output: Path | None, as_json: bool) -> None:
    from pipeline.reporting.tables.formats import as_csv

    text = as_csv(list(rows[0]), (list(row.values()) for row in rows))
    mark = "\ufeff" * bool(output)  # without it, Excel garbles other alphabets
    _print_text(mark + text, rows, output, as_json)


def _check_output(output: Path | None, table: str | None = None) -> None:
    if output and (
        output.suffix.lower() != ".csv" or output.resolve() == Path(table or ".").resolve()
    ):
        raise UserError(f"--output must be a .csv file other than the input, and {output} is not.")
    _check_target(output)


def _check_not_input(path: Path | None) -> None:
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


def _check_target(path: Path | None) -> None:
    _check_not_input(path)
    if path:
        require_replaceable(path)


@app.command(rich_help_panel=OWN)
def audit(
    table: Annotated[list[str], typer.Argument(help=_DATASET)],
    as_json: AsJson = False,
    columns: Columns = None,
    split_by: Annotated[str | None, typer.Option(help="Split by this column.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    splits: SplitWords = None,
    where: Where = None,
    reader: Reader = None,
    labels: Labels = None,
    alternatives: Alternatives = None,
    images: Images = None,
) -> None:
    """Sizes, leaks between splits, unseen answers and blind scores. Needs no images."""
    from pipeline.tools.auditing import audit_dataset, audit_lines

    reading = {"sheet": sheet, "encoding": encoding, "reader": reader, "images": images}
    marks = {"labels": labels, "alternatives": alternatives, "split_by": split_by}
    found = audit_dataset(table_file(table, columns, splits, where, **reading, **marks))
    print(found.model_dump_json() if as_json else "\n".join(audit_lines(found)))


@app.command(rich_help_panel=OWN)
def score(
    table: Annotated[str, typer.Argument(help="A file of predictions.")],
    as_json: AsJson = False,
    columns: Columns = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    splits: SplitWords = None,
    against: Annotated[list[str] | None, typer.Option(help=f"The true answers. {_DATASET}")] = None,
    where: Where = None,
    reader: Reader = None,
    labels: Labels = None,
    alternatives: Alternatives = None,
) -> None:
    """All metrics, in percent, for a model's predictions."""
    from pipeline.config.params import readable_params
    from pipeline.config.registry import METRICS
    from pipeline.tools.scoring import score_dataset, score_lines, score_table

    params = readable_params(Path("params.yaml"))
    metrics = METRICS | (params.metrics if params else {})
    options = {"sheet": sheet, "encoding": encoding, "reader": reader}
    options |= {"labels": labels, "alternatives": alternatives}
    file = table_file(against or table, columns, splits, where, **options)
    scores, how = (
        score_dataset(table, file, metrics) if against else (score_table(file, metrics), "")
    )
    matched = {"matched_by": how} if how else {}
    print(json.dumps(scores | matched) if as_json else "\n".join(score_lines(scores)))


@app.command(rich_help_panel=OWN)
def questions(
    dataset: Annotated[list[str], typer.Argument(help=_DATASET)],
    form: Annotated[
        Literal["csv", "llava"] | None,
        typer.Option("--format", help="Default: llava for a .jsonl output, and otherwise csv."),
    ] = None,
    blind: Annotated[bool, typer.Option("--blind", help="Ask them of one black image.")] = False,
    output: Annotated[Path | None, typer.Option(help="Default: standard output.")] = None,
    as_json: AsJson = False,
    columns: Columns = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    splits: SplitWords = None,
    where: Where = None,
    reader: Reader = None,
    images: Images = None,
) -> None:
    """A dataset's test questions, with ids and image paths, to feed to any model."""
    from pipeline.tools.questions import asked

    _check_not_input(output)
    reading = {"sheet": sheet, "encoding": encoding, "reader": reader, "images": images}
    rows = asked(table_file(dataset, columns, splits, where, **reading), blind)
    if (form or ("llava" if output and output.suffix.lower() == ".jsonl" else "csv")) == "csv":
        _print_rows(rows, output, as_json)
        return
    for row in rows:
        row["text"] = row.pop("question")
    _print_text("".join(f"{json.dumps(row)}\n" for row in rows), rows, output, as_json)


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
        Path | None,
        typer.Option(help="A table's images, or their ZIP archive; default: its folder."),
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
    where: Where = None,
    reader: Reader = None,
) -> None:
    """Answer a question about an image, or a table of them, with a trained run."""
    from pipeline.datasets.user.image_folder import is_image
    from pipeline.datasets.user.parts import hub_name

    if not (Path(source).exists() or (question is None and hub_name(source))):
        raise UserError(f"{source} does not exist.")
    if question is None and is_image(Path(source)):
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
        file = table_file(
            source, columns, where=where, sheet=sheet, encoding=encoding, reader=reader
        )
        _print_rows(predict_table(predictor, file, images), output, as_json)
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
