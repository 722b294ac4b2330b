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
from pipeline.tools.arguments import scored_files, table_file
from pipeline.tools.named_datasets import file_samples, named_samples
from pipeline.tools.score_output import draw_risk
from pipeline.tools.scoring import pair, score_paired
from pipeline.user_code import add_folder

File: TypeAlias = str | PathLike[str]
Table: TypeAlias = File | Sequence[File] | pd.DataFrame
Predictions: TypeAlias = File | pd.DataFrame | Iterable[Any]


def load_dataset(name: File | Sequence[File], **options: Any) -> pd.DataFrame:
    """A row for each question of every split. `path` is the image's, where the images are here.

    `name` is a built-in dataset, one under `datasets`, or files; `options` are an entry's keys.
    """
    add_folder(Path())
    file = table_file(UserDataset, name, options)
    # As in `score`, files that state no split are all a test set.
    samples = named_samples(file) or file_samples(file.model_copy(update={"test_for": ["any"]}))
    table = samples.table.drop(columns=PIXELS, errors="ignore")
    table.attrs["labels"] = samples.labels
    if samples.images:
        folder = samples.images.absolute()
        table["path"] = [str(folder / image) for image in table["image"]]
        table.attrs["images"] = str(folder)
    return table


def results(profile: str | None = None) -> pd.DataFrame:
    """Every score of a profile's records, with the columns of results.csv."""
    from pipeline.planning.plan import plan_runs
    from pipeline.results.study import load_studies, results_frame

    add_folder(Path())
    planned = plan_runs(Path(), profile)
    return results_frame(load_studies(planned.project, planned.studies))


def predictions(run: str, profile: str | None = None, selection: str | None = None) -> pd.DataFrame:
    """A row for each test question, with a run's answer at its held-out epoch or by `selection`."""
    from pipeline.tools.recorded import Recorded

    add_folder(Path())
    return Recorded.of(Path(), profile, run, selection).frame()


def score(
    predictions: Predictions,
    against: Table | None = None,
    by: str | Sequence[str] = (),
    figure: File | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What `medvqa-repro score --json` prints.

    `options` are its flags, such as `where={"q_lang": "en"}`.
    """
    add_folder(Path())
    paired = pair(*scored_files(predictions, against, options))
    scores = score_paired(paired, [by] if isinstance(by, str) else by)
    if figure:
        draw_risk(paired, Path(figure))
    return scores


def compare(
    a: Predictions,
    b: Predictions,
    against: Table | None = None,
    metric: str | None = None,
    profile: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What `medvqa-repro compare --json` prints: `a` minus `b`. Either may be a run's name."""
    from pipeline.tools.comparing import Side, compare_sides, is_run_name, run_side

    add_folder(Path())
    sides: list[Side] = []
    for given in (a, b):
        file, questions = scored_files(given, against, options)
        sides.append(run_side(str(given), profile) if is_run_name(given) else file)
    return compare_sides(sides, questions, metric)
