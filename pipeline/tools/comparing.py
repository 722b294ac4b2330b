"""The paired difference between two models on one test set."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.config.user_datasets import TableFile
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.table import fold, table_hash
from pipeline.datasets.user.answers import ALL_ANSWERS, answer_columns
from pipeline.datasets.user.file_formats import FORMATS
from pipeline.datasets.user.headers import OF_PREDICTIONS
from pipeline.errors import UserError
from pipeline.scoring.intervals import (
    cluster_unit,
    column_named,
    few_patients_note,
    sampled_difference,
)
from pipeline.scoring.metrics import Predicted
from pipeline.scoring.scores import Scoring
from pipeline.tools.arguments import held_predictions
from pipeline.tools.named_datasets import PARAMS, Samples
from pipeline.tools.recorded import Recorded
from pipeline.tools.scoring import Paired, pair, users_metrics

Side = TableFile | Recorded
Beside = tuple[pd.DataFrame, Predicted]
"""The test questions, and one side's answers to them."""
COVERS = "The interval covers the sampling of the test set, and not the seeds of training."
SYNTHETIC = "A run here was trained on synthetic data, so this is no result."
DISAGREEMENT = ["image", "question", "answer", "a", "b", "better"]


def is_run_name(given: object) -> bool:
    if not isinstance(given, str):
        return False
    path = Path(given).expanduser()
    return not path.exists() and path.suffix.lower() not in FORMATS


def run_side(name: str, profile: str | None) -> Recorded:
    if not PARAMS.exists():
        raise UserError(f"{name} is no file, and there is no project here whose run it could be.")
    try:
        return Recorded.of(Path(), profile, name)
    except UserError as error:
        raise UserError(f"{name} is no file, so it is taken for a run: {error}") from None


def _require_same_answers(first: Paired, second: Paired) -> None:
    """Where both files have the true answers, they must be the same."""
    columns = second.answers.others
    headers = (column_named(columns, name) for name in ("answer", *OF_PREDICTIONS["answer"]))
    if (header := next(filter(None, headers), None)) is None:
        return
    accepted = columns.get(ALL_ANSWERS) or [""] * len(first.truth)
    rows = {
        place: {"answer": cell, ALL_ANSWERS: accepted[place]}
        for place, cell in enumerate(columns[header])
        if cell and not cell.startswith("[")
    }
    given = answer_columns(rows, first.answers.file)["answer"]
    if list(map(fold, given)) != first.truth["answer"].iloc[list(rows)].tolist():
        raise UserError(
            f"{first.answers.file.label} and {second.answers.file.label} have different true "
            "answers. If they answer one test set, name it with --against."
        )


def _two_files(first: TableFile, second: TableFile) -> list[Beside]:
    """The first has the questions and their true answers."""
    both = pair(first, None), pair(second, first, OF_PREDICTIONS)
    _require_same_answers(*both)
    return [(paired.truth, paired.predicted) for paired in both]


def _test_set(recorded: Recorded) -> Samples:
    own = dataset_of(recorded.run.data[0].table).user_dataset
    return Samples(recorded.test, labels=own.entry.labels if own else None)


def _beside_questions(sides: list[Side], against: TableFile | Samples | None) -> list[Beside]:
    """Without `against`, the questions are those of a run, or else those in the first file."""
    runs = [side for side in sides if isinstance(side, Recorded)]
    files = [side for side in sides if isinstance(side, TableFile)]
    if against is None and not runs:
        return _two_files(*files)
    if against is None and len({table_hash(run.test) for run in runs}) > 1:
        raise UserError("The two runs have different test sets, so they cannot be paired.")
    both = []
    for side in sides:
        if isinstance(side, Recorded) and against is None:
            both.append((side.test, side.predicted))
        else:
            file = held_predictions(side.frame()) if isinstance(side, Recorded) else side
            paired = pair(file, against or _test_set(runs[0]))
            both.append((paired.truth, paired.predicted))
    return both


def _disagreements(a: Scoring, b: Scoring, metric: str) -> pd.DataFrame:
    """The questions on which one earns more than the other."""
    first, second = a.questions_of(metric), b.questions_of(metric)
    gain = first.values - second.values
    better = np.where(gain > 0, "a", "b")
    table = a.truth.assign(a=a.predicted.answers, b=b.predicted.answers, better=better)
    return table.loc[first.rows & (gain != 0), DISAGREEMENT]


def compare_sides(
    sides: list[Side], against: TableFile | Samples | None, metric: str | None = None
) -> dict[str, Any]:
    """Two trained runs are compared by `accuracy`, as in the report, unless `metric` says."""
    runs = [side.run for side in sides if isinstance(side, Recorded)]
    if metric is None:
        both_trained = sum(run.predictions is None for run in runs) == len(sides)
        metric = "accuracy" if both_trained else "accuracy_read"
    metrics = {name: code for name, code in users_metrics().items() if name == metric}
    a, b = (Scoring(*beside, metrics) for beside in _beside_questions(sides, against))
    first, second, rows = a.score(metric), b.score(metric), a.questions_of(metric).rows
    effect = sampled_difference(first, second, int(rows.sum()))
    unit = cluster_unit(a.truth)
    if effect.interval is None:
        raise UserError(f"A comparison by {metric} needs at least two {unit}s.")
    notes = [COVERS, few_patients_note(a.truth)]
    if any(run.synthetic for run in runs):
        notes.append(SYNTHETIC)
    return {
        "metric": metric,
        "a": round(first.mean, 4),
        "b": round(second.mean, 4),
        "difference": round(effect.mean, 4),
        "low": round(effect.interval[0], 4),
        "high": round(effect.interval[1], 4),
        "p_value": float(f"{effect.p_value(0):.4g}"),
        "questions": int(rows.sum()),
        "clustered_by": unit,
        "clusters": len(set(a.clusters[rows])),
        "note": " ".join(filter(None, notes)),
        "disagreements": _disagreements(a, b, metric).to_dict("records"),
    }
