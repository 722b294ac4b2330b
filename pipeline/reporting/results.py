"""A study's runs joined with their records: the input of every table, figure and page."""

from collections.abc import Iterator
from dataclasses import dataclass

from pipeline.config.plan import Run, Status, StudyPlan
from pipeline.project import Project
from pipeline.training.record import Record
from pipeline.training.store import RunFiles

RESULT_COLUMNS = (
    *("study", "row", "run_id", "trained_on", "dataset", "seed"),
    *("selection", "metric", "value", "unit"),
)
DIVERGED = "diverged: its loss stopped being finite; try a lower learning rate"


@dataclass(frozen=True)
class Entry:
    """A planned run, with its record if it has one, and what `train` reported."""

    run: Run
    record: Record | None
    status: Status
    trained_here: bool

    @property
    def older_code(self) -> bool:
        return self.record is not None and self.record.shared_code != self.run.shared_code

    def problem(self, dataset: str) -> str | None:
        """Why there is no score on `dataset`."""
        if self.record is None:
            return (
                f"not run: {self.status.problems.get(self.run.id, 'it has not been trained yet')}"
            )
        if self.record.state == "diverged":
            return DIVERGED
        if dataset not in self.record.data:
            reason = self.status.problems.get(
                f"{self.run.id}/{dataset}", f"{dataset} was not there"
            )
            return f"not scored: {reason}"
        return None

    @property
    def largest_change(self) -> float | None:
        """In points, over all rules and metrics, from the record that this run replaced."""
        record = self.record
        if record is None or record.earlier is None:
            return None
        changes = [
            abs(value - old[metric])
            for rule, old in record.earlier.metrics.items()
            for metric, value in record.metrics(rule, record.dataset).items()
            if metric in old
        ]
        return max(changes, default=None)


@dataclass(frozen=True)
class StudyResults:
    plan: StudyPlan
    entries: list[Entry]

    @classmethod
    def load(cls, project: Project, study: str) -> "StudyResults":
        plan = StudyPlan.read(project.study_plan(study))
        status = Status.find(project.trained(study)) or Status()
        entries = []
        for run in plan.runs:
            files = RunFiles.of(project, run)
            record = Record.find(files.record)
            entries.append(Entry(run, record, status, bool(record and files.trained_here(record))))
        return cls(plan, entries)

    @property
    def synthetic(self) -> bool:
        return any(entry.run.synthetic for entry in self.entries)

    def by_dataset(self) -> dict[str, dict[str, list[Entry]]]:
        """The seeds of each row, for each dataset that is scored."""
        groups: dict[str, dict[str, list[Entry]]] = {}
        for entry in self.entries:
            for dataset in entry.run.scored:
                groups.setdefault(dataset, {}).setdefault(entry.run.row, []).append(entry)
        return groups

    def problems(self) -> Iterator[tuple[str, str]]:
        """Each run's label with each thing that is wrong with it."""
        for entry in self.entries:
            reasons = {entry.problem(dataset) for dataset in entry.run.scored}
            if entry.record and (cause := entry.status.problems.get(entry.run.id)):
                reasons.add(
                    f"shown from its earlier record, since it could not be retrained: {cause}"
                )
            yield from ((entry.run.label, reason) for reason in sorted(filter(None, reasons)))

    def result_rows(self) -> Iterator[tuple[object, ...]]:
        """The lines of results.csv."""
        for entry in self.entries:
            run, record = entry.run, entry.record
            if record is None:
                continue
            for dataset in run.scored:
                start = (self.plan.name, run.row, run.id, run.dataset, dataset, run.seed)
                for rule in record.selected:
                    for metric, value in record.metrics(rule, dataset).items():
                        yield *start, rule, metric, value, "percent"
