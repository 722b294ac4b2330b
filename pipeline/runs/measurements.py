"""What is measured on finished runs and stored beside their records, so that a report needs
neither data nor weights: details, evidence for intervals, added metrics, robustness and timings.
"""

from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, Field

from pipeline.config.plan_files import AddedMetric, Run, StudyPlan
from pipeline.config.refs import TableRef
from pipeline.config.registry import revisions_of
from pipeline.config.studies import TEXT_METRICS, Corruptions
from pipeline.runs.files import RunFiles
from pipeline.runs.record import Record
from pipeline.scoring.selection import ORACLE, held_out
from pipeline.store.digests import MadeFrom, digest, is_fresh
from pipeline.store.documents import Made
from pipeline.store.fingerprints import function_hashes
from pipeline.store.project import Project

if TYPE_CHECKING:
    from pipeline.scoring.intervals import Score


def measured_from(run: Run, record: Record) -> MadeFrom:
    """The record's predictions, and every column of the tables that they are set beside."""
    inputs = {"record": record.content} | revisions_of(["measurement"])
    for data in run.data:
        inputs |= data.table.labels
    return inputs


def audited_from(table: TableRef) -> MadeFrom:
    return table.inputs | revisions_of(["measurement"])


CONFUSIONS = 10  # the commonest ones, which are stored
Counts = dict[str, dict[str, int]]
"""Rows by question type and answer."""


class Map(BaseModel):
    """Where a model looks for one test question.

    Attributes:
        row: The question's place among the test rows.
        answer: The model's.
        attention: A weight for each cell.
        plan: For each of `words`, the mass that it exchanges with each cell.
    """

    row: int
    answer: str
    attention: list[float] = Field(default_factory=list)
    words: list[str] = Field(default_factory=list)
    plan: list[list[float]] = Field(default_factory=list)


class Details(Made):
    """One run's held-out predictions, set beside its labels.

    Attributes:
        labels: By split.
        by_rarity: Right answers and all test questions, by how many training rows have the answer.
        dlr: Each of DLR's weights, with the number of training rows that get it.
        by_type: Right answers and all test questions, by question type.
        confusions: The commonest mistakes, each as the true answer, the given one and its count.
    """

    format: int = 2
    labels: dict[str, Counts]
    predicted: Counts
    by_rarity: dict[str, tuple[int, int]]
    dlr: list[tuple[float, int]]
    maps: list[Map] = Field(default_factory=list)
    by_type: dict[str, tuple[int, int]] = Field(default_factory=dict)
    confusions: list[tuple[str, str, int]] = Field(default_factory=list)

    @classmethod
    def of(cls, project: Project, run: Run, record: Record) -> "Details | None":
        return cls.fresh(
            project.with_visibility(run.private).details(run.id), measured_from(run, record)
        )


class StoredScore(BaseModel):
    """Its arrays are little-endian float32, deflated, in base64. `made_from` is a metric's code."""

    mean: float
    by_image: str
    shares: str = ""
    questions: int = 0
    made_from: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def of(cls, score: "Score", questions: int = 0) -> Self:
        from pipeline.scoring.packing import pack

        by_image, shares = (pack(x.astype("<f4")) for x in (score.by_image, score.weights))
        return cls(mean=round(score.mean, 4), by_image=by_image, shares=shares, questions=questions)

    def score(self) -> "Score":
        from pipeline.scoring.intervals import Score
        from pipeline.scoring.packing import unpack

        shares = unpack(self.shares, "<f4").astype(float) if self.shares else None
        return Score(self.mean, unpack(self.by_image, "<f4").astype(float), shares)


