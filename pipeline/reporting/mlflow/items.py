"""What one MLflow run should hold. It stands for a record, a study's table, or the report."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from pipeline.store.digests import digest


class Point(NamedTuple):
    metric: str
    step: int
    value: float


@dataclass
class Item:
    """
    Attributes:
        key: Finds it again: a record's id, `table/<study>` or `report`.
        description: In Markdown.
        files: The content of each artifact, by name.
        datasets: The hash of each dataset that it is scored on.
        span: Its start and its end, in milliseconds since 1970.
    """

    key: str
    name: str
    description: str
    tags: dict[str, str]
    files: dict[str, bytes] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    points: list[Point] = field(default_factory=list)
    datasets: dict[str, str] = field(default_factory=dict)
    span: tuple[int, int] | None = None
    status: Literal["RUNNING", "FINISHED", "FAILED", "KILLED"] = "FINISHED"

    @cached_property
    def content(self) -> str:
        """A digest of all of it."""
        files = {name: file_digest(data) for name, data in self.files.items()}
        words = [self.name, self.description, self.tags, self.status]
        return digest([words, files, self.params, self.points, self.datasets, self.span])


def file_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]
