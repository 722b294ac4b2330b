"""A run's stored scores on the metrics that studies add."""

from pydantic import BaseModel, Field

from pipeline.config.plan_files import AddedMetric, Run
from pipeline.measurement.made_from import measured_from
from pipeline.project import Project
from pipeline.runs.record import Record
from pipeline.store.documents import Made
from pipeline.store.freshness import is_fresh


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
        return cls.fresh(project.side(run.private).added_scores(run.id), inputs) or cls(
            made_from=inputs
        )

    def scores(self, metric: AddedMetric) -> dict[int, dict[str, float]] | None:
        """None unless they are by the metric's code as it is now."""
        stored = self.metrics.get(metric.function)
        return (
            stored.scores if stored and is_fresh(stored.made_from, {"code": metric.code}) else None
        )