class Evidence(Made):
    """Where a test set has enough patients, they stand in place of its images.

    Attributes:
        scores: By `<scored dataset>/<rule>/<metric>`. An added metric is known by its function.
        by: The held-out accuracy, by scored dataset, column and value.
        patients: How many each scored dataset's test rows show, where that is known.
        flops: Of the network's forward pass on one question, for a study with the column `cost`.
    """

    format: int = 2
    scores: dict[str, StoredScore] = Field(default_factory=dict)
    by: dict[str, dict[str, dict[str, StoredScore]]] = Field(default_factory=dict)
    patients: dict[str, int] = Field(default_factory=dict)
    flops: int | None = None

    @classmethod
    def of(cls, project: Project, run: Run, record: Record) -> "Evidence":
        """Empty if what is stored is stale."""
        inputs = measured_from(run, record) | revisions_of(["intervals"])
        return cls.fresh(project.with_visibility(run.private).evidence(run.id), inputs) or cls(
            made_from=inputs
        )

    def stored(self, dataset: str, rule: str, metric: str | AddedMetric) -> StoredScore | None:
        found = self.scores.get(score_key(dataset, rule, metric))
        return found if found and is_fresh(found.made_from, metric_inputs(metric)) else None


def score_key(dataset: str, rule: str, metric: str | AddedMetric) -> str:
    return f"{dataset}/{rule}/{metric if isinstance(metric, str) else metric.function}"


def added_metric(function: str) -> AddedMetric:
    if function in TEXT_METRICS.values():
        return AddedMetric(function=function, code=digest(revisions_of(["free_text"])))
    return AddedMetric(function=function, code=digest(function_hashes(function, "metric")))


def metric_inputs(metric: str | AddedMetric) -> dict[str, str]:
    return {} if isinstance(metric, str) else {"code": metric.code}


def under_rule(record: Record, metric: str, oracle: bool) -> tuple[str, str]:
    """The rule and the metric of either protocol. The papers' goes with their formula for IoU."""
    if oracle:
        return ORACLE, "iou_published" if metric == "iou" else metric
    return held_out(record.selected), metric


class MetricScores(BaseModel):
    """By epoch and dataset. Where the metric does not apply, there is no score."""

    made_from: dict[str, str]
    scores: dict[int, dict[str, float]]


class AddedScores(Made):
    """`metrics` is by function, since studies may call different functions by one name."""

    format: int = 2
    metrics: dict[str, MetricScores] = Field(default_factory=dict)

    @classmethod
    def of(cls, project: Project, run: Run, record: Record) -> "AddedScores":
        """Empty if what is stored is stale."""
        inputs = measured_from(run, record)
        return cls.fresh(project.with_visibility(run.private).added_scores(run.id), inputs) or cls(
            made_from=inputs
        )

    def scores(self, metric: AddedMetric) -> dict[int, dict[str, float]] | None:
        """None unless they are by the metric's code as it is now."""
        stored = self.metrics.get(metric.function)
        return (
            stored.scores if stored and is_fresh(stored.made_from, {"code": metric.code}) else None
        )


def with_siblings(path: Path) -> list[Path]:
    """`NAME.json`, then each `NAME.DIGEST.json` that was measured later and lies beside it."""
    return [path, *sorted(path.parent.glob(f"{path.stem}.*.json"))]


CLEAN, SHUFFLED = "clean", "shuffled"


def trial_inputs(run: Run, record: Record) -> MadeFrom:
    return measured_from(run, record) | revisions_of(["robustness"])


class RobustnessScores(Made):
    """The scores of a run's held-out weights.

    Attributes:
        scores: By condition, severity and metric. `clean` and the two probes have severity 0.
        corrupted: By metric, the mean over all corruptions and severities.
    """

    format: int = 2
    corruptions: Corruptions
    images: int
    questions: int
    commit: str
    hardware: dict[str, str]
    scores: dict[str, dict[int, dict[str, float]]]
    corrupted: dict[str, StoredScore]

    @classmethod
    def of(
        cls, project: Project, run: Run, record: Record, corruptions: Corruptions
    ) -> "RobustnessScores | None":
        """Its scores on that very trial, or else on one that covers it, or else on any."""
        paths = with_siblings(project.with_visibility(run.private).robustness(run.id))
        finished = [x for path in paths if (x := cls.fresh(path, trial_inputs(run, record)))]

        def fit(scores: RobustnessScores) -> tuple[bool, bool]:
            return scores.corruptions == corruptions, scores.corruptions.covers(corruptions)

        return max(finished, key=fit, default=None)

    def at(self, condition: str, metric: str) -> float:
        """The mean over the condition's severities."""
        return fmean(scores[metric] for scores in self.scores[condition].values())

    def at_severity(self, severity: int, metric: str) -> float:
        """The mean over the corruptions; severity 0 is the clean score."""
        names = self.corruptions.corruptions if severity else [CLEAN]
        return fmean(self.scores[name][severity][metric] for name in names)


