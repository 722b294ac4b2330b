"""The files that `plan` writes. Later stages read these, and never params.yaml."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from pipeline.config.params import Execution, Synthetic
from pipeline.config.refs import DataRef, GridRef, PretrainRef, Ref, TableRef, TextRef, VectorsRef
from pipeline.config.selectors import Selector
from pipeline.config.settings import Settings
from pipeline.config.studies import Claim, Corruptions, Extra, FigureRows, Published
from pipeline.config.user_datasets import PinnedDataset, TableFile
from pipeline.errors import Unavailable, UserError
from pipeline.store.digests import MadeFrom
from pipeline.store.documents import Document
from pipeline.store.project import Project


class SweepPoint(BaseModel):
    """The row that a sweep varies, the setting, and its value here."""

    row: str
    key: str
    value: str


RunKind = Literal["network", "prior", "file", "model", "ensemble"]


class Run(BaseModel):
    """One row on one dataset with one seed. It learns from `data[0]`, and is scored on all `data`.

    Attributes:
        code: The revisions and the digests of the code in its name.
        revisions: Of the shared code that it goes through.
        loaded: Digests of what it loads itself, such as a pretrained trunk.
        keep_weights: Its held-out weights stay in the store.
        memory: An estimate of the bytes that it needs on a CPU.
        gpu_memory: Those on a card, and on its host.
        disk: Those of its weights and its checkpoints.
        minutes: An estimate of its time on one core of the reference machine.
        changes: Its settings that differ from those of `method`.
        predictions: The file of a run that was made elsewhere.
        members: Of an ensemble. Their seeds move by `seed_step` from one of its seeds to the next.
        trial: Its number in a search, or 0.
        awaits: The trials that will choose its settings. Until then it cannot be trained.
        named_by: All that its name is a digest of, but for the seed.
    """

    id: str
    row: str
    seed: int
    settings: Settings
    data: list[DataRef]
    synthetic: bool
    named_by: str = ""
    code: MadeFrom = Field(default_factory=dict)
    revisions: MadeFrom = Field(default_factory=dict)
    loaded: MadeFrom = Field(default_factory=dict)
    keep_weights: bool = False
    memory: int = 0
    gpu_memory: tuple[int, int] = (0, 0)
    disk: int = 0
    minutes: float = 0
    predictions: TableFile | None = None
    method: str = ""
    changes: dict[str, Any] = Field(default_factory=dict)
    members: list["Run"] = Field(default_factory=list)
    seed_step: int = 1
    trial: int = 0
    awaits: list[str] = Field(default_factory=list)

    @property
    def kind(self) -> RunKind:
        if self.members:
            return "ensemble"
        if self.settings.model:
            return "model"
        return "file" if self.predictions else "prior" if self.settings.prior else "network"

    @property
    def networks(self) -> list["Run"]:
        """The runs whose weights give its answers: itself, or an ensemble's members."""
        return self.members or [self]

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
    def private(self) -> bool:
        return any(ref.table.private for ref in self.data)

    @property
    def label(self) -> str:
        which = f"trial {self.trial}" if self.trial else f"seed {self.seed}"
        return f"{self.row} on {self.dataset}, {which}"

    @property
    def awaited(self) -> list[str]:
        """Its own `awaits`, and its members'."""
        return [trial for run in self.networks for trial in run.awaits]

    @property
    def made_from(self) -> MadeFrom:
        """The inputs that its record must have, beside those in its name."""
        inputs = self.revisions | self.loaded
        for data in self.data:
            for ref in data.refs:
                inputs |= ref.made_from
            if self.predictions or self.settings.model:  # it reads ids, or choices
                inputs |= data.table.labels
        for member in self.members:
            inputs |= {f"{member.id}/{key}": value for key, value in member.made_from.items()}
        return inputs

    def scored_on(self, datasets: Iterable[str]) -> Self:
        """The run with only these of its further test sets."""
        kept = {self.dataset, *datasets}
        data = [ref for ref in self.data if ref.table.dataset in kept]
        members = [member.scored_on(kept) for member in self.members]
        return self.model_copy(update={"data": data, "members": members})


def with_members(runs: Iterable[Run]) -> list[Run]:
    """Each ensemble comes after its members."""
    return [each for run in runs for each in (*run.members, run)]


