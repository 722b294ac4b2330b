"""The outcome of a run whose predictions come from a file."""

from pathlib import Path

import pandas as pd

from pipeline.config.plan_files import Run
from pipeline.datasets.table import part
from pipeline.datasets.user.prediction_files import joined, question_rows
from pipeline.errors import UserError
from pipeline.evaluation.metrics import Predicted
from pipeline.training.outcome import Outcome, Result

MOST_ANSWERS = 2**16  # that a record can tell apart


def read_outcome(run: Run, table: pd.DataFrame, root: Path) -> Outcome:
    if run.predictions is None:
        raise UserError("`made_elsewhere` is set by `plan`; name the file under `predictions`")
    file = run.predictions.with_paths(lambda path: str(root / Path(path).expanduser()))
    test, own = part(table, "test"), run.data[0].table.own
    said = joined(file, question_rows(test))
    answers = said.answers(own.entry.labels if own else None)
    if len(set(answers)) > MOST_ANSWERS:
        raise UserError(
            f"{file.label} has over {MOST_ANSWERS:,} distinct answers; use `score` for it"
        )
    boxes = None if said.boxes is None else said.boxes.clip(0, 1)
    outcome = Outcome.untrained(table, {run.dataset: Result.of(test, Predicted(answers, boxes))})
    outcome.facts["unanswered"] = said.unanswered
    return outcome
