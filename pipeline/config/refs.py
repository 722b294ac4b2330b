"""The tables, features and pre-trained weights that a run is made from.

Each is one file, beside a JSON file of the same name that says what it was made from.
"""

from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, Field

from pipeline.config.common import CpSplit, Features
from pipeline.config.settings import Settings
from pipeline.config.user_datasets import PinnedDataset
from pipeline.store.digests import MadeFrom
from pipeline.store.documents import Made
from pipeline.store.files import make_way
from pipeline.store.project import Project


class Ref(BaseModel):
    """`key` is its files' name, and `stage` the one that makes it."""

    suffix: ClassVar[str] = ".npy"
    key: str
    private: bool = False
    made_from: MadeFrom = Field(default_factory=dict)

    @property
    def stage(self) -> str:
        return "features"

    @property
    def inputs(self) -> MadeFrom:
        return self.made_from

    def folder(self, project: Project) -> Path:
        return project.with_visibility(self.private).features

    def path(self, project: Project) -> Path:
        return self.folder(project) / f"{self.key}{self.suffix}"

    def note_path(self, project: Project) -> Path:
        return self.folder(project) / f"{self.key}.json"

    def is_made(self, project: Project) -> bool:
        note = Made.fresh(self.note_path(project), self.inputs)
        return note is not None and self.path(project).exists()

    def clear(self, project: Project) -> None:
        """The note goes first, so that it never vouches for another file."""
        make_way(self.note_path(project))
        make_way(self.path(project))


class TableRef(Ref):
    """A prepared table of samples.

    Attributes:
        labels: A digest of all of an own dataset's columns. `made_from` has only those that
            training reads.
        for_search: It has validation rows in place of the test rows.
    """

    suffix: ClassVar[str] = ".parquet"
    dataset: str
    cp_split: CpSplit = CpSplit()
    user_dataset: PinnedDataset | None = None
    fold: int | None = None
    changed_priors: bool = False
    for_search: bool = False
    labels: MadeFrom = Field(default_factory=dict)

    @property
    def stage(self) -> str:
        return "cp_splits" if self.changed_priors else "prepare"

    @property
    def inputs(self) -> MadeFrom:
        return self.made_from | self.labels

    def folder(self, project: Project) -> Path:
        side = project.with_visibility(self.private)
        return side.cp_splits if self.changed_priors else side.prepared


class GridRef(Ref):
    """The encoded images of one source."""

    source: str
    features: Features


class TextRef(Ref):
    """A table's questions and answers, as a frozen encoder's states."""

    table: TableRef
    encoder: str
    length: int


class VectorsRef(Ref):
    """The word vectors that a table needs from `file`, whose digest is `content`."""

    table: TableRef
    file: str
    content: str


class PretrainRef(Ref):
    """The weights that a network's pre-training makes from one table's training rows."""

    suffix: ClassVar[str] = ".safetensors"
    table: TableRef
    grid: GridRef
    settings: Settings

    @property
    def stage(self) -> str:
        return "pretrain"

    def folder(self, project: Project) -> Path:
        return project.with_visibility(self.private).pretrained


class DataRef(BaseModel):
    """All that a run needs of one dataset."""

    table: TableRef
    grid: GridRef | None = None
    text: TextRef | None = None
    vectors: VectorsRef | None = None
    pretraining: PretrainRef | None = None

    @property
    def refs(self) -> list[Ref]:
        """In the order in which they are made."""
        refs = (self.table, self.grid, self.text, self.vectors, self.pretraining)
        return [ref for ref in refs if ref]