def timed_from(runs: list[Run]) -> MadeFrom:
    inputs = {f"run/{run.id}": digest(run.settings.changed()) for run in runs}
    for run in runs:
        inputs |= run.revisions
    return inputs


class Timing(Made):
    """Median milliseconds by run and name, taken in turns in one process.

    `steps` holds each run's step time in every round. `full_size` says that the models were timed
    without the profile's scaling.
    """

    format: int = 2
    milliseconds: dict[str, dict[str, float]]
    rounds: int
    hardware: dict[str, str]
    steps: dict[str, list[float]] = Field(default_factory=dict)
    full_size: bool = False

    @classmethod
    def stored(cls, project: Project, plan: StudyPlan, dataset: str) -> dict[Path, "Timing"]:
        """Each fresh timing of some of the study's runs. Rows added later are timed apart."""
        planned, timings = [run for run in plan.timed_runs if run.dataset == dataset], {}
        place = project.with_visibility(any(run.private for run in planned))
        for path in with_siblings(place.timing(plan.name, dataset)):
            if timing := cls.find(path):
                runs = [run for run in planned if run.id in timing.steps]
                now = timed_from(runs)
                stated = {x: y for x, y in now.items() if x in timing.made_from or "revision/" in x}
                same_size = timing.full_size == plan.timed_at_full_size
                if runs and same_size and is_fresh(timing.made_from, stated):
                    timings[path] = timing
        return timings


def runs_to_time(project: Project, plan: StudyPlan, dataset: str) -> list[Run]:
    """Those that have not been timed, or not beside the row that a claim sets them against."""
    timings = Timing.stored(project, plan, dataset).values()
    runs = {run.row: run for run in plan.timed_runs if run.dataset == dataset}
    groups = [{row} for row in runs]
    groups += [{x.row, x.against} for x in plan.claims.values() if x.metric == "step_ms"]
    wanted: set[str | None] = set()
    for rows in (group for group in groups if group <= runs.keys()):
        if not any(all(runs[row].id in timing.steps for row in rows) for timing in timings):
            wanted |= {*rows, plan.base}  # the base row shows how fast this machine is
    return [run for row, run in runs.items() if row in wanted]


def runs_without_robustness_scores(project: Project, plan: StudyPlan) -> list[Run]:
    """Those with a record that still need the robustness trial."""
    runs = []
    for run in plan.distinct_runs:
        record = RunFiles.of(project, run).finished_record() if run.id in plan.corrupted else None
        scores = RobustnessScores.of(project, run, record, plan.corruptions) if record else None
        if record and not (scores and scores.corruptions.covers(plan.corruptions)):
            runs.append(run)
    return runs


def weights_needed(project: Project, plan: StudyPlan) -> set[str]:
    """The recorded runs whose weights a figure or the robustness trial is waiting for."""
    needed = {
        run.id for run in runs_without_robustness_scores(project, plan) if run.kind == "network"
    }
    chosen = {run.id for run in plan.runs}
    for run in plan.whole().figure_runs(plan.figures.mapped):
        if run.id in chosen and (record := RunFiles.of(project, run).finished_record()):
            details = Details.of(project, run, record)
            if details is None or not details.maps:
                needed.add(run.id)
    return needed