class Trial(BaseModel):
    """One point of a search. `final_data` is what the row's runs need, should it be chosen."""

    run: Run
    values: dict[str, Any]
    final_data: list[DataRef]
    chosen: bool = False


class AddedMetric(BaseModel):
    """A metric's function, and a digest of its code."""

    function: str
    code: str


class Absence(BaseModel):
    """Why a row has no runs. `cause` is a clause, such as `the demo profile leaves it out`."""

    reason: Literal["not implemented", "other profile", "missing file", "missing member"]
    cause: str

    @property
    def state(self) -> str:
        return self.reason if self.reason == "not implemented" else "not run"

    def __str__(self) -> str:
        return f"{self.state}: {self.cause}"


class StudyPlan(Document):
    """One study's runs, without those that `only` or the profile leaves out.

    Attributes:
        all_runs: With those that `only` leaves out, where it does.
        left_out: The datasets that the profile does not list.
        on_request: Those on which it runs only if `only` names them.
        rows: Every row's name, in order.
        absent: Why each row that has no runs has none.
        points: The rows that a sweep made.
        warnings: About rows that a figure, a claim or the robustness trial names and cannot show.
        corrupted: The runs that go through the robustness trial.
        pushed: The runs whose weights `dvc push` sends.
        scaled: By run, the settings that the profile changed, with their methods' values.
        titles: What the report calls each row.
        base: The row that the others are compared with, if the study has one.
        trials: Of its search, whatever `only` says.
        timed_runs: The runs whose steps are timed, with the settings that they are timed at.
    """

    format: int = 3
    name: str
    title: str
    paper: str | None = None
    published: Published | None = None
    runs: list[Run]
    left_out: list[str]
    on_request: list[str] = Field(default_factory=list)
    reuse: bool
    execution: Execution
    datasets: list[str] = Field(default_factory=list)
    rows: list[str] = Field(default_factory=list)
    absent: dict[str, Absence] = Field(default_factory=dict)
    points: dict[str, SweepPoint] = Field(default_factory=dict)
    columns: list[Extra] = Field(default_factory=list)
    by: list[str] = Field(default_factory=list)
    figures: FigureRows = FigureRows()
    warnings: list[str] = Field(default_factory=list)
    claims: dict[str, Claim] = Field(default_factory=dict)
    corrupted: list[str] = Field(default_factory=list)
    corruptions: Corruptions = Corruptions()
    pushed: list[str] = Field(default_factory=list)
    scaled: dict[str, dict[str, Any]] = Field(default_factory=dict)
    user_datasets: dict[str, PinnedDataset] = Field(default_factory=dict)
    all_runs: list[Run] | None = None
    metrics: dict[str, AddedMetric] = Field(default_factory=dict)
    titles: dict[str, str] = Field(default_factory=dict)
    base: str | None = None
    timed_at_full_size: bool = False
    timed_runs: list[Run] = Field(default_factory=list)
    trials: list[Trial] = Field(default_factory=list)

    def whole(self) -> Self:
        """The study as the report shows it, whatever `only` says."""
        return self.model_copy(update={"runs": self.all_runs or self.runs, "all_runs": None})

    @property
    def timed(self) -> bool:
        return "timing" in self.columns or any(x.metric == "step_ms" for x in self.claims.values())

    def selector(self, run: Run) -> Selector:
        return Selector(self.name, run.row, run.dataset, run.seed)

    def claims_on(self, run: Run) -> list[Claim]:
        """Those that the run stands behind."""
        claims = self.claims.values()
        return [x for x in claims if run.row in (x.row, x.against) and x.covers(run.dataset)]

    def first_runs(self, rows: list[str]) -> list[Run]:
        """The first seed of each of `rows` on each dataset."""
        first = {(run.row, run.dataset): run for run in reversed(self.runs)}
        datasets = dict.fromkeys(run.dataset for run in self.runs)
        return [first[row, name] for name in datasets for row in rows if (row, name) in first]

    def figure_runs(self, rows: list[str]) -> list[Run]:
        """The first runs that figures and timings use: those on a fold only for want of others."""
        firsts = self.first_runs(rows)
        return [run for run in firsts if run.fold is None] or firsts

    @property
    def needed_trials(self) -> list[Trial]:
        """Those behind its `runs`."""
        cells = {(run.row, run.dataset) for run in with_members(self.runs)}
        return [trial for trial in self.trials if (trial.run.row, trial.run.dataset) in cells]

    @property
    def distinct_runs(self) -> list[Run]:
        """With their trials, which come first. Two rows with the same settings are one run."""
        runs: dict[str, Run] = {}
        trials = sorted((trial.run for trial in self.needed_trials), key=lambda run: run.trial)
        for run in (*trials, *self.runs):
            runs.setdefault(run.id, run)
        return list(runs.values())


