"""What cases.html shows: test images with boxes, transport plans and attention drawn on them."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.config.plan_files import Run, SourceStatus
from pipeline.datasets.images import open_image
from pipeline.datasets.prepared import read_table, table_path
from pipeline.datasets.table import BOX, part
from pipeline.evaluation.metrics import Predicted, iou
from pipeline.measurement.details import Details, Map
from pipeline.project import Project
from pipeline.reporting.figures.drawing import colours
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.building import marked

SIDE, GOOD_IOU = 320, 0.5
_GROUPS = {
    "Right answer, good box": (True, True),
    "Right answer, poor box": (True, False),
    "Wrong answer, good box": (False, True),
    "Wrong answer, poor box": (False, False),
}


@dataclass(frozen=True)
class Answer:
    """One row's answer to a case, with what is drawn for it."""

    row: str
    text: str
    colour: str = ""
    box: list[float] = field(default_factory=list)
    iou: float = 0
    map: Map | None = None


@dataclass(frozen=True)
class Case:
    heading: str
    image: str
    truth: pd.Series
    answers: list[Answer]


@dataclass(frozen=True)
class Gallery:
    """`kind` is the figure's key in params.yaml. `absent` says why it has no cases."""

    kind: str
    study: str
    dataset: str
    rows: list[str]
    cases: list[Case]
    absent: str = ""


def choose_cases(test: pd.DataFrame, predicted: Predicted) -> dict[str, int]:
    """From each outcome that occurs, the question with the median IoU; headings give the counts."""
    assert predicted.boxes is not None
    right = test["answer"].to_numpy(dtype=object) == predicted.answers
    overlap, chosen = iou(test[BOX].to_numpy(), predicted.boxes), {}
    for name, (answer, box) in _GROUPS.items():
        rows = np.flatnonzero((right == answer) & ((overlap >= GOOD_IOU) == box))
        if len(rows):
            median = rows[np.argsort(overlap[rows], kind="stable")[(len(rows) - 1) // 2]]
            chosen[f"{name}: {len(rows):,} of {len(test):,}"] = int(median)
    return chosen


def _case(heading: str, truth: pd.Series, folder: Path, answers: list[Answer]) -> Case:
    """The image is stretched to a square, as boxes and cells are scaled to 0..1."""
    open_image(folder / truth["image"]).resize((SIDE, SIDE)).save(buffer := io.BytesIO(), "jpeg")
    image = "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
    return Case(heading, image, truth, answers)


def _box_cases(
    results: StudyResults, predictions: dict[str, Predicted], test: pd.DataFrame, folder: Path
) -> Iterator[Case]:
    colour, truth = colours(predictions, results.plan), test[BOX].to_numpy()
    for heading, place in choose_cases(test, next(iter(predictions.values()))).items():
        answers = [
            Answer(
                results.name(row),
                x.answers[place],
                colour[row],
                list(x.boxes[place]),
                iou(truth, x.boxes)[place],
            )
            for row, x in predictions.items()
            if x.boxes is not None
        ]
        yield _case(heading, test.iloc[place], folder, answers)


def _map_cases(details: dict[str, Details], test: pd.DataFrame, folder: Path) -> Iterator[Case]:
    answers: dict[int, list[Answer]] = {}
    for row, found in details.items():
        for x in found.maps:
            answers.setdefault(x.row, []).append(Answer(row, x.answer, map=x))
    for place, given in answers.items():
        yield _case(f"Test question {place + 1:,}", test.iloc[place], folder, given)


def _gallery(project: Project, results: StudyResults, kind: str, runs: list[Run]) -> Gallery:
    """`runs` are on one dataset. Those with another split than the first's are left out."""
    dataset, table = runs[0].dataset, runs[0].data[0].table
    rows = [run.row for run in runs if run.data[0].table == table]
    folder = SourceStatus.so_far(project.sources).folders.get(results.datasets[dataset].sources[0])
    name = (kind, results.plan.name, marked(results.title(dataset), runs[0].synthetic))
    if folder is None or not table_path(project.prepared, table).exists():
        return Gallery(*name, rows, [], "the dataset's images are not here")
    test = part(read_table(project.prepared, table), "test")
    if kind == "cases":
        predictions = {
            row: first.held_out_result(dataset).predicted()
            for row, (first, *_) in results.records(rows).get(dataset, {}).items()
        }
        cases = list(_box_cases(results, predictions, test, Path(folder))) if predictions else []
    else:
        details = {results.name(x): y for x, y in results.details(rows).get(dataset, {}).items()}
        cases = list(_map_cases(details, test, Path(folder)))
    shown = [answer.row for answer in cases[0].answers] if cases else rows
    return Gallery(*name, shown, cases, "" if cases else "none of its rows has a finished run")


def galleries(project: Project, results: StudyResults) -> Iterator[Gallery]:
    for kind in ("cases", "transport_plans", "attention"):
        runs = results.plan.figure_runs(getattr(results.plan.figures, kind))
        runs = [run for run in runs if kind != "cases" or results.datasets[run.dataset].boxes]
        for dataset in dict.fromkeys(run.dataset for run in runs):
            yield _gallery(project, results, kind, [run for run in runs if run.dataset == dataset])
