"""A run's scores split by image, which is all that an interval needs from the labels."""

from typing import TYPE_CHECKING, Self

from pydantic import BaseModel, Field

from pipeline.config.plan_files import AddedMetric, Run
from pipeline.evaluation.selection import ORACLE, held_out
from pipeline.measurement.made_from import measured_from
from pipeline.project import Project
from pipeline.runs.record import Record
from pipeline.store.documents import Made
from pipeline.store.freshness import is_fresh

if TYPE_CHECKING:
    from pipeline.evaluation.clusters import Score


class StoredScore(BaseModel):
    """`by_image` is little-endian float32, deflated, in base64. `made_from` is a metric's code."""

    mean: float
    by_image: str
    questions: int = 0
    made_from: dict[str, str] = Field(default_factory=dict)

    @classmethod
    def of(cls, score: "Score", questions: int = 0) -> Self:
        from pipeline.evaluation.packing import pack

        by_image = pack(score.by_image.astype("<f4"))
        return cls(mean=round(score.mean, 4), by_image=by_image, questions=questions)

    def score(self) -> "Score":
        from pipeline.evaluation.clusters import Score
        from pipeline.evaluation.packing import unpack

        return Score(self.mean, unpack(self.by_image, "<f4").astype(float))


class Evidence(Made):
    """Where a test set has enough patients, they stand in place of its images.

    Attributes:
        scores: By `<scored dataset>/<rule>/<metric>`. An added metric is known by its function.
        by: The held-out accuracy, by scored dataset, column and value.
        patients: How many each scored dataset's test rows show, where that is known.
    """

    format: int = 2
    scores: dict[str, StoredScore] = Field(default_factory=dict)
    by: dict[str, dict[str, dict[str, StoredScore]]] = Field(default_factory=dict)
    patients: dict[str, int] = Field(default_factory=dict)

    @classmethod
    def of(cls, project: Project, run: Run, record: Record) -> "Evidence":
        """Empty if what is stored is stale."""
        inputs = measured_from(run, record)
        return cls.fresh(project.side(run.private).evidence(run.id), inputs) or cls(
            made_from=inputs
        )

    def stored(self, dataset: str, rule: str, metric: str | AddedMetric) -> StoredScore | None:
        found = self.scores.get(score_key(dataset, rule, metric))
        return found if found and is_fresh(found.made_from, code_of(metric)) else None


def score_key(dataset: str, rule: str, metric: str | AddedMetric) -> str:
    return f"{dataset}/{rule}/{metric if isinstance(metric, str) else metric.function}"


def code_of(metric: str | AddedMetric) -> dict[str, str]:
    return {} if isinstance(metric, str) else {"code": metric.code}


def under_rule(record: Record, metric: str, oracle: bool) -> tuple[str, str]:
    """The rule and the metric of either protocol. The papers' goes with their formula for IoU."""
    if oracle:
        return ORACLE, "iou_published" if metric == "iou" else metric
    return held_out(record.selected), metric