class DataPlan(Document):
    """What the chosen studies need from the stages before `train`.

    Attributes:
        generator: Names the folder of generated data.
        models: Those on the hub, each with the sources of the runs that load it.
    """

    format: int = 3
    synthetic: Synthetic | None
    download: bool
    sources: list[str]
    tables: list[TableRef]
    grids: list[GridRef]
    texts: list[TextRef] = Field(default_factory=list)
    pretrainings: list[PretrainRef] = Field(default_factory=list)
    vectors: list[VectorsRef] = Field(default_factory=list)
    generator: str = ""
    models: dict[str, list[str]] = Field(default_factory=dict)
    execution: Execution = Execution()
    user_datasets: dict[str, PinnedDataset] = Field(default_factory=dict)

    @property
    def refs(self) -> list[Ref]:
        return [*self.tables, *self.grids, *self.texts, *self.vectors, *self.pretrainings]


class ReportPlan(Document):
    """What the report shows.

    Attributes:
        studies: Those that `only` leaves in.
        in_focus: The study, row and dataset of the cells that the user is working on, for DVC.
        latex_columns: By study, where it chooses them.
        code: A digest of the whole package, since an edit anywhere may change a report.
    """

    format: int = 3
    description: str
    synthetic: bool
    studies: list[str]
    all_studies: list[str]
    in_focus: list[tuple[str, str, str]] = Field(default_factory=list)
    latex_columns: dict[str, list[str]] = Field(default_factory=dict)
    code: str


def chosen_plans(project: Project) -> list[StudyPlan]:
    """Those of the studies that `only` leaves in."""
    studies = ReportPlan.read(project.report_plan).studies
    return [StudyPlan.read(project.study_plan(study)) for study in studies]


def whole_plans(project: Project) -> list[StudyPlan]:
    """Those of all studies, with the runs that `only` leaves out."""
    studies = ReportPlan.read(project.report_plan).all_studies
    return [StudyPlan.read(project.study_plan(study)).whole() for study in studies]


class Status(Document):
    """What a stage made, by name and digest, and what it could not make, with the reason.

    Attributes:
        failed: Those of `problems` that are faults, and not something that cannot be had here.
    """

    ready: dict[str, str] = Field(default_factory=dict)
    problems: dict[str, str] = Field(default_factory=dict)
    failed: list[str] = Field(default_factory=list)

    @classmethod
    def so_far(cls, path: Path) -> Self:
        """Empty if the stage has not run."""
        return cls.find(path) or cls()

    def note(self, key: str, error: UserError) -> None:
        self.problems[key] = str(error)
        if not isinstance(error, Unavailable) and key not in self.failed:
            self.failed.append(key)

    def error(self, key: str) -> UserError:
        """The problem of `key`, to be raised again."""
        return (UserError if key in self.failed else Unavailable)(self.problems[key])


class SourceStatus(Status):
    """`seen` is what each folder held, and which commit each model was at, when it was checked."""

    folders: dict[str, str] = Field(default_factory=dict)
    seen: dict[str, str] = Field(default_factory=dict)

    def folder(self, source: str) -> Path:
        if source not in self.folders:
            raise Unavailable(self.problems.get(source, f"{source} is not here; run `dvc repro`"))
        return Path(self.folders[source])

    @property
    def whole(self) -> dict[str, str]:
        """The `folders` that have more than their labels."""
        return {name: folder for name, folder in self.folders.items() if name not in self.problems}

    def whole_folder(self, source: str) -> Path:
        if source in self.problems:
            raise Unavailable(self.problems[source])
        return self.folder(source)
