"""What MLflow should hold for a report: one MLflow run for each record, each table and the page."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pipeline.config.base import flat
from pipeline.evaluation.selection import held_out
from pipeline.files import digest, sha256
from pipeline.measurement.added_scores import with_added
from pipeline.reporting.contents import CONTENTS, Contents
from pipeline.reporting.tables.building import SYNTHETIC, marked
from pipeline.runs.record import Record

_BESIDE = ("README.md", "claims.csv", "robustness.csv", "cases.html")


@dataclass
class Item:
    """`metrics` holds names, values and steps; `span` the start and the end in milliseconds.

    `added` holds the hashes of what bears on the metrics beside `files`.
    """

    key: str
    name: str
    files: list[Path]
    tags: dict[str, str]
    params: dict[str, str] = field(default_factory=dict)
    metrics: list[tuple[str, float, int]] = field(default_factory=list)
    span: tuple[int, int] | None = None
    added: list[str] = field(default_factory=list)

    @property
    def content(self) -> str:
        return digest([(path.name, sha256(path)) for path in self.files] + self.added)


def _metrics(record: Record) -> Iterator[tuple[str, float, int]]:
    rules = {rule: rule for rule in record.selected} | {"held_out": held_out(record.selected)}
    for name, rule in rules.items():
        for dataset in record.data:
            prefix = name if dataset == record.dataset else f"{dataset}/{name}"
            for metric, value in record.metrics(rule, dataset).items():
                yield f"{prefix}/{metric}", value, record.selected[rule]
    for name, values in record.history.items():
        yield from ((f"curve/{name}", value, epoch) for epoch, value in enumerate(values, 1))
    yield from (
        (name, value, 0) for name, value in (record.facts | {"seconds": record.seconds}).items()
    )


def _data(synthetic: bool) -> dict[str, str]:
    return {"data": SYNTHETIC if synthetic else "real data"}


def report_items(folder: Path) -> Iterator[Item]:
    contents = Contents.read(folder / CONTENTS)
    synthetic = contents.synthetic
    rows = {run: row for study in contents.studies.values() for run, row in study.runs.items()}
    for run, row in rows.items():
        path = folder / "runs" / f"{run}.json"
        added = folder / "added" / path.name
        record = with_added(Record.read(path), added, contents.metrics)
        settings = flat(record.settings) | {"dataset": record.dataset, "seed": record.seed}
        studies = ", ".join(name for name, study in contents.studies.items() if run in study.runs)
        end = round(1000 * datetime.fromisoformat(record.finished).timestamp())
        about = {"row": row, "studies": studies, "state": record.state, "commit": record.commit}
        yield Item(
            run,
            marked(f"{row} on {record.dataset}, seed {record.seed}", record.synthetic),
            [path],
            _data(record.synthetic) | about | record.hardware | {"kind": "run"},
            {key: str(value) for key, value in settings.items()},
            list(_metrics(record)),
            (end - round(1000 * record.seconds), end),
            [sha256(added)] if added.exists() else [],
        )
    for name, study in reversed(contents.studies.items()):  # MLflow lists the newest first
        generated = synthetic and not study.real
        tags = _data(generated) | {"kind": "table", "studies": name, "title": study.title}
        files = [folder / x for x in study.files]
        yield Item(f"table/{name}", marked(f"Table: {name}", generated), files, tags)
    page = [
        folder / "index.html",
        folder / "results.csv",
        *(folder / x for x in _BESIDE if (folder / x).exists()),
    ]
    yield Item("report", marked("Report", synthetic), page, _data(synthetic) | {"kind": "report"})
