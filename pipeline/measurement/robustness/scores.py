"""What the robustness trial found for one run."""

from statistics import fmean

from pipeline.config.plan_files import Run
from pipeline.config.review import Corruptions
from pipeline.config.revisions import SHARED
from pipeline.measurement.evidence import StoredScore
from pipeline.measurement.made_from import measured_from
from pipeline.project import Project
from pipeline.runs.record import Record
from pipeline.store.digests import digest
from pipeline.store.documents import Made
from pipeline.store.freshness import MadeFrom

CLEAN, SHUFFLED = "clean", "shuffled"


def trial_inputs(run: Run, record: Record, corruptions: Corruptions) -> MadeFrom:
    trial = {
        "corruptions": digest(corruptions.model_dump()),
        "revision/robustness": str(SHARED["robustness"]),
    }
    return measured_from(run, record) | trial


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
        path = project.side(run.private).robustness(run.id)
        return cls.fresh(path, trial_inputs(run, record, corruptions))

    def at(self, condition: str, metric: str) -> float:
        """The mean over the condition's severities."""
        return fmean(scores[metric] for scores in self.scores[condition].values())

    def at_severity(self, severity: int, metric: str) -> float:
        """The mean over the corruptions; severity 0 is the clean score."""
        names = self.corruptions.corruptions if severity else [CLEAN]
        return fmean(self.scores[name][severity][metric] for name in names)
