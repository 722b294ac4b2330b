"""What `dvc metrics` and `dvc plots` read."""

import json
from collections.abc import Iterator

import pandas as pd

from pipeline.config.plan_files import StudyPlan
from pipeline.reporting.claims.ledger import Ledger
from pipeline.reporting.frame import select
from pipeline.reporting.studies import Study, marked
from pipeline.store.spreadsheets import as_csv

DVC_FILES = ("metrics.json", "plots/curves.csv", "plots/panels.json")
MOST_CHOSEN = 4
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


def _headline_cells(
    ledgers: list[Ledger], chosen: list[StudyPlan]
) -> Iterator[tuple[str, str, str]]:
    """The rows of each paper's first main claim that has run, and the last that `only` names."""
    for ledger in ledgers:
        for line in [line for line in ledger.ran if line.claim.main][:1]:
            yield line.study, line.claim.row, line.dataset
            yield line.study, line.claim.against, line.dataset
    cells = dict.fromkeys((plan.name, run.row, run.dataset) for plan in chosen for run in plan.runs)
    yield from list(cells)[-MOST_CHOSEN:]


def _metrics(
    studies: list[Study], ledgers: list[Ledger], chosen: list[StudyPlan]
) -> dict[str, float]:
    """Held-out accuracies, as means over seeds."""
    scores = {study.plan.name: study.scores for study in studies}
    metrics = {}
    for study, row, dataset in _headline_cells(ledgers, chosen):
        if study in scores:
            own = select(scores[study], row=row, dataset=dataset, metric="accuracy", held_out=True)
            if len(own):
                metrics[f"{row}@{dataset}"] = round(own["value"].mean(), 2)
    return metrics


def _curves(studies: list[Study]) -> pd.DataFrame:
    lines = []
    for study in studies:
        curves = select(study.curves, metric="test/accuracy")
        means = curves.groupby(["dataset", "row", "step"], sort=False)["value"].mean()
        for (dataset, row, epoch), value in means.items():
            panel = marked(f"{study.plan.name}: {study.title(dataset)}", study.generated(dataset))
            lines.append((panel, row, epoch, round(value, 2)))
    return pd.DataFrame(lines, columns=["panel", "row", "epoch", "test_accuracy"])


def dvc_files(
    studies: list[Study], ledgers: list[Ledger], chosen: list[StudyPlan]
) -> dict[str, str]:
    """Each file's text, by its path in the report. `chosen` is empty unless `only` is set."""
    texts = (
        json.dumps(_metrics(studies, ledgers, chosen), indent=1, ensure_ascii=False) + "\n",
        as_csv(_curves(studies)),
        json.dumps(_PANELS, indent=1) + "\n",
    )
    return dict(zip(DVC_FILES, texts, strict=True))
