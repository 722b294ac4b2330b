"""A study's table, in a form that knows no file format."""

import statistics
from dataclasses import dataclass, field, replace

from pipeline.evaluation.selection import ORACLE, held_out
from pipeline.reporting.published import published
from pipeline.reporting.results import EXTRAS, UNITS, Entry, StudyResults
from pipeline.reporting.tables.notes import about, changes, notes

PUBLISHED = "published"
RUN = "run"
CHANGE = "change"
SYNTHETIC = "synthetic data"
_ANSWER_METRICS = ("accuracy", "accuracy_open", "accuracy_closed", "yes_no_balanced")
_SUBSET_METRICS = ("accuracy", "accuracy_counterexample", "accuracy_easy", "yes_no_balanced")
_BOX_METRICS = ("accuracy", "f1_macro", "iou", "iou_published")
_HEADINGS = {
    "accuracy": "Accuracy",
    "accuracy_open": "Open",
    "accuracy_closed": "Closed",
    "yes_no_balanced": "Yes/no balanced",
    "f1_macro": "Macro F1",
    "iou": "IoU",
    "iou_published": "IoU, published formula",
    "accuracy_counterexample": "Counterexamples",
    "accuracy_easy": "Easy",
    "parameters": "Parameters",
    "transport_cost": "Transport cost",
    "cell_similarity": "Cosine of cells",
    "word_similarity": "Cosine of words",
    "step_ms": "Step (ms)",
    "solver_ms": "Solver alone (ms)",
}
_DIGITS = {"count": 0, "cosine": 3, "ms": 1}


def marked(name: str, synthetic: bool) -> str:
    return f"{name} ({SYNTHETIC})" if synthetic else name


@dataclass(frozen=True)
class Column:
    """`selection` is a rule, `PUBLISHED`, `RUN` or `CHANGE`. Columns of one `group` share it."""

    group: str
    selection: str
    metric: str
    label: str = ""

    @property
    def heading(self) -> str:
        return self.label or _HEADINGS.get(self.metric, self.metric)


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


@dataclass(frozen=True)
class Block:
    """The part of a table that is about one scored dataset."""

    dataset: str
    title: str
    about: str
    columns: list[Column]
    lines: list[Line]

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
                rows.setdefault(remark, []).append(line.row)
        return [f"{', '.join(names)}: {remark}" for remark, names in rows.items()]


@dataclass(frozen=True)
class Table:
    study: str
    title: str
    synthetic: bool
    blocks: list[Block]
    notes: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)


def _metrics(results: StudyResults, dataset: str) -> tuple[str, ...]:
    if results.datasets[dataset].boxes:
        return (*_BOX_METRICS, *results.plan.metrics)
    return (*(_SUBSET_METRICS if dataset == "vqa-ce" else _ANSWER_METRICS), *results.plan.metrics)


def _columns(results: StudyResults, dataset: str, entries: list[Entry]) -> list[Column]:
    rule = held_out({name for entry in entries if entry.record for name in entry.record.selected})
    epoch = "best validation epoch" if rule == "validation" else "last epoch"
    group = f"Held out ({epoch})" if entries else "Held out"
    columns = [Column(group, rule, metric) for metric in _metrics(results, dataset)]
    if len({entry.run.row for entry in entries}) > 1:
        changed = [x for x in ("accuracy", "iou") if x in _metrics(results, dataset)]
        columns += [Column("Held out, minus the first row", CHANGE, x) for x in changed]
    if rule != "last":
        columns.append(Column("Last epoch", "last", "accuracy"))
    if entries:
        columns += [
            Column("Best test epoch (oracle)", ORACLE, x) for x in _metrics(results, dataset)
        ]
    if entries and entries[0].run.dataset == dataset:
        names = (name for extra in results.plan.columns for name in EXTRAS[extra])
        columns += [Column("Model", RUN, name) for name in dict.fromkeys(names)]
    if (paper := published().get(results.plan.name)) and dataset in paper.datasets:
        columns += [
            Column(f"Published ({paper.source})", PUBLISHED, name) for name in paper.metrics
        ]
    return columns


def _line(
    results: StudyResults,
    dataset: str,
    row: str,
    entries: list[Entry],
    columns: list[Column],
    first: Line | None,
) -> Line:
    problems = [problem for entry in entries if (problem := entry.problem(dataset))]
    records = [entry.record for entry in entries if entry.record and not entry.problem(dataset)]
    seeds = f"{len(records)} of {len(entries)}" if problems else str(len(records))
    if not entries:
        problems = [results.plan.absent.get(row, "not run: this profile leaves the dataset out")]
    absent = "–" if records else problems[0].partition(":")[0]

    def cell(column: Column) -> Cell:
        name = column.metric
        if column.selection == PUBLISHED:
            figure = published()[results.plan.name].figures(dataset, row).get(name)
            return Cell([] if figure is None else [figure], digits=0 if name == "step_ms" else 2)
        if column.selection == CHANGE:
            held = replace(columns[0], metric=name)
            own, base = cell(held).mean, first.cells[columns.index(held)].mean if first else None
            return Cell([] if own is None or base is None else [own - base], sign="+")
        if column.selection == RUN:
            unit = UNITS[name]
            values = [found[name] for found in map(results.extras, records) if name in found]
            return Cell(values[:1] if unit == "count" else values, digits=_DIGITS[unit])
        scores = [record.metrics(column.selection, dataset) for record in records]
        return Cell([found[name] for found in scores if name in found], absent)

    remarks = list(dict.fromkeys(problems))
    if entries and row in results.plan.unread:
        remarks.append(results.plan.unread[row])
    if any(entry.older_code for entry in entries):
        remarks.append("made by older code; `reuse: current` retrains it")
    return Line(row, seeds, [cell(column) for column in columns], remarks, [x.id for x in records])


def build_table(results: StudyResults) -> Table:
    """A study with no dataset in this profile still shows the published figures."""
    plan, blocks = results.plan, []
    for dataset, rows in (results.by_dataset() or {name: {} for name in plan.left_out}).items():
        entries = [entry for seeds in rows.values() for entry in seeds]
        columns = _columns(results, dataset, entries)
        lines: list[Line] = []
        for row in (x for x in results.rows if x in rows or x in plan.absent or not rows):
            lines.append(
                _line(results, dataset, row, rows.get(row, []), columns, next(iter(lines), None))
            )
        title = marked(results.title(dataset), results.generated(dataset))
        blocks.append(Block(dataset, title, about(results, dataset, entries), columns, lines))
    return Table(plan.name, plan.title, results.synthetic, blocks, notes(results), changes(results))
