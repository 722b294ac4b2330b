"""A study's runs joined with their records: the input of every table, figure and page."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from pipeline.config.plan_files import Run, Status, StudyPlan
from pipeline.datasets.catalogue import Catalogue, catalogue
from pipeline.evaluation.audit import Audit
from pipeline.evaluation.selection import flips
from pipeline.measurement.added_scores import with_added
from pipeline.measurement.details import Details
from pipeline.measurement.evidence import Evidence
from pipeline.measurement.robustness.scores import RobustnessScores
from pipeline.measurement.timings import Timing
from pipeline.project import Project
from pipeline.runs.record import Record
from pipeline.runs.store import RunFiles

RESULT_COLUMNS = (
    *("study", "row", "run_id", "trained_on", "dataset", "seed"),
    *("selection", "metric", "value", "unit"),
)
EXTRAS = {
    "parameters": {"parameters": "count"},
    "collapse": dict.fromkeys(("transport_cost", "cell_similarity", "word_similarity"), "cosine"),
    "timing": {"step_ms": "ms", "solver_ms": "ms"},
    "flips": {"flips": "times"},
}
"""The quantities, with their units, that each entry of a study's `columns` adds."""
UNITS = {name: unit for quantities in EXTRAS.values() for name, unit in quantities.items()}
DIVERGED = "diverged: its loss stopped being finite; try a lower learning rate"


