"""What `import pipeline` offers. docs/python.md shows it, and the commands call it.

Every function works on the project in the current folder.
"""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from pipeline.config.user_datasets import UserDataset
from pipeline.datasets.table import PIXELS
from pipeline.datasets.user.formats import FORMATS
from pipeline.errors import UserError
from pipeline.scoring.compare import compare_paired
from pipeline.scoring.free_text import read_credit
from pipeline.scoring.inputs import pair, prediction_frame, table_file
from pipeline.scoring.prediction_files import Paired
from pipeline.scoring.questions import as_test_set, file_samples, named_samples
from pipeline.scoring.scores import score_paired
from pipeline.user_code import add_folder

File: TypeAlias = str | PathLike[str]
Table: TypeAlias = File | Sequence[File] | pd.DataFrame
Predictions: TypeAlias = File | pd.DataFrame | Iterable[Any]


def load_dataset(name: File | Sequence[File], **options: Any) -> pd.DataFrame:
    """Return a row for each question. `path` is the image's, where the images are here.

    `name` is a built-in dataset, one under `datasets`, or files; `options` are an entry's keys.
    """
    add_folder(Path())
    file = table_file(UserDataset, name, options)
    if (table := named_samples(file)) is None:
        table = file_samples(as_test_set(file))
    table = table.drop(columns=PIXELS, errors="ignore")
    if "images" in table.attrs:
        folder = table.attrs["images"] = str(Path(table.attrs["images"]).absolute())
        table["path"] = [str(Path(folder, image)) for image in table["image"]]
    return table


def results(profile: str | None = None) -> pd.DataFrame:
    """Every score of a profile's records, with the columns of results.csv."""
    from pipeline.planning.plan import plan_runs
    from pipeline.results.study import load_studies, results_frame

    add_folder(Path())
    planned = plan_runs(Path(), profile)
    return results_frame(load_studies(planned.project, planned.studies))


def predictions(run: str, profile: str | None = None, selection: str | None = None) -> pd.DataFrame:
    """Return each test question with a run's answer, at its held-out epoch or by `selection`."""
    from pipeline.tools.run_predictions import recorded_predictions

    add_folder(Path())
    _, paired = recorded_predictions(Path(), profile, run, selection)
    return prediction_frame(paired)


def score(
    predictions: Predictions,
    against: Table | None = None,
    by: str | Sequence[str] = (),
    figure: File | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Return what `medvqa-repro score --json` prints.

    `options` are its flags, such as `where={"q_lang": "en"}`.
    """
    add_folder(Path())
    (paired,) = pair([predictions], against, options)
    scores = score_paired(paired, [by] if isinstance(by, str) else by)
    if figure:
        _draw_risk(paired, Path(figure))
    return scores


def compare(
    a: Predictions,
    b: Predictions,
    against: Table | None = None,
    metric: str | None = None,
    profile: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Return what `medvqa-repro compare --json` prints: `a` minus `b`. Either may name a run."""
    add_folder(Path())
    models: list[Any] = [a, b]
    runs = []
    for index, model in enumerate(models):
        if _is_run_name(model):
            from pipeline.tools.run_predictions import run_to_compare

            run, models[index] = run_to_compare(model, profile)
            runs.append(run)
    return compare_paired(pair(models, against, options), metric, runs)


def _is_run_name(given: object) -> bool:
    if not isinstance(given, str):
        return False
    path = Path(given).expanduser()
    return not path.exists() and path.suffix.lower() not in FORMATS


def _draw_risk(paired: Paired, path: Path) -> None:
    from pipeline.report.figures.drawing import save_figure
    from pipeline.report.figures.reliability import risk_drawing
    from pipeline.results.questions import risk_curve

    if paired.predicted.probabilities is None:
        raise UserError("The figure needs a `probability` for each prediction.")
    if path.suffix.lower() != ".png":
        raise UserError(f"The figure must be a .png file, and {path} is not.")
    curve = risk_curve(paired.predicted.probabilities, read_credit(paired.truth, paired.predicted))
    save_figure(lambda: risk_drawing(curve.assign(name=paired.name, panel="")), path)
