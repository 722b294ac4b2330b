"""What `measure` records beside the runs, so that a report needs neither data nor weights."""

from pathlib import Path

from pydantic import BaseModel, Field

from pipeline.config.base import Document
from pipeline.config.registry import METRICS
from pipeline.training.record import Record

Counts = dict[str, dict[str, int]]
"""Rows by question type and answer."""


class Map(BaseModel):
    """Where a model looks for one test question.

    Attributes:
        row: The question's place among the test rows.
        answer: The model's.
        attention: A weight for each cell.
        plan: For each of `words`, the mass that it exchanges with each cell.
    """

    row: int
    answer: str
    attention: list[float] = Field(default_factory=list)
    words: list[str] = Field(default_factory=list)
    plan: list[list[float]] = Field(default_factory=list)


class Details(Document):
    """One run's held-out predictions, set beside its labels.

    Attributes:
        finished: That of the record which this describes.
        labels: By split.
        by_rarity: Right answers and all test questions, by how many training rows have the answer.
        dlr: Each of DLR's weights, with the number of training rows that get it.
    """

    finished: str
    labels: dict[str, Counts]
    predicted: Counts
    by_rarity: dict[str, tuple[int, int]]
    dlr: list[tuple[float, int]]
    maps: list[Map] = Field(default_factory=list)


class Timing(Document):
    """Median milliseconds by run and name, taken in turns in one process.

    `runs` holds the `finished` of each run's record, so retraining one has all timed again.
    `steps` holds each run's step time in every round.
    """

    runs: dict[str, str]
    milliseconds: dict[str, dict[str, float]]
    rounds: int
    hardware: dict[str, str]
    steps: dict[str, list[float]] = Field(default_factory=dict)


class AddedScores(Document):
    """The registry's further metrics, by epoch and dataset. `made_of` starts with `finished`."""

    made_of: list[str]
    scores: dict[int, dict[str, dict[str, float]]]


def with_added(record: Record, path: Path) -> Record:
    """The record, with the further metrics at `path` among its own if they describe it."""
    added = AddedScores.find(path) if METRICS else None
    if added and added.made_of[0] == record.finished:
        for epoch, datasets in added.scores.items():
            for dataset, scores in datasets.items():
                record.results[epoch][dataset].metrics |= scores
    return record
