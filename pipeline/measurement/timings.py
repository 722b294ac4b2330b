"""The stored step times of a study's rows."""

from pydantic import Field

from pipeline.config.plan_files import Run, StudyPlan
from pipeline.project import Project
from pipeline.store.digests import digest
from pipeline.store.documents import Made
from pipeline.store.freshness import MadeFrom


def timed_from(runs: list[Run]) -> MadeFrom:
    inputs = {"runs": digest([(run.id, run.settings.changed()) for run in runs])}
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
    def of(cls, project: Project, plan: StudyPlan, dataset: str) -> "Timing | None":
        if not (runs := [run for run in plan.timed_runs if run.dataset == dataset]):
            return None
        return cls.fresh(project.side(runs[0].private).timing(plan.name, dataset), timed_from(runs))
