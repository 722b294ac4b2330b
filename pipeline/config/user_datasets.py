"""A user's dataset: its entry in params.yaml, and the summary that `plan` makes of its files."""

import codecs
import shlex
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, model_validator

from pipeline.config.base import Strict
from pipeline.config.fields import Names, Prose, Window
from pipeline.errors import unknown
from pipeline.store.digests import UNKNOWN
from pipeline.store.documents import Document
from pipeline.user_code import is_code_name

READERS = {
    "vqa-med": "pipeline.datasets.user.formats:read_vqa_med",
    "vqa": "pipeline.datasets.user.formats:read_vqa",
}
"""Readers of other file formats. Each yields a dictionary for each row."""
COLUMNS = (
    *("image", "question", "answer", "split", "answer_type", "question_type", "image_class"),
    *("x1", "y1", "x2", "y2", "box"),
    *("prediction", "pred_x1", "pred_y1", "pred_x2", "pred_y2", "width", "height"),
    *("id", "choices", "patient", "study", "probability"),
)
IN_MEMORY_PREDICTIONS = "the predictions"
PER_FILE_KEYS = ("columns", "where", "sheet", "encoding", "reader")
"""The keys that `score --against` takes twice: with `prediction_`, they are for the predictions."""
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
    """The user's words for each split, in addition to the usual ones."""

    train: Names = Field(default_factory=list)
    validation: Names = Field(default_factory=list)
    test: Names = Field(default_factory=list)


class TableFile(Strict):
    """A table, and how to read it; docs/own-data.md explains each key."""

    is_predictions: ClassVar[bool] = False
    table: Mark | Annotated[list[Mark] | dict[Split, Mark], Field(min_length=1)]
    columns: Annotated[dict[str, str], AfterValidator(_known_columns)] = Field(default_factory=dict)
    sheet: str | None = None
    config: str | None = None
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
    box_scale: Annotated[Literal["pixels", "1", "1000"], BeforeValidator(str)] | None = None
    box_format: Literal["xyxy", "xywh"] | None = None
    first_choice: Annotated[Literal["0", "1"], BeforeValidator(str)] | None = None

    @property
    def in_memory(self) -> list[Any] | None:
        """The table's rows if a Python caller passed them, and None for a file."""
        return None

    def hint(self, key: str, example: str) -> str:
        """Return the words that tell a user how to set `key`, for an error message."""
        flag = {"columns": "column", "splits": "split"}.get(key, key.replace("_", "-"))
        setting = f"{flag} {shlex.quote(example)}"
        if self.is_predictions and key in PER_FILE_KEYS:
            return f"with `--prediction-{setting}` (in Python, `prediction_{key}`)"
        return f"with `--{setting}` (in params.yaml or Python, `{key}`)"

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

    @model_validator(mode="after")
    def _states_box_format(self) -> Self:
        if "box" in self.columns and not self.box_format:
            raise ValueError("a column of whole boxes needs a box_format: xyxy or xywh")
        return self


class PredictionFile(TableFile):
    """A file of predictions whose questions are in another table. Its hints name other flags."""

    is_predictions: ClassVar[bool] = True


class InMemoryTable(TableFile):
    """Rows that a Python caller passed. `table` is their name in messages."""

    rows: list[Any]

    @property
    def in_memory(self) -> list[Any]:
        return self.rows

    def hint(self, key: str, example: str) -> str:
        name, sign, value = example.partition("=")
        prefix = (
            "prediction_" if key in PER_FILE_KEYS and self.table == IN_MEMORY_PREDICTIONS else ""
        )
        return f"with `{prefix}{key}={ ({name: value} if sign else example)!r}`"


class UserDataset(TableFile):
    """A table with images. Without `images`, they are embedded, and are written to `unpacked`."""

    images: str = ""
    title: Prose = ""
    window: Window | None = None
    test_for: Names = Field(default_factory=list)
    also_scored: Names = Field(default_factory=list)
    unpacked: str = "data/unpacked"
    share: bool = False


class PinnedDataset(Document):
    """A summary of a user's dataset, by which a clone without its files plans the same runs.

    Attributes:
        rows: A digest of the columns that training reads. With `pictures`, it names the runs.
        labels: A digest of all columns.
        deep: Some image has more than 8 bits, or is DICOM.
        levels: The values of such images that become black and white, where no window says.
        files: Digests of the `table` and the `images` as files, for when only one is here.
        tokens: The longest question's length, by a digest of the tokeniser's settings.
    """

    entry: UserDataset
    rows: str
    pictures: str
    images: int
    boxes: bool
    sizes: dict[str, int] = Field(default_factory=dict)
    labels: str = UNKNOWN
    columns: list[str] = Field(default_factory=list)
    deep: bool = False
    levels: tuple[float, float] | None = None
    files: dict[str, str] = Field(default_factory=dict)
    tokens: dict[str, int] = Field(default_factory=dict)

    @classmethod
    def unread(cls, entry: UserDataset) -> Self:
        """Return a placeholder for a dataset that cannot be read. Its runs have no records."""
        return cls(entry=entry, rows="", pictures="", images=0, boxes=False)
