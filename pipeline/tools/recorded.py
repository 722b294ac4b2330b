"""The predictions in a run's record, beside its test questions."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pipeline.config.plan_files import Run
from pipeline.datasets.table import ACCEPTED, BOX, CHOICES, ID, PATIENT, part
from pipeline.datasets.user.answers import ALL_ANSWERS
from pipeline.datasets.votes import VOTES
from pipeline.errors import UserError
from pipeline.runs.files import RunFiles, scored_table
from pipeline.scoring.metrics import Predicted
from pipeline.scoring.prediction_files import PREDICTED_BOX, PROBABILITY, SIZE
from pipeline.tools.finding import find_run, with_inputs


@dataclass(frozen=True)
class Recorded:
    test: pd.DataFrame
    predicted: Predicted
    run: Run

    @classmethod
    def of(cls, root: Path, profile: str | None, name: str, rule: str | None = None) -> "Recorded":
        """At the epoch that `rule` selects, or else the held-out one."""
        found = find_run(root, profile, name)
        if RunFiles.of(found.project, found.run).finished_record():
            found = with_inputs(found, tables_only=True)
        run = found.run
        if (record := RunFiles.of(found.project, run).finished_record()) is None:
            raise UserError(f"{run.label} has no finished record; `dvc repro` trains it.")
        result = record.result(rule, run.dataset) if rule else record.held_out_result(run.dataset)
        if result is None:
            raise UserError(f"{run.label} has only the rules {', '.join(record.selected)}.")
        test = part(scored_table(found.project, run, run.dataset), "test")
        return cls(test, result.predicted(), run)

    def frame(self) -> pd.DataFrame:
        """In the layout that `score` reads. Boxes are on a 1 × 1 image."""
        test, predicted = self.test, self.predicted
        table = test[["image", "question", "answer", "answer_type"]].assign(
            prediction=predicted.answers
        )
        if predicted.boxes is not None and BOX[0] in test:
            table[BOX], table[PREDICTED_BOX] = test[BOX].round(6), predicted.boxes.round(6)
            table[SIZE] = 1
        if predicted.probabilities is not None:
            table[PROBABILITY] = predicted.probabilities.round(5)
        for name in (ID, PATIENT, CHOICES, "question_type"):
            if name in test:
                table[name] = test[name]
        for name in (ACCEPTED, VOTES):
            if name in test:
                table[ALL_ANSWERS] = test[name]
        return table
