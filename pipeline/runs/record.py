"""The record of a finished run: all that reports and MLflow know about it."""

from typing import Any

from pydantic import BaseModel, Field

from pipeline.config.base import Document
from pipeline.training.outcome import Outcome

NOT_DETERMINISTIC = "not deterministic"  # a GPU's `kernels`, in `hardware`


class DataSummary(BaseModel):
    """A table's hash, its rows in each split, and its test questions of each kind."""

    hash: str
    sizes: dict[str, int]
    questions: dict[str, int]


class Earlier(BaseModel):
    """The record that a retrained run replaced, with its scores by selection rule."""

    commit: str
    metrics: dict[str, dict[str, float]]
    hardware: dict[str, str] = Field(default_factory=dict)
    hashes: dict[str, str] = Field(default_factory=dict)


class Origin(Document):
    """What a run was made of, and where. `settings` is plain data, to outlive the schema.

    `hashes` are of the source, the features and the pretrained weights.
    """

    id: str
    dataset: str
    seed: int
    synthetic: bool
    settings: dict[str, Any]
    data: dict[str, DataSummary]
    own_code: str
    shared_code: str
    commit: str
    hardware: dict[str, str]
    finished: str
    hashes: dict[str, str] = Field(default_factory=dict)


class Record(Outcome, Origin):
    earlier: Earlier | None = None
