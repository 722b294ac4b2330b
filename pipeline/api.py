"""What `import pipeline` offers. docs/python.md shows it, and the commands call it.

Every function works on the project in the current folder.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.config.own_datasets import OwnDataset, TableFile
from pipeline.datasets.table import PIXELS
from pipeline.errors import UserError
from pipeline.tools.arguments import scored_files, table_file
from pipeline.tools.named_datasets import Samples, file_samples, named_samples
from pipeline.tools.scoring import pair, score_paired

Table = str | PathLike[str] | Sequence[str | PathLike[str]] | pd.DataFrame
Predictions = str | PathLike[str] | pd.DataFrame | Sequence[str]


def load_dataset(name: str | PathLike[str] | Sequence[str], **options: Any) -> pd.DataFrame:
    """A row for each question of every split. `path` is the image's, where the images are here.

    `name` is a built-in dataset, one under `datasets`, or files; `options` are an entry's keys.
    """
    file = table_file(OwnDataset, name, options)
    samples = named_samples(file) or file_samples(file)
    table = samples.table.drop(columns=PIXELS, errors="ignore")
    if folder := samples.images:
        table["path"] = [str(folder.absolute() / image) for image in table["image"]]
    return table


def results(profile: str | None = None) -> pd.DataFrame:
    """Every score of a profile's records, with the columns of results.csv."""
    from pipeline.planning.planned import plan_runs
    from pipeline.reporting.frame import results_frame
    from pipeline.reporting.studies import load_studies

    planned = plan_runs(Path(), profile)
    return results_frame(load_studies(planned.project, planned.studies))


def predictions(run: str, profile: str | None = None, selection: str | None = None) -> pd.DataFrame:
    """A row for each test question, with a run's answer at its held-out epoch or by `selection`."""
    from pipeline.tools.recorded import Recorded

    return Recorded.of(Path(), profile, run, selection).frame()


def _questions(against: Table | None, file: TableFile | None) -> TableFile | Samples | None:
    if isinstance(against, pd.DataFrame) and "answer_typed" in against and file:
        if not (against["split"] == "test").any():
            against = against.assign(split="test")
        return Samples(against, labels=file.labels)
    return file


def score(
    predictions: Predictions,
    against: Table | None = None,
    by: str | Sequence[str] = (),
    **options: Any,
) -> dict[str, Any]:
    """What `medvqa-repro score --json` prints. `options` are its flags, such as `where={"q_lang": "en"}`."""
    file, questions = scored_files(predictions, against, options)
    return score_paired(
        pair(file, _questions(against, questions)), [by] if isinstance(by, str) else by
    )


def compare(
    a: Predictions,
    b: Predictions,
    against: Table | None = None,
    metric: str | None = None,
    profile: str | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What `medvqa-repro compare --json` prints: `a` minus `b`. Either may be a run's name."""
    from pipeline.tools.comparing import Side, compare_sides, run_side

    sides: list[Side] = []
    for given in (a, b):
        file, questions = scored_files(given, against, options)
        if isinstance(given, PathLike) and not Path(given).exists():
            raise UserError(f"{given} does not exist.")
        is_run = isinstance(given, str) and not Path(given).expanduser().exists()
        sides.append(run_side(str(given), profile) if is_run else file)
    return compare_sides(sides[0], sides[1], _questions(against, questions), metric)
