"""The papers' figures, read from published.yaml, and their conditions, from papers.yaml."""

from functools import cache
from pathlib import Path

from pydantic import Field, JsonValue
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

    def nearest(self, dataset: str) -> str:
        """`dataset` if the paper has it, and otherwise the first that it has."""
        return dataset if dataset in self.datasets else next(iter(self.datasets))

    def figures(self, dataset: str, row: str) -> dict[str, float]:
        values = self.datasets.get(dataset, {}).get(row)
        return dict(zip(self.metrics, values, strict=True)) if values else {}


@cache
def published() -> dict[str, PublishedTable]:
    """By the name of the study that reproduces each table."""
    tables = YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))
    return {study: PublishedTable.model_validate(table) for study, table in tables.items()}


class Condition(Strict):
    """papers.yaml explains the keys."""

    what: str
    setting: str = ""
    value: JsonValue = None
    paper: str = ""
    here: str = ""
    when: str = ""
    datasets: tuple[str, ...] = ()
    minor: bool = False


class Paper(Strict):
    """What a paper ran. None means that it does not say."""

    features: str
    width: int
    epochs: int
    seeds: int | None = None
    device: str | None = None
    title: str = ""
    authors: str = ""
    figures: tuple[str, ...] = ()
    related: tuple[str, ...] = ()
    shown: dict[str, dict[str, str]] = Field(default_factory=dict)
    stand_ins: dict[str, str] = Field(default_factory=dict)
    examples: str = ""
    about: str = ""
    conditions: tuple[Condition, ...] = ()


@cache
def papers() -> dict[str, Paper]:
    found = YAML(typ="safe").load(Path(__file__).with_name("papers.yaml"))
    return {name: Paper.model_validate(paper) for name, paper in found.items()}


def paper_of(study: str) -> str:
    """The paper that a study reproduces, or nothing. Some of its figures have no numbers."""
    if table := published().get(study):
        return table.paper
    return next((name for name, paper in papers().items() if study in paper.figures), "")
