"""A study's table, in a form that knows no file format."""

import statistics
from dataclasses import dataclass, field

from pipeline.config.registry import NETWORKS
from pipeline.config.settings import Settings
from pipeline.datasets.catalogue import DATASETS
from pipeline.evaluation.selection import ORACLE, held_out
from pipeline.reporting.published import published
from pipeline.reporting.results import Entry, StudyResults

PUBLISHED = "published"
SYNTHETIC = "synthetic data"
_ANSWER_METRICS = ("accuracy", "accuracy_open", "accuracy_closed", "yes_no_balanced")
_BOX_METRICS = ("accuracy", "f1_macro", "iou", "iou_published")
_HEADINGS = {
    "accuracy": "Accuracy",
    "accuracy_open": "Open",
    "accuracy_closed": "Closed",
    "yes_no_balanced": "Yes/no balanced",
    "f1_macro": "Macro F1",
    "iou": "IoU",
    "iou_published": "IoU, published formula",
}


@dataclass(frozen=True)
class Column:
    """`selection` is a rule, or `PUBLISHED`. Columns with one `group` share a heading."""

    group: str
    selection: str
    metric: str

    @property
    def heading(self) -> str:
        return _HEADINGS[self.metric]


@dataclass(frozen=True)
class Cell:
    """One value for each seed; a published figure is a single value."""

    values: list[float]
    absent: str = "–"
    digits: int = 1

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.values) if self.values else None

    @property
    def deviation(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    def __str__(self) -> str:
        spread = "" if self.deviation is None else f" ± {self.deviation:.{self.digits}f}"
        return self.absent if self.mean is None else f"{self.mean:.{self.digits}f}{spread}"


@dataclass(frozen=True)
class Line:
    row: str
    seeds: str
    cells: list[Cell]
    remarks: list[str]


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


def _columns(study: str, dataset: str, entries: list[Entry]) -> list[Column]:
    rule = held_out({name for entry in entries if entry.record for name in entry.record.selected})
    metrics = _BOX_METRICS if DATASETS[dataset].boxes else _ANSWER_METRICS
    epoch = "best validation epoch" if rule == "validation" else "last epoch"
    columns = [Column(f"Held out ({epoch})", rule, metric) for metric in metrics]
    if rule != "last":
        columns.append(Column("Last epoch", "last", "accuracy"))
    columns += [Column("Best test epoch (oracle)", ORACLE, metric) for metric in metrics]
    if (paper := published().get(study)) and dataset in paper.datasets:
        columns += [
            Column(f"Published ({paper.source})", PUBLISHED, name) for name in paper.metrics
        ]
    return columns


def _line(study: str, dataset: str, entries: list[Entry], columns: list[Column]) -> Line:
    row = entries[0].run.row
    problems = [problem for entry in entries if (problem := entry.problem(dataset))]
    records = [entry.record for entry in entries if entry.record and not entry.problem(dataset)]
    absent = "–" if records else problems[0].partition(":")[0]

    def cell(column: Column) -> Cell:
        if column.selection == PUBLISHED:
            figure = published()[study].figures(dataset, row).get(column.metric)
            return Cell([] if figure is None else [figure], digits=2)
        scores = [record.metrics(column.selection, dataset) for record in records]
        return Cell([found[column.metric] for found in scores if column.metric in found], absent)

    remarks = list(dict.fromkeys(problems))
    if any(entry.older_code for entry in entries):
        remarks.append("made by older code; `reuse: current` retrains it")
    seeds = f"{len(records)} of {len(entries)}" if problems else str(len(records))
    return Line(row, seeds, [cell(column) for column in columns], remarks)


def _about(dataset: str, entries: list[Entry]) -> str:
    """The split's sizes and hash, since other papers give other splits the same names."""
    found = {
        summary.hash: summary
        for entry in entries
        if entry.record and (summary := entry.record.data.get(dataset))
    }
    sentences = [
        ", ".join(f"{count:,} {split}" for split, count in summary.sizes.items())
        + f" rows (hash {name})."
        for name, summary in found.items()
    ]
    if len(found) == 1:
        kinds = {k: n for k, n in next(iter(found.values())).questions.items() if k != "all"}
        if kinds:
            sentences.append(
                "Test questions: " + ", ".join(f"{n:,} {k}" for k, n in kinds.items()) + "."
            )
    if (trained_on := entries[0].run.dataset) != dataset:
        sentences.append(f"Trained on {DATASETS[trained_on].title}.")
    facts = [entry.record.facts for entry in entries if entry.record]
    if weights := [
        x for found in facts for name, x in found.items() if name.startswith("dlr_weight")
    ]:
        sentences.append(f"DLR's weights range from {min(weights):.3f} to {max(weights):.3f}.")
    return " ".join(sentences)


def _conditions(settings: Settings) -> str:
    """The size and the pretrained weights that a row really had."""
    if settings.prior:
        return "no image and no training"
    grid = settings.features.grid
    parts = [f"width {settings.width}", f"{settings.train.epochs} epochs"]
    parts.append(f"{grid} × {grid} features from {settings.features.encoder}")
    if NETWORKS[settings.network].boxes:
        parts.append(f"trunk from {settings.trunk.weights or 'random weights'}")
    return ", ".join(parts)


def _notes(results: StudyResults) -> list[str]:
    notes = [
        "Test scores in percent: the mean over seeds and, with several, ± their standard deviation."
    ]
    rows: dict[str, list[str]] = {}
    for row, settings in {entry.run.row: entry.run.settings for entry in results.entries}.items():
        rows.setdefault(_conditions(settings), []).append(row)
    notes += [f"{', '.join(names)}: {conditions}." for conditions, names in rows.items()]
    if results.plan.left_out:
        titles = ", ".join(DATASETS[name].title for name in results.plan.left_out)
        notes.append(f"Not run, because this profile leaves it out: {titles}.")
    return notes


def build_table(results: StudyResults) -> Table:
    study, blocks = results.plan.name, []
    mark = f" ({SYNTHETIC})" if results.synthetic else ""
    for dataset, rows in results.by_dataset().items():
        entries = [entry for seeds in rows.values() for entry in seeds]
        columns = _columns(study, dataset, entries)
        lines = [_line(study, dataset, seeds, columns) for seeds in rows.values()]
        blocks.append(
            Block(dataset, DATASETS[dataset].title + mark, _about(dataset, entries), columns, lines)
        )
    return Table(study, results.plan.title, results.synthetic, blocks, _notes(results))
