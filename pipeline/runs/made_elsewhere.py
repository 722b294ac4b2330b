"""The outcome of a run whose predictions come from a file."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from pipeline.config.plan_files import Run, SourceStatus
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.table import part, sizes
from pipeline.errors import UserError
from pipeline.evaluation.prediction_files import answers_to, image_sides
from pipeline.project import Project
from pipeline.training.outcome import Outcome, Result

MOST_ANSWERS = 2**16  # that a record can tell apart


def read_outcome(project: Project, run: Run, table: pd.DataFrame) -> Outcome:
    if run.predictions is None:
        raise UserError("`made_elsewhere` is set by `plan`; name the file under `predictions`")
    file = run.predictions.with_paths(lambda path: str(project.root / Path(path).expanduser()))
    test, dataset = part(table, "test"), dataset_of(run.data[0].table)
    if dataset.own:
        file = file.model_copy(update={"labels": dataset.own.entry.labels})
    answers = answers_to(test, file)
    answers.tell()
    folder = SourceStatus.so_far(project.sources).folders.get(dataset.sources[0])
    predicted = answers.predicted(image_sides(test, answers, Path(folder) if folder else None))
    if len(set(predicted.answers)) > MOST_ANSWERS:
        raise UserError(
            f"{file.label} has over {MOST_ANSWERS:,} distinct answers; use `score` for it"
        )
    if predicted.boxes is not None:
        predicted = replace(predicted, boxes=predicted.boxes.clip(0, 1))
    outcome = Outcome.untrained(sizes(table), {run.dataset: Result.of(test, predicted)})
    outcome.facts["unanswered"] = answers.unanswered
    return outcome
