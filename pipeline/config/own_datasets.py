"""A user's own dataset: its entry in params.yaml, and what `plan` found in its files."""

import codecs
from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from pipeline.config.base import Document, Strict
from pipeline.config.fields import Names, Prose, Window
from pipeline.config.registry import READERS
from pipeline.errors import unknown
from pipeline.user_code import is_code_name

COLUMNS = (
    *("image", "question", "answer", "split", "answer_type", "question_type", "image_class"),
    *("x1", "y1", "x2", "y2"),
    *("prediction", "pred_x1", "pred_y1", "pred_x2", "pred_y2", "width", "height"),
    *("id", "choices"),
)
Split = Literal["train", "validation", "test"]
Mark = Annotated[str, Field(min_length=1)]


def _known_columns(columns: dict[str, str]) -> dict[str, str]:
    for name in columns:
        if name not in COLUMNS:
            raise ValueError(unknown("column", name, COLUMNS))
    return columns


def _known_reader(name: str) -> str:
    if name not in READERS and not is_code_name(name):
        raise ValueError(f"{unknown('reader', name, READERS)} (your own is package.module:name)")
    return name


def _known_encoding(name: str) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"unknown encoding '{name}'; try utf-8 or cp1252") from None


class Splits(Strict):
    """What the split column says for each split, beside the usual words."""

    train: Names = Field(default_factory=list)
    validation: Names = Field(default_factory=list)
    test: Names = Field(default_factory=list)


class TableFile(Strict):
    """A table, and how to read it; docs/own-data.md explains each key."""

    table: Mark | Annotated[list[Mark] | dict[Split, Mark], Field(min_length=1)]
    columns: Annotated[dict[str, str], AfterValidator(_known_columns)] = Field(default_factory=dict)
    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    reader: Annotated[str, AfterValidator(_known_reader)] | None = None
    splits: Splits = Splits()
    split_by: str | None = None
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    seed: NonNegativeInt = 0
    where: dict[str, Names] = Field(default_factory=dict)
    labels: Mark | None = None
    alternatives: Mark | None = None

    @property
    def paths(self) -> list[str]:
        if isinstance(self.table, str):
            return [self.table]
        return list(self.table.values() if isinstance(self.table, dict) else self.table)

    @property
    def label(self) -> str:
        return ", ".join(self.paths)

    def with_paths(self, change: Callable[[str], str]) -> Self:
        table, paths = self.table, list(map(change, self.paths))
        if isinstance(table, dict):
            return self.model_copy(update={"table": dict(zip(table, paths, strict=True))})
        return self.model_copy(update={"table": paths if isinstance(table, list) else paths[0]})

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nothing to train on")
        return self


class OwnDataset(TableFile):
    """Without `images`, the table must hold them. `unpacked` is where such images are put."""

    images: str = ""
    title: Prose = ""
    window: Window | None = None
    test_for: Names = Field(default_factory=list)
    also_scored: Names = Field(default_factory=list)
    unpacked: str = "data/unpacked"


class PinnedDataset(Document):
    """Hashes of an own dataset's rows and images, which name its runs.

    It is kept with the records, so that a clone without the files finds the same runs.
    """

    entry: OwnDataset
    rows: str
    pictures: str
    images: int
    boxes: bool
    sizes: dict[str, int] = Field(default_factory=dict)

    @classmethod
    def unread(cls, entry: OwnDataset) -> Self:
        """Enough to check a study that `only` leaves out."""
        return cls(entry=entry, rows="", pictures="", images=0, boxes=False)
