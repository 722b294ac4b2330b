"""Commands for a user's tables and predictions: audit, questions, score and compare."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from pipeline.cli.options import (
    OF_A_DATASET,
    OF_SCORING,
    OWN,
    AsJson,
    Profile,
    check_target,
    options_of,
    print_table,
    with_flags,
    write_csv,
)

app = typer.Typer()
_DATASET = "A dataset's name, a file, a file a split, a folder, or a name on the hub."
Dataset = Annotated[list[str], typer.Argument(help=_DATASET)]
Against = Annotated[list[str] | None, typer.Option(help=f"The true answers. {_DATASET}")]
Model = Annotated[str, typer.Argument(help="A file of predictions, or a run such as cedo@slake.")]


@app.command(rich_help_panel=OWN)
@with_flags(OF_A_DATASET)
def audit(table: Dataset, as_json: AsJson = False, **flags: Any) -> None:
    """Sizes, leaks between splits, unseen answers and blind scores. Needs no images."""
    from pipeline.config.user_datasets import UserDataset
    from pipeline.scoring.audit import audit_dataset, audit_lines
    from pipeline.scoring.inputs import table_file

    counts = audit_dataset(table_file(UserDataset, table, options_of(flags)))
    hidden = {"made_from"} if counts.patients else {"made_from", "patients", "shared_patients"}
    print(counts.model_dump_json(exclude=hidden) if as_json else "\n".join(audit_lines(counts)))


@app.command(rich_help_panel=OWN)
@with_flags(OF_A_DATASET)
def questions(
    dataset: Dataset,
    form: Annotated[
        Literal["csv", "llava"] | None,
        typer.Option("--format", help="Default: llava for a .jsonl output, and otherwise csv."),
    ] = None,
    blind: Annotated[bool, typer.Option("--blind", help="Ask them of one black image.")] = False,
    corruption: Annotated[
        str | None, typer.Option(help="Ask them of corrupted copies, such as gaussian_noise.")
    ] = None,
    severity: Annotated[int, typer.Option(min=1, max=5, help="Of the corruption.")] = 3,
    output: Annotated[Path | None, typer.Option(help="Default: standard output.")] = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """A dataset's test questions, with ids and image paths, to feed to any model."""
    from pipeline.config.user_datasets import UserDataset
    from pipeline.scoring.inputs import table_file
    from pipeline.scoring.questions import prompts

    check_target(output, "", *dataset)
    table = prompts(
        table_file(UserDataset, dataset, options_of(flags)), blind, corruption, severity
    )
    llava = form == "llava" if form else bool(output and output.suffix.lower() == ".jsonl")
    print_table(
        table.rename(columns={"question": "text"}) if llava else table, output, as_json, llava
    )


@app.command(rich_help_panel=OWN)
@with_flags(OF_SCORING)
def score(
    table: Annotated[str, typer.Argument(help="A file of predictions.")],
    against: Against = None,
    by: Annotated[
        list[str] | None, typer.Option(help="Also score each value of this column.")
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(help="A PNG file for risk against coverage.")
    ] = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """All metrics, in percent and with their intervals, for a model's predictions."""
    from pipeline import api
    from pipeline.scoring.scores import score_lines

    check_target(figure, ".png")
    scores = api.score(table, against or None, by or (), figure, **options_of(flags))
    print(json.dumps(scores) if as_json else "\n".join(score_lines(scores)))


@app.command(rich_help_panel=OWN)
@with_flags(OF_SCORING)
def compare(
    a: Model,
    b: Model,
    against: Against = None,
    metric: Annotated[
        str | None, typer.Option(help="Default: accuracy_read; for two trained runs, accuracy.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="A CSV file for the disagreements.")] = None,
    profile: Profile = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """A minus B, with its interval and p-value, and the questions on which they disagree."""
    import pandas as pd

    from pipeline import api
    from pipeline.scoring.compare import DISAGREEMENT_COLUMNS, comparison_lines

    check_target(output, ".csv", a, b, *against or ())
    comparison = api.compare(a, b, against or None, metric, profile, **options_of(flags))
    if output:
        write_csv(pd.DataFrame(comparison["disagreements"], columns=DISAGREEMENT_COLUMNS), output)
    print(json.dumps(comparison) if as_json else "\n".join(comparison_lines(comparison)))
