"""The files that `plan` writes. Later stages read these, and never params.yaml."""

from pydantic import BaseModel, Field

from pipeline.config.base import Document
from pipeline.config.params import Execution, Reuse, Synthetic
from pipeline.config.settings import CpSplit, Features, Settings


class TableRef(BaseModel):
    """A prepared table of samples. `key` is its file's name."""

    key: str
    dataset: str
    cp_split: CpSplit


class GridRef(BaseModel):
    """The encoded images of one source. `key` is its files' name."""

    key: str
    source: str
    features: Features


class DataRef(BaseModel):
    table: TableRef
    grid: GridRef | None


class Run(BaseModel):
    """One training. It learns from `data[0]`, and is scored on all of `data`."""

    id: str
    row: str
    seed: int
    settings: Settings
    data: list[DataRef]
    synthetic: bool
    own_code: str
    shared_code: str
    keep_weights: bool

    @property
    def dataset(self) -> str:
        return self.data[0].table.dataset

    @property
    def scored(self) -> list[str]:
        return [ref.table.dataset for ref in self.data]

    @property
    def label(self) -> str:
        return f"{self.row} on {self.dataset}, seed {self.seed}"


class StudyPlan(Document):
    """One study's runs; there are none if `only` or the profile leaves it out.

    `attempt` rises whenever runs are missing, which makes DVC run the study's stage again.
    """

    name: str
    title: str
    runs: list[Run]
    left_out: list[str]
    reuse: Reuse
    execution: Execution
    attempt: int = 0

    @property
    def distinct_runs(self) -> list[Run]:
        """Two rows with the same settings are one run."""
        runs: dict[str, Run] = {}
        for run in self.runs:
            if run.id not in runs or run.keep_weights:
                runs[run.id] = run
        return list(runs.values())


class DataPlan(Document):
    """What the chosen studies need from `download`, `prepare` and `features`."""

    synthetic: Synthetic | None
    download: bool
    device: str
    sources: list[str]
    tables: list[TableRef]
    grids: list[GridRef]
    code: dict[str, str]
    attempt: int = 0


class ReportPlan(Document):
    description: str
    synthetic: bool
    studies: list[str]
    all_studies: list[str]
    code: str


class Status(Document):
    """What a stage made, as name and content hash, and what it could not make, with the reason."""

    ready: dict[str, str] = Field(default_factory=dict)
    problems: dict[str, str] = Field(default_factory=dict)


class SourceStatus(Status):
    folders: dict[str, str] = Field(default_factory=dict)
