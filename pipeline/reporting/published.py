"""The papers' figures, read from published.yaml, and their conditions, from papers.yaml."""

from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

from pipeline.config.base import Strict


class PublishedTable(Strict):
    """`datasets` holds, by dataset and row, one figure for each of `metrics`."""

    source: str
    metrics: list[str]
    datasets: dict[str, dict[str, list[float]]]

    @property
    def paper(self) -> str:
        return self.source.split()[0]

    def figures(self, dataset: str, row: str) -> dict[str, float]:
        values = self.datasets.get(dataset, {}).get(row)
        return dict(zip(self.metrics, values, strict=True)) if values else {}


@cache
def published() -> dict[str, PublishedTable]:
    """By the name of the study that reproduces each table."""
    tables = YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))
    return {study: PublishedTable.model_validate(table) for study, table in tables.items()}


class Paper(Strict):
    """What a paper ran. None means that it does not say."""

    features: str
    width: int
    epochs: int
    seeds: int | None = None
    device: str | None = None


@cache
def papers() -> dict[str, Paper]:
    found = YAML(typ="safe").load(Path(__file__).with_name("papers.yaml"))
    return {name: Paper.model_validate(paper) for name, paper in found.items()}
