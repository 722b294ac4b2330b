"""A run's files: its inputs, its record, and its folder in a store that projects may share."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from pipeline.config.plan_files import Run, SourceStatus, Status, with_members
from pipeline.config.refs import Ref, TableRef
from pipeline.config.registry import code_of, edits_to, revisions_of
from pipeline.datasets.catalogue import dataset_of
from pipeline.datasets.user.checked import predictions_digest
from pipeline.errors import Unavailable, UserError
from pipeline.runs.record import Earlier, Record
from pipeline.store.digests import digest, is_fresh, require_planned
from pipeline.store.documents import Document
from pipeline.store.fingerprints import file_digest
from pipeline.store.project import Project

if TYPE_CHECKING:
    import pandas as pd


def why_missing(project: Project, ref: Ref, dataset: str) -> UserError | None:
    if ref.is_made(project):
        return None
    status = Status.so_far(project.status(ref.stage))
    subject = f"{dataset} is" if isinstance(ref, TableRef) else f"the features for {dataset} are"
    if ref.key not in status.problems:
        return Unavailable(f"{subject} unavailable: it has not been prepared; run `dvc repro`")
    error = status.error(ref.key)
    return type(error)(f"{subject} unavailable: {error}")


def missing_data(project: Project, run: Run) -> dict[str, UserError]:
    """Why each of the run's datasets that is not ready is not. The earliest stage's cause wins."""
    errors: dict[str, UserError] = {}
    for each in with_members([run]):
        for data in each.data:
            for ref in data.refs:
                if error := why_missing(project, ref, data.table.dataset):
                    errors.setdefault(data.table.dataset, error)
            if each.kind == "model" and not each.settings.blind:
                try:
                    SourceStatus.so_far(project.sources).whole_folder(
                        dataset_of(data.table).sources[0]
                    )
                except Unavailable as lacking:
                    errors.setdefault(data.table.dataset, lacking)
    return errors


def with_data(project: Project, run: Run) -> Run:
    """The run with those of its further test sets that are ready. Its own dataset must be."""
    missing = missing_data(project, run)
    if run.dataset in missing:
        raise missing[run.dataset]
    return run.scored_on(name for name in run.scored if name not in missing)


def require_planned_code(project: Project, run: Run) -> None:
    """Load the run's code, and refuse it if it or a file that it reads has been edited."""
    edits_to.cache_clear()
    shared = [key.removeprefix("revision/") for key in run.revisions]
    if run.code:
        now = code_of(run.settings, lambda name: file_digest(name, project.root))
        require_planned(run.code | run.revisions, now | revisions_of(shared))
    if run.predictions:
        planned, label = str(run.settings.made_elsewhere), run.predictions.label
        require_planned(
            {label: planned}, {label: predictions_digest(run.predictions, project.root)}
        )


def run_tables(project: Project, run: Run) -> dict[str, "pd.DataFrame"]:
    from pipeline.datasets.prepared import read_table

    return {data.table.dataset: read_table(project, data.table) for data in run.data}


def scored_table(project: Project, run: Run, dataset: str) -> "pd.DataFrame":
    """The whole table. A fresh record's predictions follow its test rows."""
    from pipeline.datasets.prepared import read_table

    ref = run.data[run.scored.index(dataset)].table
    if error := why_missing(project, ref, dataset):
        raise error
    return read_table(project, ref)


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
        record = project.with_visibility(run.private).record(run.id)
        return cls(run, record, project.store / run.id, project.shared_weights(run.id))

    @property
    def local_record(self) -> Path:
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
        return reported or Record.fresh(self.local_record, inputs)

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
        own = Record.find(self.local_record)
        return own is not None and own.finished == record.finished

    @staticmethod
    def is_weights_of(path: Path, record: Record) -> bool:
        """Whether the file has the very weights that gave the record's held-out predictions."""
        if not path.exists():
            return False
        from safetensors import SafetensorError

        from pipeline.store.documents import read_notes

        try:
            return is_fresh(read_notes(path)["made_from"], record.weights_inputs)
        except SafetensorError:
            return False

    def weights_of(self, record: Record) -> Path | None:
        paths = (self.weights, self.pulled_weights)
        return next((path for path in paths if self.is_weights_of(path, record)), None)


class StoreUser(Document):
    """The runs and feature grids that one project plans now, by profile, and has ever planned."""

    planned: dict[str, list[str]] = Field(default_factory=dict)
    ever: list[str] = Field(default_factory=list)


def _path(project: Project) -> Path:
    """A store inside the project moves with it, so that project is not known by its path."""
    root = project.root.resolve()
    name = "owner" if project.store.resolve().is_relative_to(root) else digest(str(root))
    return project.store / "projects" / f"{name}.json"


def note_use(project: Project, names: Collection[str]) -> None:
    user = StoreUser.find(_path(project)) or StoreUser()
    planned, ever = user.planned | {project.profile: sorted(names)}, sorted({*user.ever, *names})
    if (planned, ever) != (user.planned, user.ever):
        StoreUser(planned=planned, ever=ever).write(_path(project))


def ours_alone(project: Project) -> set[str]:
    """What this project has planned at some time, and no other project plans now."""
    own = _path(project)
    names = set((StoreUser.find(own) or StoreUser()).ever)
    for path in own.parent.glob("*.json"):
        if path != own and re.fullmatch("owner|[0-9a-f]{12}", path.stem):
            names.difference_update(*StoreUser.read(path).planned.values())
    return names
