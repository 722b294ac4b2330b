"""Bringing an experiment's runs in line with their items, around what the user has changed.

A hidden tag notes what was written to each run. Whatever differs from it is the user's, and stays.
Our metric values are told from theirs by their timestamp, which is the run's start.
"""

import time
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from pipeline.report.mlflow.database import NAME, NOTE, Experiment, StoredRun
from pipeline.report.mlflow.items import Item, file_digest
from pipeline.store.digests import digest

KEY, WRITTEN = "medvqa.key", "mlflow.medvqa.written"
_LONGEST_VALUE = 5000  # that every version of MLflow takes


class Written(BaseModel):
    """What we last wrote to a run.

    Attributes:
        content: The digest of the whole item.
        tags: The digest of each tag's value. The name and the description are tags too.
        files: The digest of each artifact.
        withdrawn: The run was deleted by us, and not by the user.
    """

    content: str = ""
    tags: dict[str, str] = Field(default_factory=dict)
    params: list[str] = Field(default_factory=list)
    files: dict[str, str] = Field(default_factory=dict)
    withdrawn: bool = False


def _now() -> int:
    return round(1000 * time.time())


@dataclass
class Logged:
    """One of our runs."""

    run: StoredRun
    deleted: bool = False
    written: Written = field(default_factory=Written)

    def update(self, item: Item) -> None:
        self._write_tags(item)
        self._write_params(item)
        self._write_points(item)
        self._write_files(item)
        for name, content in item.datasets.items():
            self.run.set_dataset(name, content)
        self.written.content = item.content
        self._set_withdrawn(False)

    def _set_withdrawn(self, withdrawn: bool) -> None:
        self.deleted = self.written.withdrawn = withdrawn
        self.run.set_deleted(_now() if withdrawn else None)
        self.run.set("tags", WRITTEN, self.written.model_dump_json())

    def _write_tags(self, item: Item) -> None:
        """But for those that the user has changed or removed. Ours that have no use left go."""
        present = {key: digest(value) for key, value in self.run.values("tags").items()}
        wanted, written = item.tags | {NAME: item.name, NOTE: item.description}, self.written.tags
        for key in dict.fromkeys([*wanted, *written]):
            if written.get(key) != present.get(key):
                continue
            if key in wanted:
                value = wanted[key][:_LONGEST_VALUE]
                self.run.set("tags", key, value)
                written[key] = digest(value)
            else:
                self.run.remove("tags", key)
                del written[key]

    def _write_params(self, item: Item) -> None:
        for key in self.written.params:
            self.run.remove("params", key)
        theirs = self.run.values("params")
        self.written.params = [key for key in item.params if key not in theirs]
        for key in self.written.params:
            self.run.set("params", key, item.params[key][:_LONGEST_VALUE])

    def _write_points(self, item: Item) -> None:
        """With the run's times, since its start is their timestamp."""
        earlier_start, earlier_status = self.run.state()
        start, end = item.span or (earlier_start if earlier_status == "RUNNING" else _now(), _now())
        self.run.set_state(start, None if item.status == "RUNNING" else end, item.status)
        self.run.remove_points(earlier_start)
        self.run.add_points(item.points, start)

    def _write_files(self, item: Item) -> None:
        folder, written = self.run.folder, self.written.files
        for name in dict.fromkeys([*item.files, *written]):
            path, data = folder / name, item.files.get(name)
            ours = (written.get(name), None if data is None else file_digest(data))
            if path.exists() and file_digest(path.read_bytes()) not in ours:
                continue
            if data is None:
                path.unlink(missing_ok=True)
                del written[name]
                continue
            folder.mkdir(parents=True, exist_ok=True)
            scratch = folder.with_name("partial")
            scratch.write_bytes(data)
            scratch.replace(path)
            written[name] = file_digest(data)

    def _is_untouched(self) -> bool:
        run, (start, _) = self.run, self.run.state()
        tags = {
            key: digest(x) for key, x in run.values("tags").items() if key not in (KEY, WRITTEN)
        }
        files = {x.name: file_digest(x.read_bytes()) for x in run.folder.rglob("*") if x.is_file()}
        return (
            tags == self.written.tags
            and files.items() <= self.written.files.items()
            and set(run.values("params")) <= set(self.written.params)
            and set(run.timestamps()) <= {start}
        )

    def withdraw(self) -> None:
        """Delete a page that the report no longer has, unless the user changed or restored it."""
        if not self.deleted and not self.written.withdrawn and self._is_untouched():
            with self.run.experiment.database.transaction():
                self._set_withdrawn(True)


class Entries:
    """The runs that we have logged to one experiment, by their items' keys."""

    def __init__(self, experiment: Experiment, only: str | None = None) -> None:
        self._experiment = experiment
        rows = experiment.database.sql(
            "SELECT keys.value, run_uuid, lifecycle_stage = 'deleted', notes.value "
            "FROM runs JOIN tags AS keys USING (run_uuid) JOIN tags AS notes USING (run_uuid) "
            "WHERE experiment_id = ? AND keys.key = ? AND notes.key = ? "
            "AND keys.value = coalesce(?, keys.value) "
            "ORDER BY lifecycle_stage = 'active', start_time",  # of two with one key, the last wins
            experiment.id,
            KEY,
            WRITTEN,
            only,
        )
        self.logged = {
            key: Logged(
                StoredRun(experiment, run), bool(deleted), Written.model_validate_json(note)
            )
            for key, run, deleted, note in rows
        }

    def is_outdated(self, item: Item) -> bool:
        if (logged := self.logged.get(item.key)) is None:
            return True
        if logged.deleted:
            return logged.written.withdrawn
        lost_files = bool(item.files) and not logged.run.folder.exists()
        return logged.written.content != item.content or lost_files

    def lacks_record(self, item: Item) -> bool:
        logged = self.logged.get(item.key)
        return logged is None or not logged.written.files

    def update(self, item: Item) -> None:
        with self._experiment.database.transaction():
            if item.key not in self.logged:
                run = StoredRun.create(self._experiment, _now())
                run.set("tags", KEY, item.key)
                self.logged[item.key] = Logged(run)
            self.logged[item.key].update(item)