@dataclass(frozen=True)
class Entry:
    """A planned run, with its record if it has one, and what `train` reported.

    `chosen` is false if `only` leaves it out.
    """

    run: Run
    record: Record | None
    status: Status
    trained_here: bool
    chosen: bool = True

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
    """`timings` is by dataset, `audits` by table, the others by run. Statuses hold problems."""

    plan: StudyPlan
    entries: list[Entry]
    counted: dict[str, Details] = field(default_factory=dict)
    timings: dict[str, Timing] = field(default_factory=dict)
    measured: Status = field(default_factory=Status)
    evidence: dict[str, Evidence] = field(default_factory=dict)
    swept: dict[str, RobustnessScores] = field(default_factory=dict)
    sweep_status: Status = field(default_factory=Status)
    audits: dict[str, Audit] = field(default_factory=dict)

    @classmethod
    def load(cls, project: Project, study: str) -> "StudyResults":
        narrowed = StudyPlan.read(project.study_plan(study))
        plan, chosen = narrowed.whole(), {(run.row, run.id) for run in narrowed.runs}
        status = Status.so_far(project.trained(study))
        entries = []
        for run in plan.runs:
            files = RunFiles.of(project, run)
            record = Record.find(files.record)
            record = record and with_added(record, project.added_scores(run.id), plan.metrics)
            here = bool(record and files.trained_here(record))
            entries.append(Entry(run, record, status, here, (run.row, run.id) in chosen))
        finished = {entry.run.id: entry.record.finished for entry in entries if entry.record}
        counted = {
            run.id: details
            for run in plan.figure_runs(plan.figures.mapped + plan.figures.counted)
            if (details := Details.find(project.details(run.id)))
            and details.finished == finished.get(run.id)
        }
        timings = {
            dataset: timing
            for dataset in {run.dataset for run in plan.runs if plan.timed}
            if (timing := Timing.find(project.timing(study, dataset)))
        }
        evidence = {
            run: found
            for run in finished
            if (found := Evidence.find(project.evidence(run))) and found.finished == finished[run]
        }
        swept = {
            x.run.id: scores
            for x in entries
            if x.run.id in plan.swept
            and x.record
            and (scores := RobustnessScores.current(project, x.record, plan.sweep))
        }
        measured, sweep = map(Status.so_far, (project.measured, project.robustness_status))
        tables = dict.fromkeys(run.data[0].table.key for run in plan.runs)
        audits = {key: audit for key in tables if (audit := Audit.find(project.audit(key)))}
        return cls(plan, entries, counted, timings, measured, evidence, swept, sweep, audits)

    @property
    def datasets(self) -> Catalogue:
        return catalogue(self.plan.own)

    def title(self, dataset: str) -> str:
        return self.datasets[dataset].title

    def name(self, row: str) -> str:
        return self.plan.titles.get(row, row)

    def base(self, rows: dict[str, list[Entry]]) -> str | None:
        """Which of one dataset's `rows` the others are compared with."""
        trained = [row for row, seeds in rows.items() if seeds[0].run.settings.trained]
        return self.plan.base if self.plan.base in rows else next(iter(trained or rows), None)

    @property
    def reduced(self) -> bool:
        return any(self.plan.scaled.values())

    def generated(self, dataset: str) -> bool:
        return any(entry.run.synthetic and dataset in entry.run.scored for entry in self.entries)

    @property
    def rows(self) -> list[str]:
        return self.plan.rows or list(dict.fromkeys(entry.run.row for entry in self.entries))

    def records(self, rows: list[str]) -> dict[str, dict[str, list[Record]]]:
        """The finished seeds of each of `rows`, in that order, by the dataset trained on."""
        found: dict[str, dict[str, list[Record]]] = {}
        for row in rows:
            for entry in self.entries:
                if entry.run.row == row and entry.record and entry.record.state == "finished":
                    found.setdefault(entry.run.dataset, {}).setdefault(row, []).append(entry.record)
        return found

    def details(self, rows: list[str]) -> dict[str, dict[str, Details]]:
        """Those of the first seed of each of `rows`, by dataset."""
        found: dict[str, dict[str, Details]] = {}
        for run in self.plan.figure_runs(rows):
            if run.id in self.counted:
                found.setdefault(run.dataset, {})[run.row] = self.counted[run.id]
        return found

    def extras(self, record: Record) -> dict[str, float]:
        """A run's value of each quantity in `EXTRAS` that it has. Only first seeds are timed."""
        timing = self.timings.get(record.dataset)
        last = {name.removeprefix("train/"): values[-1] for name, values in record.history.items()}
        found = record.facts | last | (timing.milliseconds.get(record.id, {}) if timing else {})
        if (count := flips(record.history)) is not None:
            found["flips"] = count
        names = (name for extra in self.plan.columns for name in EXTRAS[extra])
        return {name: found[name] for name in names if name in found}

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

    def like_with_like(self) -> "StudyResults":
        """Without the seeds that only some values of a sweep have, which a claim can add."""
        points, seeds = self.plan.points, defaultdict(set)
        for run in (run for run in self.plan.runs if run.row in points):
            seeds[run.row, run.dataset].add(run.seed)
        shared: dict[tuple[str, str, str], set[int]] = {}
        for (row, dataset), found in seeds.items():
            line = points[row].row, points[row].key, dataset
            shared[line] = shared.get(line, found) & found
        entries = [
            x
            for x in self.entries
            if (at := points.get(x.run.row)) and x.run.seed in shared[at.row, at.key, x.run.dataset]
        ]
        return replace(self, entries=entries)

    def problems(self) -> Iterator[tuple[str, str]]:
        """Each chosen run's label with each thing that is wrong with it."""
        for entry in (entry for entry in self.entries if entry.chosen):
            reasons = {entry.problem(dataset) for dataset in entry.run.scored}
            if entry.record and (cause := entry.status.problems.get(entry.run.id)):
                reasons.add(
                    f"shown from its earlier record, since it could not be retrained: {cause}"
                )
            for key, lacking in (
                (entry.run.id, "left out of a figure or a claim"),
                (f"{self.plan.name}/{entry.run.dataset}", "not timed"),
            ):
                if cause := self.measured.problems.get(key):
                    reasons.add(f"{lacking}: {cause}")
            if cause := self.sweep_status.problems.get(entry.run.id):
                reasons.add(f"not scored for robustness: {cause}")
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
                if dataset == run.dataset and record.state == "finished":
                    for name, value in self.extras(record).items():
                        yield *start, "last", name, value, UNITS[name]
