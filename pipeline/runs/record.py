"""The record of a finished run: all that reports and MLflow know about it."""

from statistics import fmean
from typing import Any

from pydantic import BaseModel, Field

from pipeline.config.plan_files import Run
from pipeline.store.digests import MadeFrom, digest
from pipeline.store.documents import Made
from pipeline.training.outcome import Outcome

NOT_DETERMINISTIC = "not deterministic"  # a GPU's `kernels`, in `hardware`


class DataSummary(BaseModel):
    """A table's hash, its rows in each split, and its test questions of each kind."""

    hash: str
    sizes: dict[str, int]
    questions: dict[str, int]


class Earlier(BaseModel):
    """The record that a retrained run replaced, with its scores by selection rule."""

    commit: str
    metrics: dict[str, dict[str, float]]
    hardware: dict[str, str] = Field(default_factory=dict)
    hashes: dict[str, str] = Field(default_factory=dict)


class Origin(Made):
    """What a run was made of, and where. `settings` is plain data, to outlive the schema.

    `hashes` are of the source and of the stored features. They help to explain why two runs
    differ, and do not decide whether one is fresh: features round differently on each machine.
    """

    format: int = 2
    id: str
    dataset: str
    seed: int
    synthetic: bool
    settings: dict[str, Any]
    data: dict[str, DataSummary]
    commit: str
    hardware: dict[str, str]
    finished: str
    hashes: dict[str, str] = Field(default_factory=dict)


class Record(Outcome, Origin):
    earlier: Earlier | None = None

    @property
    def content(self) -> str:
        """A digest of all its predictions, which is what a measurement is made from."""
        results = [
            [epoch, dataset, self.data[dataset].hash, result.content]
            for epoch, by_dataset in self.results.items()
            for dataset, result in by_dataset.items()
        ]
        return digest([self.history.get("train/loss"), self.selected, sorted(results)])

    @property
    def trial_score(self) -> float | None:
        """What a search compares: the held-out accuracy or, with boxes, its mean with the IoU."""
        if self.state != "finished":
            return None
        metrics = self.held_out_result(self.dataset).metrics
        return fmean(metrics[name] for name in ("accuracy", "iou") if name in metrics)

    @property
    def weights_inputs(self) -> MadeFrom:
        """Weights are this record's if they came from the same course of training."""
        held_out = self.held_out_result(self.dataset).content if self.results else None
        return {"training": digest([self.history.get("train/loss"), held_out])}

    def for_run(self, run: Run) -> "Record":
        """Without what it holds of other test sets, which may be private."""
        if set(self.data) <= set(run.scored):
            return self
        results = {
            epoch: {name: x for name, x in by_dataset.items() if name in run.scored}
            for epoch, by_dataset in self.results.items()
        }
        data = {name: summary for name, summary in self.data.items() if name in run.scored}
        made_from = {key: x for key, x in self.made_from.items() if key in run.made_from}
        return self.model_copy(update={"results": results, "data": data, "made_from": made_from})
