"""A table, in a form that knows no file format."""

import re
from collections.abc import Iterable
from itertools import groupby

import pandas as pd
from pydantic import BaseModel, Field

from pipeline.reporting.words import signed

PUBLISHED = "published"
ORACLE = "oracle"
GAP = "gap"
HELD_OUT = "held_out"
DIFFERENCE = "difference"
LAST = "last"
RUN = "run"
MAIN = "main"
MODEL = "model"
MORE = "more"
MOST_COLUMNS = 11
QUESTIONS = "Questions"


class Column(BaseModel):
    """`kind` is one of the seven above, or a table's own. `view` is where the column stands."""

    kind: str
    metric: str
    group: str
    heading: str
    view: str = MAIN
    digits: int = 1

    @property
    def key(self) -> str:
        """As a study's `latex_columns` names it."""
        return self.metric if self.kind == RUN else f"{self.kind}.{self.metric}"

    @property
    def alone(self) -> str:
        """The heading where its group is not above it."""
        if self.kind == RUN:
            return self.heading
        group = re.split(r", | \(", self.group)[0]
        return f"{group}: {self.heading}"

    @property
    def is_signed(self) -> bool:
        return self.kind in (GAP, DIFFERENCE)


class Cell(BaseModel):
    """The mean over `seeds`, with their standard deviation or with a 95% interval.

    `note` says how many seeds a difference is taken on, where one of its rows has more.
    """

    mean: float
    seeds: int = 1
    deviation: float | None = None
    interval: tuple[float, float] | None = None
    note: str = ""

    def parts(self, column: Column) -> tuple[str, str]:
        """The figure, and its spread."""

        def number(value: float) -> str:
            if column.is_signed:
                return signed(value, column.digits)
            return f"{value:z,.{column.digits}f}".replace("-", "−")

        spread = ""
        if self.interval:
            spread = f"[{number(self.interval[0])}, {number(self.interval[1])}]"
        elif self.deviation is not None:
            spread = f"± {self.deviation:,.{column.digits}f}"
        return number(self.mean), spread


class Line(BaseModel):
    """One row of a block.

    Attributes:
        count: Its seeds, or whatever else the block counts. `planned` is how many it should have.
        cells: By their columns' keys.
        anchor: Of its runs, on the page that lists them.
    """

    row: str
    name: str
    count: int
    planned: int = 0
    cells: dict[str, Cell]
    runs: list[str] = Field(default_factory=list)
    anchor: str = ""

    @property
    def seeds(self) -> str:
        return f"{self.count} of {self.planned}" if self.count < self.planned else f"{self.count:,}"

    def text(self, column: Column) -> str:
        cell = self.cells.get(column.key)
        return " ".join(filter(None, [*cell.parts(column), cell.note])) if cell else "–"


class Block(BaseModel):
    """The part of a table that is about one scored dataset.

    Attributes:
        lead: What a reader must know before the numbers. `about` has the rest.
        scope: The sentence of `lead` that says what its intervals hold for, if it has one.
        counted: What its lines count.
        models: How many different rows it has that are no controls.
        base: The row that its differences are taken from.
    """

    dataset: str
    title: str
    columns: list[Column]
    lines: list[Line]
    lead: list[str] = Field(default_factory=list)
    about: list[str] = Field(default_factory=list)
    scope: str = ""
    counted: str = "Seeds"
    models: int = 0
    base: str | None = None

    def views(self, *names: str) -> list[list[Column]]:
        """Sets of columns that fit a page. A group is split only if it alone has too many."""
        views: list[list[Column]] = []
        for name in names:
            chunks: list[list[Column]] = []
            for group in grouped(column for column in self.columns if column.view == name):
                for start in range(0, len(group), MOST_COLUMNS):
                    part = group[start : start + MOST_COLUMNS]
                    if not chunks or len(chunks[-1]) + len(part) > MOST_COLUMNS:
                        chunks.append([])
                    chunks[-1] += part
            views += chunks
        return views

    def texts(self, columns: list[Column]) -> pd.DataFrame:
        """A line for each row, with its name, its seeds, and the columns under their keys."""
        lines = [[line.name, line.seeds, *map(line.text, columns)] for line in self.lines]
        return pd.DataFrame(
            lines, columns=["Row", self.counted, *(column.key for column in columns)]
        )


class Table(BaseModel):
    """`name` is its files', and `size` that of its runs, such as `published size`."""

    name: str
    title: str
    size: str
    blocks: list[Block]
    notes: list[str] = Field(default_factory=list)
    changes: list[str] = Field(default_factory=list)
    latex_columns: list[str] = Field(default_factory=list)


def grouped(columns: Iterable[Column]) -> list[list[Column]]:
    return [list(group) for _, group in groupby(columns, lambda column: column.group)]


def mean_cells(frame: pd.DataFrame) -> dict[str, dict[str, Cell]]:
    """By row and column, from a frame with `row`, `key` and a `value` for each seed."""
    cells: dict[str, dict[str, Cell]] = {}
    stats = frame.groupby(["row", "key"], sort=False)["value"].agg(["mean", "std", "size"])
    for (row, key), mean, deviation, size in stats.itertuples():
        cells.setdefault(row, {})[key] = Cell(
            mean=mean, seeds=size, deviation=deviation if size > 1 else None
        )
    return cells
