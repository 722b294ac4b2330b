"""Where a run's files lie, and whether it still has to be trained."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.params import Reuse
from pipeline.config.plan_files import Run
from pipeline.project import Project
from pipeline.runs.record import Earlier, Record


@dataclass(frozen=True)
class RunFiles:
    """The record in `reports/`, and the run's folder in the store, filled by training here."""

    record: Path
    folder: Path

    @classmethod
    def of(cls, project: Project, run: Run) -> "RunFiles":
        return cls(project.records / f"{run.id}.json", project.store / run.id)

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
        """Holds the share of the training that is done."""
        return self.folder / "progress"

    @property
    def failure(self) -> Path:
        """Holds one line on why the last attempt failed, then the traceback."""
        return self.folder / "failure.txt"

    @property
    def lock(self) -> Path:
        return self.folder / "lock"

    def usable_record(self, run: Run, reuse: Reuse, scored: Collection[str]) -> Record | None:
        """The record that makes training needless, if there is one that covers `scored`."""
        for path in (self.own_record,) if reuse is False else (self.record, self.own_record):
            record = Record.find(path)
            current = record and (reuse is True or record.shared_code == run.shared_code)
            if record and current and set(scored) <= set(record.data):
                return record
        return None

    def adopt(self, record: Record) -> None:
        """Make `record` the reported one. One that it replaces is kept, and compared with it."""
        old = Record.find(self.record)
        if old and old.finished == record.finished:
            return
        if old:
            old.write(self.folder / f"replaced-{old.finished.replace(':', '')}.json")
            metrics = {rule: old.metrics(rule, old.dataset) for rule in old.selected}
            earlier = Earlier(
                commit=old.commit, metrics=metrics, hardware=old.hardware, hashes=old.hashes
            )
            record = record.model_copy(update={"earlier": earlier})
        record.write(self.record)

    def trained_here(self, record: Record) -> bool:
        own = Record.find(self.own_record)
        return own is not None and own.finished == record.finished
