"""Where a run's files lie, and whether it still has to be trained."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from pipeline.config.plan_files import Run
from pipeline.project import Project
from pipeline.runs.record import Earlier, Record
from pipeline.store.documents import Document
from pipeline.store.freshness import is_fresh


class Progress(Document):
    """The history of a run that is in training."""

    history: dict[str, list[float]] = Field(default_factory=dict)

    @property
    def epochs(self) -> int:
        return len(self.history.get("train/loss", []))


@dataclass(frozen=True)
class RunFiles:
    """The record in `reports/`, and the run's folder in the store, filled by training here."""

    run: Run
    record: Path
    folder: Path
    pulled_weights: Path

    @classmethod
    def of(cls, project: Project, run: Run) -> "RunFiles":
        record = project.side(run.private).record(run.id)
        return cls(run, record, project.store / run.id, project.shared_weights(run.id))

    @property
    def own_record(self) -> Path:
        return self.folder / "record.json"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    @property
    def weights(self) -> Path:
        return self.folder / "weights.safetensors"

    @property
    def progress(self) -> Path:
        return self.folder / "progress.json"

    @property
    def failure(self) -> Path:
        """Holds one line on why the last attempt failed, then the traceback."""
        return self.folder / "failure.txt"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    def usable_record(self, reuse: bool = True) -> Record | None:
        """A fresh record, which makes training needless. Without `reuse`, one from this store."""
        inputs = self.run.made_from
        reported = Record.fresh(self.record, inputs) if reuse else None
        return reported or Record.fresh(self.own_record, inputs)

    def current_record(self) -> Record | None:
        """The reported one, if it is fresh for the dataset that it was trained on."""
        return Record.fresh(self.record, self.run.scored_on([]).made_from)

    def finished_record(self) -> Record | None:
        record = self.current_record()
        return record if record and record.state == "finished" else None

    def fresh_datasets(self, record: Record) -> list[str]:
        """Those on which the record's scores are up to date."""
        scored = [name for name in self.run.scored if name in record.data]
        return [x for x in scored if is_fresh(record.made_from, self.run.scored_on([x]).made_from)]

    def is_reported(self, record: Record) -> bool:
        reported = Record.fresh(self.record, self.run.made_from)
        return reported is not None and reported.finished == record.finished

    def adopt(self, record: Record) -> None:
        """Make `record` the reported one. One that it replaces is kept, and compared with it."""
        if self.is_reported(record):
            return
        record = record.for_run(self.run)
        if old := Record.find(self.record):
            old.write(self.folder / f"replaced-{old.finished.replace(':', '')}.json")
        if old and is_fresh(old.made_from, self.run.scored_on([]).made_from):
            metrics = {rule: old.metrics(rule, old.dataset) for rule in old.selected}
            earlier = Earlier(
                commit=old.commit, metrics=metrics, hardware=old.hardware, hashes=old.hashes
            )
            record = record.model_copy(update={"earlier": earlier})
        record.write(self.record)

    def trained_here(self, record: Record) -> bool:
        own = Record.find(self.own_record)
        return own is not None and own.finished == record.finished

    @staticmethod
    def is_weights_of(path: Path, record: Record) -> bool:
        """Whether the file has the very weights that gave the record's held-out predictions."""
        if not path.exists():
            return False
        from safetensors import SafetensorError

        from pipeline.store.tensor_notes import read_notes

        try:
            return is_fresh(read_notes(path)["made_from"], record.weights_inputs)
        except SafetensorError:
            return False

    def weights_of(self, record: Record) -> Path | None:
        paths = (self.weights, self.pulled_weights)
        return next((path for path in paths if self.is_weights_of(path, record)), None)
