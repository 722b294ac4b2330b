"""A study's runs with all that is stored about them. What is stale is left out here."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from pipeline.config.plan_files import Run, Status, StudyPlan
from pipeline.datasets.catalogue import Catalogue, catalogue
from pipeline.reporting.frame import curve_frame, score_frame
from pipeline.reporting.measured import Entry
from pipeline.reporting.published import paper_of, papers
from pipeline.runs.files import RunFiles
from pipeline.runs.measurements import (
    AddedScores,
    Details,
    Evidence,
    RobustnessScores,
    Timing,
    audited_from,
)
from pipeline.runs.privacy import public_twin
from pipeline.scoring.audit import Audit
from pipeline.store.project import Project

SYNTHETIC = "synthetic data"


def marked(name: str, synthetic: bool) -> str:
    return f"{name} ({SYNTHETIC})" if synthetic else name


def _entry(project: Project, plan: StudyPlan, run: Run, status: Status, drawn: bool) -> Entry:
    files = RunFiles.of(project, run)
    planned = run
    record = files.current_record()
    if record is None and run.private and (twin := public_twin(run)):  # it lacks only a test set
        run = twin
        files = RunFiles.of(project, twin)
        record = files.current_record()
    entry = Entry(planned, record, files.record, failed=run.id in status.failed)
    if record is None or record.state != "finished":
        return entry
    entry.scored = files.fresh_datasets(record)
    entry.evidence = Evidence.of(project, run, record)
    if plan.metrics:
        stored = AddedScores.of(project, run, record)
        entry.added = {name: stored.scores(metric) or {} for name, metric in plan.metrics.items()}
    if drawn:
        entry.details = Details.of(project, run, record)
    if run.id in plan.corrupted:
        entry.robustness = RobustnessScores.of(project, run, record, plan.corruptions)
    return entry


@dataclass
class Study:
    """`timings` are by dataset, and `audits` by table."""

    project: Project
    plan: StudyPlan
    entries: list[Entry]
    timings: dict[str, Timing] = field(default_factory=dict)
    audits: dict[str, Audit] = field(default_factory=dict)

    @classmethod
    def load(cls, project: Project, plan: StudyPlan) -> "Study":
        """With the runs that `only` leaves out."""
        plan = plan.whole()
        status = Status.so_far(project.trained(plan.name))
        drawn = {run.id for run in plan.figure_runs(plan.figures.mapped + plan.figures.counted)}
        entries = [_entry(project, plan, run, status, run.id in drawn) for run in plan.runs]
        study = cls(project, plan, entries)
        for dataset in {run.dataset for run in plan.timed_runs}:
            if timing := Timing.of(project, plan, dataset):
                study.timings[dataset] = timing
        for table in {run.data[0].table.key: run.data[0].table for run in plan.runs}.values():
            path = project.with_visibility(table.private).audit(table.key)
            if audit := Audit.fresh(path, audited_from(table)):
                study.audits[table.key] = audit
        return study

    @cached_property
    def scores(self) -> pd.DataFrame:
        return score_frame(self.plan, self.entries, self.timings)

    @cached_property
    def curves(self) -> pd.DataFrame:
        return curve_frame(self.plan, self.entries)

    @cached_property
    def datasets(self) -> Catalogue:
        return catalogue(self.plan.user_datasets)

    @cached_property
    def by_dataset(self) -> dict[str, dict[str, list[Entry]]]:
        """The seeds of each row, for each dataset that is to be scored."""
        groups: dict[str, dict[str, list[Entry]]] = {}
        for entry in self.entries:
            for dataset in entry.run.scored:
                groups.setdefault(dataset, {}).setdefault(entry.run.row, []).append(entry)
        return groups

    @property
    def dataset_order(self) -> list[str]:
        """As the study lists them, each with its further test sets."""
        scored = {run.dataset: run.scored for run in self.plan.runs}
        scored |= {run.dataset: run.scored for run in self.plan.runs if run.scored[1:]}
        return list(dict.fromkeys(x for name in self.plan.datasets for x in scored.get(name, ())))

    @property
    def has_results(self) -> bool:
        return any(entry.record for entry in self.entries)

    @property
    def reduced(self) -> bool:
        return any(self.plan.scaled.values())

    @property
    def synthetic(self) -> bool:
        return any(entry.run.synthetic for entry in self.entries)

    def generated(self, dataset: str) -> bool:
        return any(entry.run.synthetic and dataset in entry.run.scored for entry in self.entries)

    def title(self, dataset: str) -> str:
        return self.datasets[dataset].title

    def name(self, row: str) -> str:
        return self.plan.titles.get(row, row)

    def split(self, dataset: str) -> str:
        """What the rows that stand as its test set really are."""
        return "validation" if self.datasets[dataset].for_choosing else "test"

    def base(self, dataset: str) -> str | None:
        """The row that the others are compared with. It must have results."""
        rows = self.by_dataset[dataset]
        scored = [row for row, seeds in rows.items() if any(dataset in x.scored for x in seeds)]
        if self.plan.base in rows:
            return self.plan.base if self.plan.base in scored else None
        trained = [row for row in scored if rows[row][0].run.settings.trained]
        return next(iter(trained or scored), None)

    def details(self, rows: list[str]) -> dict[str, dict[str, Details]]:
        """Those of the first seed of each of `rows`, by dataset."""
        stored = {entry.run.id: entry.details for entry in self.entries}
        found: dict[str, dict[str, Details]] = {}
        for run in self.plan.figure_runs(rows):
            if details := stored[run.id]:
                found.setdefault(run.dataset, {})[run.row] = details
        return found


def load_studies(project: Project, plans: list[StudyPlan]) -> list[Study]:
    return [Study.load(project, plan) for plan in plans]


def size_of(studies: list[Study]) -> str:
    """What their runs are: synthetic data, or a reduced, the published or the full size."""
    if any(study.synthetic for study in studies):
        return SYNTHETIC
    if any(study.reduced for study in studies):
        return "reduced size"
    related = {name for paper in papers().values() for name in paper.related}
    of_a_paper = any(paper_of(x.plan.name) or x.plan.name in related for x in studies)
    return "published size" if of_a_paper else "full size"
