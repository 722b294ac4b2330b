"""Commands about one run or study: try, export, predict and predictions."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pipeline.cli.options import (
    OF_A_FILE,
    OWN,
    AsJson,
    Output,
    Profile,
    check_target,
    options_of,
    print_table,
    with_flags,
)
from pipeline.errors import UserError

app = typer.Typer()
RunName = Annotated[str, typer.Argument(help="A run's id, or ROW@DATASET such as cedo@slake.")]


@app.command("try")
def try_cell(
    cell: Annotated[str, typer.Argument(help="STUDY:ROW, perhaps with @DATASET and #SEED.")],
    epochs: Annotated[int | None, typer.Option(min=1, help="Train for so many instead.")] = None,
    profile: Profile = None,
    as_json: AsJson = False,
) -> None:
    """Train one cell in this process, and set it beside its record. It leaves no record."""
    import sys
    from contextlib import nullcontext, redirect_stdout

    from pipeline.tools import trying

    with redirect_stdout(sys.stderr) if as_json else nullcontext():  # the user's code may print
        trial = trying.try_cell(Path(), profile, cell, epochs)
    print(json.dumps(trial) if as_json else "\n".join(trying.trial_lines(trial)))


@app.command()
def export(
    name: Annotated[str, typer.Argument(help="A study, or a run such as cedo@slake.")],
    output: Annotated[Path, typer.Option(help="A study's folder, or a run's FILE.safetensors.")],
    question: Annotated[
        list[int] | None,
        typer.Option(min=1, help="A test question to draw, by its number on the page of examples."),
    ] = None,
    dataset: Annotated[str | None, typer.Option(help="That of the questions.")] = None,
    profile: Profile = None,
) -> None:
    """Write a study's tables, figures and claims for a paper, or a run's weights."""
    if dataset and not question:
        raise UserError("--dataset goes with --question. Name a run's dataset as ROW@DATASET.")
    from pipeline.tools import exporting

    if output.suffix.lower() != ".safetensors":
        written = exporting.export_study(Path(), profile, name, output, question or (), dataset)
        print("\n".join(map(str, written)))
        return
    if question:
        raise UserError("--question goes with a study, whose --output is a folder.")
    check_target(output)
    exporting.export_weights(Path(), profile, name, output)
    print(output)


@app.command(rich_help_panel=OWN)
@with_flags((*OF_A_FILE, "images"))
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
    output: Output = None,
    as_json: AsJson = False,
    profile: Profile = None,
    trust: Annotated[
        list[str] | None, typer.Option(help="A network that the weights may import, as my_lab:Net.")
    ] = None,
    **flags: Any,
) -> None:
    """Answer a question about an image, or a table of them. A run without weights is trained."""
    from pipeline.datasets.user.images import is_image
    from pipeline.datasets.user.tables import hub_name

    if not (Path(source).exists() or (question is None and hub_name(source))):
        raise UserError(f"{source} does not exist.")
    if question is None and is_image(Path(source)):
        raise UserError("Give the question after the image, in quotes.")
    if (picture and question is None) or (output and question is not None):
        raise UserError("--picture goes with one image, and --output with a table.")
    check_target(output, ".csv", source)
    check_target(picture, ".png", source)
    import pandas as pd

    from pipeline.config.user_datasets import UserDataset
    from pipeline.scoring.inputs import table_file
    from pipeline.tools.predictor import Predictor, write_picture
    from pipeline.tools.run_predictions import predict_table

    predictor = Predictor.load(run, profile, trust=trust or (), train=True)
    if question is None:
        lines = predict_table(predictor, table_file(UserDataset, source, options_of(flags)))
        print_table(pd.DataFrame(lines), output, as_json)
        return
    found = predictor.predict(source, question, top)
    if picture:
        write_picture(predictor.open_image(Path(source)), found, picture)
    texts = [f"{chance:7.1%}  {answer}" for answer, chance in found.answers]
    if found.box:
        texts.append("box: " + ", ".join(f"{x:.0f}" for x in found.box))
    print(json.dumps({"answer": found.answer, **asdict(found)}) if as_json else "\n".join(texts))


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
    from pipeline import api

    check_target(output, ".csv")
    print_table(api.predictions(run, profile, selection), output, as_json)
