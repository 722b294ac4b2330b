"""What the robustness trial found for one run."""

from statistics import fmean

from pipeline.config.base import Document
from pipeline.config.plan_files import StudyPlan
from pipeline.config.review import Corruptions
from pipeline.measurement.evidence import StoredScore
from pipeline.project import Project
from pipeline.runs.record import Record

CLEAN, SHUFFLED = "clean", "shuffled"


class RobustnessScores(Document):
    """The scores of a run's held-out weights.

    Attributes:
        finished: That of the run's record.
        sweep: The corruptions, under their stored name.
        scores: By condition, severity and metric. `clean` and the two probes have severity 0.
        corrupted: By metric, the mean over all corruptions and severities.
        code: The plan's `sweep_code` at the time.
    """

    finished: str
    sweep: Corruptions
    images: int
    questions: int
    commit: str
    hardware: dict[str, str]
    scores: dict[str, dict[int, dict[str, float]]]
    corrupted: dict[str, StoredScore]
    code: str = ""

    @classmethod
    def current(
        cls, project: Project, record: Record, sweep: Corruptions
    ) -> "RobustnessScores | None":
        """The stored result, unless the run was retrained or the corruptions changed since."""
        found = cls.find(project.swept(record.id))
        return (
            found if found and (found.finished, found.sweep) == (record.finished, sweep) else None
        )

    @classmethod
    def settled(cls, project: Project, record: Record, plan: StudyPlan) -> bool:
        """As with records, only `reuse: true` takes a result of older code."""
        if record.state == "diverged":
            return True
        found = cls.current(project, record, plan.sweep)
        return found is not None and (plan.reuse is True or found.code == plan.sweep_code)

    def at(self, condition: str, metric: str) -> float:
        """The mean over the condition's severities."""
        return fmean(scores[metric] for scores in self.scores[condition].values())

    def at_severity(self, severity: int, metric: str) -> float:
        """The mean over the corruptions; severity 0 is the clean score."""
        names = self.sweep.corruptions if severity else [CLEAN]
        return fmean(self.scores[name][severity][metric] for name in names)
