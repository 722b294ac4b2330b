"""A table, in a form that knows no file format."""

from collections.abc import Iterable
from itertools import groupby

import pandas as pd
from pydantic import BaseModel, Field

from pipeline.reporting.words import signed

PUBLISHED, ORACLE, GAP, HELD_OUT, DIFFERENCE, LAST, RUN = (
    "published",
    "oracle",
    "gap",
    "held_out",
    "difference",
    "last",
    "run",
)
MAIN, MODEL, MORE = "main", "model", "more"
MOST_COLUMNS = 11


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
        return (
            self.heading
            if self.kind == RUN
            else f"{self.group.partition(' (')[0].partition(', ')[0]}: {self.heading}"
        )

    @property
    def is_signed(self) -> bool:
        return self.kind in (GAP, DIFFERENCE)


class Cell(BaseModel):
    """The mean over `seeds`, with their standard deviation or with a 95% interval."""

    mean: float
    seeds: int = 1
    deviation: float | None = None
    interval: tuple[float, float] | None = None

    def parts(self, column: Column) -> tuple[str, str]:
        """The figure, and its spread."""
        digits = column.digits
        number = (lambda x: signed(x, digits)) if column.is_signed else f"{{:z,.{digits}f}}".format
        if self.interval:
            return number(self.mean), f"[{number(self.interval[0])}, {number(self.interval[1])}]"
        return number(
            self.mean
        ), "" if self.deviation is None else f"± {self.deviation:,.{digits}f}"


class Line(BaseModel):
    """`cells` are by their columns' keys. `anchor` leads to its runs, on the page that lists them."""

    row: str
    name: str
    seeds: str
    cells: dict[str, Cell]
    runs: list[str] = Field(default_factory=list)
    anchor: str = ""

    def text(self, column: Column) -> str:
        cell = self.cells.get(column.key)
        return " ".join(cell.parts(column)).strip() if cell else "–"


class Block(BaseModel):
    """The part of a table that is about one scored dataset.

    Attributes:
        lead: What a reader must know before the numbers. `about` has the rest.
    """

    dataset: str
    title: str
    columns: list[Column]
    lines: list[Line]
    lead: list[str] = Field(default_factory=list)
    about: list[str] = Field(default_factory=list)
    counted: str = "Seeds"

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
    """`name` is its files', and `size` what the report calls its runs."""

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
