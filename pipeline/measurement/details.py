"""A run's counts and maps, kept so that a figure needs neither data nor weights."""

from pydantic import BaseModel, Field

from pipeline.config.plan_files import Run
from pipeline.measurement.made_from import measured_from
from pipeline.project import Project
from pipeline.runs.record import Record
from pipeline.store.documents import Made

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


class Details(Made):
    """One run's held-out predictions, set beside its labels.

    Attributes:
        labels: By split.
        by_rarity: Right answers and all test questions, by how many training rows have the answer.
        dlr: Each of DLR's weights, with the number of training rows that get it.
        by_type: Right answers and all test questions, by question type.
        confusions: The commonest mistakes, each as the true answer, the given one and its count.
    """

    format: int = 2
    labels: dict[str, Counts]
    predicted: Counts
    by_rarity: dict[str, tuple[int, int]]
    dlr: list[tuple[float, int]]
    maps: list[Map] = Field(default_factory=list)
    by_type: dict[str, tuple[int, int]] = Field(default_factory=dict)
    confusions: list[tuple[str, str, int]] = Field(default_factory=list)

    @classmethod
    def of(cls, project: Project, run: Run, record: Record) -> "Details | None":
        return cls.fresh(project.side(run.private).details(run.id), measured_from(run, record))
