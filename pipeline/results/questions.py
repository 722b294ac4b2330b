"""Held-out predictions for single test questions, which only figures and examples ask for."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from pipeline.config.plan_files import SourceStatus
from pipeline.config.refs import TableRef
from pipeline.datasets.images import open_image
from pipeline.datasets.prepared import read_table
from pipeline.datasets.table import BOX, has_boxes, part
from pipeline.results.stored import StoredRun
from pipeline.results.study import StudyResults
from pipeline.scoring.metrics import risk_by_coverage
from pipeline.store.digests import MadeFrom, digest

COVERAGES = np.arange(4, 101, 4)


def _predictions(stored: StoredRun) -> pd.DataFrame:
    assert stored.record is not None
    result = stored.record.held_out_result(stored.run.dataset)
    predicted = result.predicted()
    frame = pd.DataFrame({"answer": predicted.answers, "correct": result.is_correct()})
    if predicted.probabilities is not None:
        frame["probability"] = predicted.probabilities
    if predicted.boxes is not None:
        frame["box"] = predicted.boxes.round(3).tolist()
    return frame


def risk_curve(probabilities: np.ndarray, credit: np.ndarray) -> pd.DataFrame:
    """The error, in percent, among each share of the answers with the highest probabilities."""
    risks = risk_by_coverage(probabilities, credit)
    places = np.ceil(COVERAGES * len(risks) / 100).astype(int) - 1
    return pd.DataFrame({"coverage": COVERAGES, "risk": risks[places]})


def risk_curves(study: StudyResults, rows: list[str]) -> Iterator[pd.DataFrame]:
    """One for each run that has probabilities, with its row's `name` and its dataset as `panel`."""
    for stored in study.stored:
        if (
            stored.scored
            and stored.run.row in rows
            and "probability" in (said := _predictions(stored))
        ):
            curve = risk_curve(said["probability"].to_numpy(), said["correct"].to_numpy())
            yield curve.assign(
                name=study.row_name(stored.run.row), panel=study.data_title(stored.run.dataset)
            )


@dataclass(frozen=True)
class TestSet:
    """One dataset's test questions with their images, and each row's first seed on them."""

    study: StudyResults
    table: TableRef
    images: Path
    runs: dict[str, StoredRun]

    @property
    def _grey_scale(self) -> tuple[Any, Any]:
        pinned = self.table.user_dataset
        return (pinned.entry.window, pinned.levels) if pinned else (None, None)

    @property
    def images_digest(self) -> str:
        """It changes whenever `open_image` would give other pixels."""
        sources = [x for key, x in self.table.made_from.items() if key.startswith("source/")]
        pinned = self.table.user_dataset
        return digest([pinned.pictures if pinned else sources[:1], self._grey_scale])

    @property
    def made_from(self) -> MadeFrom:
        runs = [
            [self.study.row_name(row), x.record.content, len(self.maps(row))]
            for row, x in self.runs.items()
            if x.record
        ]
        return self.table.inputs | {"runs": digest(runs), "images": self.images_digest}

    @property
    def shown_rows(self) -> list[str]:
        """Those that the study's figures are about come first."""
        figures, base = self.study.figures, self.study.data[self.table.dataset].base
        wanted = [*figures.cases, *figures.mapped, *figures.failures[::-1], base, *self.runs]
        return [row for row in dict.fromkeys(wanted) if row in self.runs]

    def open_image(self, name: str) -> Image.Image:
        return open_image(self.images / name, *self._grey_scale)

    def questions(self) -> pd.DataFrame:
        test = part(read_table(self.study.project, self.table), "test")
        questions = test[["image", "question", "answer"]]
        return (
            questions.assign(box=test[BOX].round(3).to_numpy().tolist())
            if has_boxes(test)
            else questions
        )

    def predictions(self, row: str) -> pd.DataFrame:
        """In the order of `questions`."""
        return _predictions(self.runs[row])

    def seed(self, row: str) -> int:
        return self.runs[row].run.seed

    def maps(self, row: str) -> dict[int, dict[str, Any]]:
        """Where the model looks, by the question's place."""
        details = self.runs[row].details
        return {each.row: each.model_dump() for each in details.maps} if details else {}


def prepared_test_sets(study: StudyResults) -> Iterator[TestSet]:
    """Those whose table and images are here. Rows on another split than the first are left out."""
    folders = SourceStatus.so_far(study.project.sources).whole
    for name in study.data:
        firsts = (
            next((x for x in seeds if x.scored), None) for seeds in study.seeds[name].values()
        )
        runs = [stored for stored in firsts if stored and stored.run.dataset == name]
        dataset = study.catalogue[name]
        if runs and dataset.pictures and (images := folders.get(dataset.sources[0])):
            table = runs[0].run.data[0].table
            if table.is_made(study.project):
                by_row = {x.run.row: x for x in runs if x.run.data[0].table.key == table.key}
                yield TestSet(study, table, Path(images), by_row)
