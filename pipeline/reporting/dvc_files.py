"""What `dvc metrics` and `dvc plots` read."""

import json
from collections.abc import Iterator
from statistics import fmean
from typing import Any

from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.building import Table, marked
from pipeline.reporting.tables.formats import as_csv

_HEADLINE = ("accuracy", "iou", "yes_no_balanced")
_PANELS = {
    "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
    "data": {"values": "<DVC_METRIC_DATA>"},
    "title": "<DVC_METRIC_TITLE>",
    "facet": {"field": "panel", "type": "nominal", "title": None},
    "columns": 2,
    "resolve": {"scale": {"x": "independent", "y": "independent", "color": "independent"}},
    "spec": {
        "width": 280,
        "height": 220,
        "mark": {"type": "line", "tooltip": True},
        "encoding": {
            "x": {"field": "<DVC_METRIC_X>", "type": "quantitative"},
            "y": {"field": "<DVC_METRIC_Y>", "type": "quantitative", "scale": {"zero": False}},
            "color": {"field": "row", "type": "nominal", "scale": {"scheme": "category20"}},
            "strokeDash": {"field": "rev", "type": "nominal"},
        },
    },
}
"""DVC's own templates give one colour to a revision; this one gives one to each row."""


def _metrics(tables: list[Table]) -> dict[str, Any]:
    """The held-out means, by study, dataset and row."""
    found: dict[str, Any] = {}
    for table in tables:
        for block in table.blocks:
            for line in block.lines:
                scores = {
                    column.metric: round(cell.mean, 2)
                    for column, cell in zip(block.columns, line.cells, strict=True)
                    if column.selection == block.rule
                    and column.metric in _HEADLINE
                    and cell.mean is not None
                }
                if scores:
                    found.setdefault(table.study, {}).setdefault(block.dataset, {})[line.row] = (
                        scores
                    )
    return found


def _panel(study: StudyResults, dataset: str) -> str:
    return marked(f"{study.plan.name}: {study.title(dataset)}", study.generated(dataset))


def _curves(study: StudyResults) -> Iterator[tuple[object, ...]]:
    for dataset, rows in study.records(study.rows).items():
        for row, records in rows.items():
            epochs = zip(*(x.history.get("test/accuracy", []) for x in records), strict=True)
            for epoch, values in enumerate(epochs, 1):
                yield _panel(study, dataset), row, epoch, round(fmean(values), 2)


def dvc_files(studies: list[StudyResults], tables: list[Table]) -> dict[str, str]:
    """Each file's text, by its path in the report."""
    curves = (line for study in studies for line in _curves(study))
    return {
        "metrics.json": json.dumps(_metrics(tables), indent=1, ensure_ascii=False) + "\n",
        "plots/curves.csv": as_csv(("panel", "row", "epoch", "test_accuracy"), curves),
        "plots/panels.json": json.dumps(_PANELS, indent=1) + "\n",
    }
