"""One planned run, with what is stored about it."""

from dataclasses import dataclass, field
from pathlib import Path

from pipeline.config.plan_files import Run
from pipeline.reporting.words import counted
from pipeline.runs.measurements import Details, Evidence, RobustnessScores
from pipeline.runs.record import Record
from pipeline.scoring.intervals import LEAST_PATIENTS

DIVERGED = "diverged"


@dataclass
class Entry:
    """All of it is fresh.

    Attributes:
        path: Of its record.
        scored: The datasets on which it has scores.
        added: By the study's name for a metric, epoch and dataset.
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

    @property
    def state(self) -> str:
        """Why it has no scores, where it has none."""
        if self.record is None:
            return "failed" if self.failed else "not run"
        return DIVERGED if self.record.state == "diverged" else "not scored"


def few_patients(entries: list[Entry], dataset: str) -> str:
    """Such as `3 videos`, if the test set has too few for an interval to allow for them."""
    for entry in entries:
        count = entry.evidence.patients.get(dataset, 0)
        if entry.run.fold is None and 0 < count < LEAST_PATIENTS:
            is_users = entry.run.data[entry.run.scored.index(dataset)].table.user_dataset
            return counted(count, "patient" if is_users else "video")
    return ""
