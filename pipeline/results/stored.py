"""A planned run with all that is stored about it. Whatever is stale is left out here."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pipeline.config.plan_files import Run, Status, StudyPlan
from pipeline.runs.files import RunFiles
from pipeline.runs.measurements import AddedScores, Details, Evidence, RobustnessScores
from pipeline.runs.privacy import public_twin
from pipeline.runs.record import Earlier, Record
from pipeline.scoring.selection import ORACLE, held_out
from pipeline.store.project import Project

_HARDWARE_NAMES = {
    "cpu": "CPU model",
    "instructions": "instruction set",
    "torch": "PyTorch",
    "python": "Python",
}


@dataclass
class StoredRun:
    """
    Attributes:
        path: Of its record.
        scored: The datasets on which it has scores.
        added: Its scores on added metrics, by the metric's name, the epoch and the dataset.
    """

    run: Run
    record: Record | None
    path: Path
    failed: bool = False
    scored: list[str] = field(default_factory=list)
    added: dict[str, dict[int, dict[str, float]]] = field(default_factory=dict)
    evidence: Evidence = field(default_factory=Evidence)
    details: Details | None = None
    robustness: RobustnessScores | None = None

    @classmethod
    def load(
        cls, project: Project, plan: StudyPlan, planned: Run, status: Status, with_details: bool
    ) -> Self:
        run, files = planned, RunFiles.of(project, planned)
        record = files.current_record()
        if (
            record is None and run.private and (twin := public_twin(run))
        ):  # it lacks only a test set
            run, files = twin, RunFiles.of(project, twin)
            record = files.current_record()
        stored = cls(planned, record, files.record, failed=run.id in status.failed)
        if record is None or record.state != "finished":
            return stored
        stored.scored = files.fresh_datasets(record)
        stored.evidence = Evidence.of(project, run, record)
        if plan.metrics:
            added = AddedScores.of(project, run, record)
            stored.added = {name: added.scores(x) or {} for name, x in plan.metrics.items()}
        if with_details:
            stored.details = Details.of(project, run, record)
        if run.id in plan.corrupted:
            stored.robustness = RobustnessScores.of(project, run, record, plan.corruptions)
        clean = stored.evidence.stored(run.dataset, held_out(record.selected), "accuracy")
        if clean and stored.robustness and stored.robustness.corruptions.images is None:
            for score in stored.robustness.corrupted.values():  # a file need not have them
                score.shares = score.shares or clean.shares
        return stored

    @property
    def state(self) -> str:
        """`finished`, `diverged`, `failed` or `not run`."""
        if self.record:
            return self.record.state
        return "failed" if self.failed else "not run"


def largest_change(record: Record) -> float | None:
    """In points, over all rules and metrics, from the record that this one replaced."""
    changes = [
        abs(value - old[metric])
        for rule, old in (record.earlier.metrics if record.earlier else {}).items()
        for metric, value in record.metrics(rule, record.dataset).items()
        if metric in old
    ]
    return max(changes, default=None)


def _causes(record: Record, earlier: Earlier) -> str:
    now, then = record.hardware | record.hashes, earlier.hardware | earlier.hashes
    differing = []
    for key in now:
        if then.get(key, now[key]) != now[key]:
            values = f" ({then[key]}, now {now[key]})" if key in record.hardware else ""
            differing.append(_HARDWARE_NAMES.get(key, key) + values)
    text = f"Different: {', '.join(differing)}." if differing else "Nothing recorded differs."
    if unstated := [_HARDWARE_NAMES.get(key, key) for key in now if key not in then]:
        text += f" The earlier record does not state: {', '.join(unstated)}."
    return text


def _accuracy_before(record: Record, rule: str) -> float | None:
    metrics = record.earlier.metrics if record.earlier else {}
    return metrics.get(rule, record.metrics(rule, record.dataset)).get("accuracy")


def _against_spread(record: Record, seeds: list[Record], name: str, rule: str) -> str:
    """The spread is the range of the row's seeds before any was retrained."""
    before, now = _accuracy_before(record, rule), record.metrics(rule, record.dataset)["accuracy"]
    scores = [score for seed in seeds if (score := _accuracy_before(seed, rule)) is not None]
    change = now - (now if before is None else before)
    text = f"{name} accuracy {change:+z.2f}"
    if len(scores) < 2:
        return f"{text}, with no other seed to compare"
    spread = max(scores) - min(scores)
    place = "within" if abs(change) <= spread else "outside"
    return f"{text}, {place} the spread of {spread:.2f} over the row's {len(scores)} seeds"


def retraining_note(record: Record, seeds: list[StoredRun]) -> str:
    """How a retrained run differs from the record that it replaced, if it does, and why."""
    if not (record.earlier and largest_change(record)):
        return ""
    records = [seed.record for seed in seeds if seed.record and seed.scored]
    changes = [
        _against_spread(record, records, name, rule)
        for name, rule in (("Held-out", held_out(record.selected)), ("oracle", ORACLE))
        if rule in record.selected
    ]
    return f"{'; '.join(changes)}. {_causes(record, record.earlier)}"
