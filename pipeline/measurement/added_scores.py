"""A run's stored scores on the metrics that a user adds."""

from collections.abc import Collection
from pathlib import Path

from pipeline.config.base import Document
from pipeline.config.registry import METRICS
from pipeline.runs.record import Record


class AddedScores(Document):
    """The further metrics, by epoch and dataset. `made_of` starts with `finished`."""

    made_of: list[str]
    scores: dict[int, dict[str, dict[str, float]]]


def with_added(record: Record, path: Path, metrics: Collection[str] = METRICS) -> Record:
    """The record, with the further metrics at `path` among its own if they describe it."""
    added = AddedScores.find(path) if metrics else None
    if added and added.made_of[0] == record.finished:
        for epoch, datasets in added.scores.items():
            for dataset, scores in datasets.items():
                record.results[epoch][dataset].metrics |= {
                    name: x for name, x in scores.items() if name in metrics
                }
    return record
