"""A user's own dataset: its entry in params.yaml, and what `plan` found in its files."""

import codecs
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from pipeline.config.base import Document, Strict
from pipeline.config.fields import Names, Prose
from pipeline.config.registry import READERS
from pipeline.errors import unknown
from pipeline.user_code import is_code_name

COLUMNS = (
    *("image", "question", "answer", "split", "answer_type", "question_type", "image_class"),
    *("x1", "y1", "x2", "y2"),
    *("prediction", "pred_x1", "pred_y1", "pred_x2", "pred_y2", "width", "height"),
)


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
    """A table, and how to read it. `columns` maps our names to its headers."""

    table: str
    columns: Annotated[dict[str, str], AfterValidator(_known_columns)] = Field(default_factory=dict)
    sheet: str | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    reader: Annotated[str, AfterValidator(_known_reader)] | None = None
    splits: Splits = Splits()
    split_by: str | None = None
    validation_share: Annotated[float, Field(ge=0, lt=1)] = 0.1
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.validation_share + self.test_share >= 1:
            raise ValueError("validation_share and test_share leave nothing to train on")
        return self


class OwnDataset(TableFile):
    images: str
    title: Prose = ""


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
