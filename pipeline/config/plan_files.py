"""The files that `plan` writes. Later stages read these, and never params.yaml."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field

from pipeline.config.base import Document
from pipeline.config.own_datasets import PinnedDataset, TableFile
from pipeline.config.params import Execution, Extra, Figures, Reuse, Synthetic
from pipeline.config.review import Claim, Corruptions
from pipeline.config.settings import CpSplit, Features, Settings
from pipeline.methods.radiology.settings import Mevf


class TableRef(BaseModel):
    """A prepared table of samples. `key` is its file's name."""

    key: str
    dataset: str
    cp_split: CpSplit
    own: PinnedDataset | None = None
    fold: int | None = None


class GridRef(BaseModel):
    """The encoded images of one source. `key` is its files' name."""

    key: str
    source: str
    features: Features


class TextRef(BaseModel):
    """A table's questions and answers, as a frozen encoder's states. `key` is its files' name."""

    key: str
    table: TableRef
    encoder: str
    length: int


class VectorsRef(BaseModel):
    """The word vectors that a table needs from `file`, whose hash is `content`."""

    key: str
    table: TableRef
    file: str
    content: str


class PretrainRef(BaseModel):
    """MEVF's branches, pre-trained on one table's training images. `key` is its file's name."""

    key: str
    table: TableRef
    grid: GridRef
    mevf: Mevf


class DataRef(BaseModel):
    table: TableRef
    grid: GridRef | None
    text: TextRef | None = None
    pretraining: PretrainRef | None = None
    vectors: VectorsRef | None = None


class SweepPoint(BaseModel):
    """The row that a sweep varies, the setting, and its value here."""

    row: str
    key: str
    value: str


class Run(BaseModel):
    """One training. It learns from `data[0]`, and is scored on all of `data`.

    `memory` is an estimate of the bytes that it needs, and `minutes` of its time on one core of the
    reference machine. `changes` are its settings that differ from those of `method`.
    `predictions` is the file of a run that was made elsewhere. An ensemble has `members`, whose
    seeds move by their `seed_step` from one of its seeds to the next.
    """

    id: str
    row: str
    seed: int
    settings: Settings
    data: list[DataRef]
    synthetic: bool
    own_code: str
    shared_code: str
    keep_weights: bool
    memory: int = 0
    minutes: float = 0
    predictions: TableFile | None = None
    method: str = ""
    changes: dict[str, Any] = Field(default_factory=dict)
    members: list["Run"] = Field(default_factory=list)
    seed_step: int = 1

    @property
    def dataset(self) -> str:
        return self.data[0].table.dataset

    @property
    def fold(self) -> int | None:
        return self.data[0].table.fold

    @property
    def scored(self) -> list[str]:
        return [ref.table.dataset for ref in self.data]

    @property
    def label(self) -> str:
        return f"{self.row} on {self.dataset}, seed {self.seed}"


def with_members(runs: Iterable[Run]) -> list[Run]:
    """Each ensemble comes after its members."""
    return [each for run in runs for each in (*run.members, run)]


class StudyPlan(Document):
    """One study's runs, without those that `only` or the profile leaves out.

    `attempt` rises whenever runs are missing, which makes DVC run the study's stage again.

    Attributes:
        all_runs: With those that `only` leaves out, where it does.
        left_out: The datasets that the profile does not list.
        rows: Every row's name, in order.
        absent: Why each row that has no runs has none.
        points: The rows that a sweep made.
        warnings: About rows that a figure, a claim or the robustness trial names and cannot show.
        swept: The runs that go through the robustness trial.
        sweep: That trial's corruptions. These three keep their stored names.
        sweep_code: A hash of the revision of the code that corrupts and scores.
        notices: About settings that do nothing. Unlike `warnings`, they are not for the table.
        unread: What the table says of each row that has such settings.
        metrics: Those that the user adds, with their functions.
        scaled: By run, the settings that the profile changed, with their methods' values.
        titles: What the report calls each row.
        looks: The number of each row's colour and dashes, which is the same in every study.
        base: The row that the others are compared with, if the study has one.
    """

    name: str
    title: str
    runs: list[Run]
    left_out: list[str]
    reuse: Reuse
    execution: Execution
    attempt: int = 0
    rows: list[str] = Field(default_factory=list)
    absent: dict[str, str] = Field(default_factory=dict)
    points: dict[str, SweepPoint] = Field(default_factory=dict)
    columns: list[Extra] = Field(default_factory=list)
    figures: Figures = Figures()
    warnings: list[str] = Field(default_factory=list)
    claims: dict[str, Claim] = Field(default_factory=dict)
    swept: list[str] = Field(default_factory=list)
    sweep: Corruptions = Corruptions()
    sweep_code: str = ""
    scaled: dict[str, dict[str, Any]] = Field(default_factory=dict)
    own: dict[str, PinnedDataset] = Field(default_factory=dict)
    all_runs: list[Run] | None = None
    notices: list[str] = Field(default_factory=list)
    unread: dict[str, str] = Field(default_factory=dict)
    metrics: dict[str, str] = Field(default_factory=dict)
    titles: dict[str, str] = Field(default_factory=dict)
    looks: dict[str, int] = Field(default_factory=dict)
    base: str | None = None
    timed_at_full_size: bool = False

    def whole(self) -> Self:
        """The study as the report shows it, whatever `only` says."""
        return self.model_copy(update={"runs": self.all_runs or self.runs, "all_runs": None})

    @property
    def timed(self) -> bool:
        return "timing" in self.columns or any(x.metric == "step_ms" for x in self.claims.values())

    def claims_on(self, run: Run) -> list[Claim]:
        """Those that the run stands behind."""
        claims = self.claims.values()
        return [x for x in claims if run.row in (x.row, x.against) and x.covers(run.dataset)]

    def first_runs(self, rows: list[str]) -> list[Run]:
        """The first seed of each of `rows` on each dataset."""
        found = {(run.row, run.dataset): run for run in reversed(self.runs)}
        datasets = dict.fromkeys(run.dataset for run in self.runs)
        return [found[row, name] for name in datasets for row in rows if (row, name) in found]

    def figure_runs(self, rows: list[str]) -> list[Run]:
        """The first runs that figures and timings use: those on a fold only for want of others."""
        firsts = self.first_runs(rows)
        return [run for run in firsts if run.fold is None] or firsts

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
    texts: list[TextRef] = Field(default_factory=list)
    pretrainings: list[PretrainRef] = Field(default_factory=list)
    vectors: list[VectorsRef] = Field(default_factory=list)
    execution: Execution = Execution()
    own: dict[str, PinnedDataset] = Field(default_factory=dict)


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

    @classmethod
    def so_far(cls, path: Path) -> Self:
        """Empty if the stage has not run."""
        return cls.find(path) or cls()


class SourceStatus(Status):
    folders: dict[str, str] = Field(default_factory=dict)
