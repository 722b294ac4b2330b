"""What MLflow should hold for a report: one MLflow run for each record, each table and the page."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pipeline.config.base import flat
from pipeline.evaluation.selection import ORACLE, held_out
from pipeline.measurement.added_scores import with_added
from pipeline.reporting.contents import CONTENTS, Contents, RunContents
from pipeline.reporting.published import published
from pipeline.reporting.tables.building import SYNTHETIC, marked
from pipeline.runs.record import Record
from pipeline.store.digests import digest, sha256

LAYOUT = 2  # of what is logged; raising it has every entry made anew
_BESIDE = ("README.md", "claims.csv", "numbers.csv", "robustness.csv", "cases.html")
_PLAIN_NAMES = {
    "held_out": "test_held_out",
    "validation": "test_at_best_validation_epoch",
    "last": "test_at_last_epoch",
    ORACLE: "test_at_best_test_epoch",
}
"""A rule's own name can be misread: `validation/accuracy` is a score on the test set."""
Metric = tuple[str, float, int]


@dataclass
class Item:
    """`metrics` holds names, values and steps; `span` the start and the end in milliseconds.

    `added` holds the hashes of what bears on the metrics beside `files`, and `datasets` each
    scored dataset's hash.
    """

    key: str
    name: str
    files: list[Path]
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    metrics: list[Metric] = field(default_factory=list)
    span: tuple[int, int] | None = None
    added: list[str] = field(default_factory=list)
    datasets: dict[str, str] = field(default_factory=dict)
    description: str = ""

    @property
    def content(self) -> str:
        return digest([LAYOUT, [(path.name, sha256(path)) for path in self.files], self.added])


def _metrics(record: Record) -> Iterator[Metric]:
    rules = {rule: rule for rule in record.selected} | {"held_out": held_out(record.selected)}
    for name, rule in rules.items():
        for dataset in record.data:
            where = "" if dataset == record.dataset else f"{dataset}/"
            for metric, value in record.metrics(rule, dataset).items():
                for prefix in (name, _PLAIN_NAMES[name]):
                    yield f"{where}{prefix}/{metric}", value, record.selected[rule]
    if (epoch := record.selected.get("validation")) and (
        curve := record.history.get("validation/accuracy")
    ):
        yield "validation_at_best_validation_epoch/accuracy", curve[epoch - 1], epoch
    for name, values in record.history.items():
        yield from ((f"curve/{name}", value, epoch) for epoch, value in enumerate(values, 1))
    yield from (
        (name, value, 0) for name, value in (record.facts | {"seconds": record.seconds}).items()
    )


def _published(record: Record, rows: list[str]) -> dict[str, float]:
    """The figures of the papers' cells that the run fills."""
    found: dict[str, float] = {}
    for study, _, row in (x.partition(":") for x in rows if not record.synthetic):
        for dataset in record.data if study in published() else ():
            where = "" if dataset == record.dataset else f"{dataset}/"
            figures = published()[study].figures(dataset, row)
            found |= {f"{where}published/{metric}": value for metric, value in figures.items()}
    return found


def _data(synthetic: bool) -> dict[str, str]:
    return {"data": SYNTHETIC if synthetic else "real data"}


def _run_item(folder: Path, contents: Contents, run: str, row: str) -> Item:
    path = folder / "runs" / f"{run}.json"
    added = folder / "added" / path.name
    record = with_added(Record.read(path), added, contents.metrics)
    recipe = contents.runs.get(run, RunContents(method=row))
    settings = flat(record.settings) | {"dataset": record.dataset, "seed": record.seed}
    studies = ", ".join(name for name, study in contents.studies.items() if run in study.runs)
    end = round(1000 * datetime.fromisoformat(record.finished).timestamp())
    about = {"row": row, "studies": studies, "state": record.state, "commit": record.commit}
    about |= {"method": recipe.method, "rows": ", ".join(recipe.rows), "kind": "run"}
    if content := record.settings.get("made_elsewhere"):
        about["made_elsewhere"] = content
    name = recipe.method + f" ({recipe.changes})" * bool(recipe.changes)
    stated = _published(record, recipe.rows)
    return Item(
        run,
        marked(f"{name} on {record.dataset}, seed {record.seed}", record.synthetic),
        [path],
        _data(record.synthetic) | about | record.hardware,
        {key: str(value) for key, value in settings.items()},
        [*_metrics(record), *((name, value, 0) for name, value in stated.items())],
        (end - round(1000 * record.seconds), end),
        [digest(stated), *([sha256(added)] if added.exists() else [])],
        {name: summary.hash for name, summary in record.data.items()},
    )


def _table_metrics(path: Path) -> list[Metric]:
    """The mean accuracy and IoU of each row, in names of the characters that MLflow allows."""
    found = {}
    with path.open(encoding="utf-8", newline="") as file:
        for cell in csv.DictReader(file):
            rule, metric = _PLAIN_NAMES.get(cell["selection"]), cell["metric"]
            start = "/".join(re.sub(r"[^\w. -]|^\.", "_", cell[x][:80]) for x in ("dataset", "row"))
            for name, value in ((rule, cell["mean"]), ("published", cell["published"])):
                if rule and value and metric in ("accuracy", "iou", "iou_published"):
                    found[f"{start}/{name}/{metric}"] = float(value)
    return [(name, value, 0) for name, value in found.items()]


def report_items(folder: Path) -> Iterator[Item]:
    contents = Contents.read(folder / CONTENTS)
    synthetic = contents.synthetic
    rows = {run: row for study in contents.studies.values() for run, row in study.runs.items()}
    yield from (_run_item(folder, contents, run, row) for run, row in rows.items())
    for name, study in reversed(contents.studies.items()):  # MLflow lists the newest first
        generated = synthetic and not study.real
        yield Item(
            f"table/{name}",
            marked(f"Table: {name}", generated),
            [folder / x for x in study.files],
            _data(generated) | {"kind": "table", "studies": name, "title": study.title},
            metrics=_table_metrics(folder / "tables" / f"{name}.csv"),
            description=study.description,
        )
    page = [folder / x for x in ("index.html", "results.csv", *contents.plots)]
    page += [folder / x for x in _BESIDE if (folder / x).exists()]
    tags = _data(synthetic) | {"kind": "report"}
    yield Item("report", marked("Report", synthetic), page, tags, description=contents.description)
