"""Whether a paper's numbers come back: each published cell beside ours, by the paper's own rule."""

from collections.abc import Iterator
from statistics import fmean

import pandas as pd
from pydantic import BaseModel

from pipeline.evaluation.selection import ORACLE, held_out
from pipeline.reporting.published import published
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.formats import as_csv
from pipeline.runs.record import Record

CLOSE = 2  # points
LEAST_RANKED = 5  # rows, below which a rank correlation says little


class Number(BaseModel):
    """`ours` is the mean over seeds at the best test epoch."""

    source: str
    study: str
    row: str
    name: str
    dataset: str
    data_title: str
    metric: str
    published: float
    ours: float
    held_out: float
    runs: list[str]

    @property
    def difference(self) -> float:
        return self.ours - self.published

    @property
    def close(self) -> bool:
        return abs(self.difference) <= CLOSE


class Ranking(BaseModel):
    """Spearman's correlation of a table's accuracies with ours, perhaps from `other_data`."""

    source: str
    data_title: str
    rows: int
    correlation: float
    other_data: bool


def _scored(results: StudyResults) -> Iterator[tuple[str, dict[str, list[Record]]]]:
    """Each real dataset, with the records of the rows that have some."""
    for dataset, rows in results.by_dataset().items():
        found = {
            row: [x.record for x in entries if x.record and not x.problem(dataset)]
            for row, entries in rows.items()
        }
        if not results.generated(dataset):
            yield dataset, {row: records for row, records in found.items() if records}


def _mean(records: list[Record], dataset: str, metric: str, oracle: bool = True) -> float:
    rules = (ORACLE if oracle else held_out(x.selected) for x in records)
    return round(
        fmean(x.metrics(rule, dataset)[metric] for x, rule in zip(records, rules, strict=True)), 4
    )


def published_numbers(results: StudyResults) -> Iterator[Number]:
    if (table := published().get(results.plan.name)) is None:
        return
    for dataset, rows in _scored(results):
        for row, records in rows.items():
            figures = table.figures(dataset, row)
            for metric in (x for x in figures if x in records[0].metrics(ORACLE, dataset)):
                yield Number(
                    source=table.source,
                    study=results.plan.name,
                    row=row,
                    name=results.name(row),
                    dataset=dataset,
                    data_title=results.title(dataset),
                    metric=metric,
                    published=figures[metric],
                    ours=_mean(records, dataset, metric),
                    held_out=_mean(records, dataset, metric, oracle=False),
                    runs=[record.id for record in records],
                )


def distinct(numbers: list[Number]) -> list[Number]:
    """A paper repeats some cells in several tables. The first stands for all."""
    found: dict[object, Number] = {}
    for x in numbers:
        found.setdefault((x.runs[0], x.dataset, x.metric, x.published), x)
    return list(found.values())


def rankings(results: StudyResults) -> Iterator[Ranking]:
    if (table := published().get(results.plan.name)) is None:
        return
    for dataset, rows in _scored(results):
        source = table.nearest(dataset)
        pairs = pd.DataFrame(
            (figures["accuracy"], _mean(records, dataset, "accuracy"))
            for row, records in rows.items()
            if (figures := table.figures(source, row))
        )
        if len(pairs) >= LEAST_RANKED and pairs.nunique().min() > 1:
            yield Ranking(
                source=table.source,
                data_title=results.title(dataset),
                rows=len(pairs),
                correlation=pairs.corr("spearman").iloc[0, 1],
                other_data=source != dataset,
            )


def numbers_csv(numbers: list[Number]) -> str:
    header = ("source", "study", "row", "dataset", "metric", "published", "ours", "difference")
    rows = (
        [
            *(x.source, x.study, x.row, x.dataset, x.metric, x.published, x.ours),
            *(round(x.difference, 4), x.held_out, len(x.runs), " ".join(x.runs)),
        ]
        for x in numbers
    )
    return as_csv((*header, "held_out", "seeds", "runs"), rows)
