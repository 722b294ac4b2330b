"""A study's table, in a form that knows no file format."""

import math
import statistics
from dataclasses import dataclass, field

from pipeline.config.plan_files import with_members
from pipeline.console import duration
from pipeline.evaluation.selection import ORACLE
from pipeline.reporting.published import published
from pipeline.reporting.results import UNITS, Entry, StudyResults
from pipeline.reporting.tables.columns import (
    CHANGE,
    COST,
    DIFFERENCE,
    PUBLISHED,
    RUN,
    Column,
    View,
    held_out_rule,
    table_columns,
    views,
)
from pipeline.reporting.tables.notes import about, changes, notes
from pipeline.runs.record import Record

SYNTHETIC = "synthetic data"
_DIGITS = {"count": 0, "cosine": 3, "ms": 1, "times": 1}


def marked(name: str, synthetic: bool) -> str:
    return f"{name} ({SYNTHETIC})" if synthetic else name


@dataclass(frozen=True)
class Cell:
    """One value for each seed; a published figure is a single value."""

    values: list[float]
    absent: str = "–"
    digits: int = 1
    sign: str = ""

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.values) if self.values else None

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    def __str__(self) -> str:
        spread = "" if self.deviation is None else f" ± {self.deviation:,.{self.digits}f}"
        return (
            self.absent
            if self.mean is None
            else f"{self.mean:{self.sign}z,.{self.digits}f}{spread}"
        )


@dataclass(frozen=True)
class Line:
    row: str
    seeds: str
    cells: list[Cell]
    remarks: list[str]
    runs: list[str] = field(default_factory=list)
    name: str = ""


@dataclass(frozen=True)
class Block:
    """The part of a table that is about one scored dataset. `rule` is its held-out one."""

    dataset: str
    title: str
    about: str
    columns: list[Column]
    lines: list[Line]
    rule: str = ""

    def views(self, most: int = 11) -> list[View]:
        return views(self.columns, most)

    @property
    def groups(self) -> dict[str, int]:
        """Each shared heading, with the number of columns under it."""
        names = [column.group for column in self.columns]
        return {name: names.count(name) for name in names}

    @property
    def remarks(self) -> list[str]:
        rows: dict[str, list[str]] = {}
        for line in self.lines:
            for remark in line.remarks:
                rows.setdefault(remark, []).append(line.name)
        return [f"{', '.join(names)}: {remark}" for remark, names in rows.items()]


@dataclass(frozen=True)
class Table:
    """`folder` holds the files that the lines' runs name."""

    study: str
    title: str
    synthetic: bool
    blocks: list[Block]
    notes: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    reduced: bool = False
    folder: str = "runs"


def _scored(entries: list[Entry], dataset: str) -> list[Record]:
    return [entry.record for entry in entries if entry.record and not entry.problem(dataset)]


def _scores(records: list[Record], rule: str, dataset: str, metric: str) -> Cell:
    scores = [record.metrics(rule, dataset) for record in records]
    return Cell([found[metric] for found in scores if metric in found])


def _minus(first: Cell, second: Cell) -> Cell:
    one, other = first.mean, second.mean
    return Cell([] if one is None or other is None else [one - other], sign="+")


def _cell(
    results: StudyResults, dataset: str, rows: dict[str, list[Entry]], row: str, column: Column
) -> Cell:
    entries, name, kind = rows.get(row, []), column.metric, column.selection
    records = _scored(entries, dataset)
    if kind in (PUBLISHED, DIFFERENCE):
        paper = published()[results.plan.name]
        figure = paper.figures(paper.nearest(dataset), row).get(name)
        stated = Cell([] if figure is None else [figure], digits=0 if name == "step_ms" else 2)
        return (
            stated if kind == PUBLISHED else _minus(_scores(records, ORACLE, dataset, name), stated)
        )
    if kind == CHANGE:
        base = results.base(rows) or row
        others = [] if row == base else _scored(rows[base], dataset)
        rule = held_out_rule(entries)
        return _minus(*(_scores(x, rule, dataset, name) for x in (records, others)))
    if kind == RUN:
        values = [found[name] for found in map(results.extras, records) if name in found]
        return Cell(values[:1] if UNITS[name] == "count" else values, digits=_DIGITS[UNITS[name]])
    if kind == COST:
        lacking = [x.minutes for x in with_members(x.run for x in entries if x.record is None)]
        return Cell([math.ceil(sum(lacking))] * bool(lacking), digits=0)
    return _scores(records, kind, dataset, name)


def _ensemble_cost(entry: Entry) -> str:
    count, record = len(entry.run.members), entry.record
    took = f", which took {duration(record.seconds / 60)} to train" if record else ""
    return f"an ensemble of {count} networks{took}; every answer runs them all; held out only"


def _line(
    results: StudyResults,
    dataset: str,
    rows: dict[str, list[Entry]],
    row: str,
    columns: list[Column],
) -> Line:
    entries = rows.get(row, [])
    problems = [problem for entry in entries if (problem := entry.problem(dataset))]
    runs = [record.id for record in _scored(entries, dataset)]
    seeds = f"{len(runs)} of {len(entries)}" if problems else str(len(runs))
    if not entries:
        problems = [results.plan.absent.get(row, "not run: this profile leaves the dataset out")]
    cells = [_cell(results, dataset, rows, row, column) for column in columns]
    if not runs:
        derived = (PUBLISHED, DIFFERENCE, CHANGE, RUN, COST)
        absent = Cell([], problems[0].partition(":")[0])
        cells = [
            x if y.selection in derived else absent for x, y in zip(cells, columns, strict=True)
        ]
    remarks = [f"some seeds {x}" if runs else x for x in dict.fromkeys(problems)]
    if entries and row in results.plan.unread:
        remarks.append(results.plan.unread[row])
    if entries and entries[0].run.members:
        remarks.append(_ensemble_cost(entries[0]))
    if any(entry.older_code for entry in entries):
        remarks.append("made by older code; `reuse: current` retrains it")
    return Line(row, seeds, cells, remarks, runs, results.name(row))


def build_table(results: StudyResults) -> Table:
    """A study with no dataset in this profile still shows the published figures."""
    plan, blocks = results.plan, []
    stated = plan.left_out if plan.name in published() else []
    for dataset, rows in (results.by_dataset() or {name: {} for name in stated}).items():
        entries = [entry for seeds in rows.values() for entry in seeds]
        columns = table_columns(results, dataset, rows)
        shown = (x for x in results.rows if x in rows or x in plan.absent or not rows)
        lines = [_line(results, dataset, rows, row, columns) for row in shown]
        title = marked(results.title(dataset), results.generated(dataset))
        text = about(results, dataset, entries)
        blocks.append(Block(dataset, title, text, columns, lines, held_out_rule(entries)))
    return Table(
        plan.name,
        plan.title,
        results.synthetic,
        blocks,
        notes(results),
        changes(results),
        results.reduced,
    )
