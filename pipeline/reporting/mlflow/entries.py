"""Bringing an experiment's runs in line with their items, around what the user has changed.

A hidden tag notes what was written to each run. Whatever differs from it is the user's, and stays.
Our metric values are told from theirs by their timestamp, which is the run's start.
"""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from pipeline.reporting.mlflow.experiments import NOTE, Experiment
from pipeline.reporting.mlflow.items import Item, Point, file_digest
from pipeline.store.digests import digest

KEY, WRITTEN, NAME = "medvqa.key", "mlflow.medvqa.written", "mlflow.runName"
_LONGEST_TAG = 5000


class Written(BaseModel):
    """
    Attributes:
        content: The digest of the whole item. It is empty while a change is under way.
        tags: The digest of each tag's value. The name and the description are tags too.
        files: The digest of each artifact.
        withdrawn: It was deleted by us, and not by the user.
    """

    content: str = ""
    tags: dict[str, str] = Field(default_factory=dict)
    params: list[str] = Field(default_factory=list)
    files: dict[str, str] = Field(default_factory=dict)
    withdrawn: bool = False


@dataclass
class Logged:
    """One of our runs, as the database has it."""

    id: str
    start: int
    deleted: bool = False
    written: Written = field(default_factory=Written)


def _now() -> int:
    return round(1000 * time.time())


class Entries:
    """The runs that we have logged to one experiment, by their items' keys."""

    def __init__(self, experiment: Experiment, only: str | None = None) -> None:
        self._experiment, self._database = experiment, experiment.database
        rows = self._database.sql(
            "SELECT keys.value, run_uuid, start_time, lifecycle_stage = 'deleted', notes.value "
            "FROM runs JOIN tags AS keys USING (run_uuid) JOIN tags AS notes USING (run_uuid) "
            "WHERE experiment_id = ? AND keys.key = ? AND notes.key = ? "
            "AND keys.value = coalesce(?, keys.value) "
            "ORDER BY lifecycle_stage = 'active', start_time",
            experiment.id,
            KEY,
            WRITTEN,
            only,
        )
        self.logged = {
            key: Logged(run, start, bool(deleted), Written.model_validate_json(written))
            for key, run, start, deleted, written in rows
        }

    def _folder(self, run: Logged) -> Path:
        return self._database.artifacts(self._experiment.profile) / run.id / "artifacts"

    def _tags(self, run: Logged) -> dict[str, str]:
        return dict(self._database.sql("SELECT key, value FROM tags WHERE run_uuid = ?", run.id))

    def _note(self, run: Logged) -> None:
        self._database.client.set_tag(run.id, WRITTEN, run.written.model_dump_json())

    def is_outdated(self, item: Item) -> bool:
        if (run := self.logged.get(item.key)) is None:
            return True
        if run.deleted:
            return run.written.withdrawn
        lost_files = bool(item.files) and not self._folder(run).exists()
        return run.written.content != item.content or lost_files

    def lacks_record(self, item: Item) -> bool:
        run = self.logged.get(item.key)
        return run is None or not run.written.files

    def update(self, item: Item) -> None:
        """Each step can be done again, so a run that was cut short is made whole next time."""
        from mlflow.entities import Metric, Param, RunTag

        client = self._database.client
        run = self.logged[item.key] = self.logged.get(item.key) or self._create(item)
        if run.deleted:
            client.restore_run(run.id)
            run.deleted = False
        tags, params = self._tags_to_set(run, item), self._params_to_set(run, item)
        points = self._points_to_log(run, item)
        run.written.content, run.written.withdrawn = "", False
        tags[WRITTEN] = run.written.model_dump_json()
        client.log_batch(
            run.id,
            params=[Param(*pair) for pair in params.items()],
            tags=[RunTag(*pair) for pair in tags.items()],
        )
        metrics = [Metric(x.metric, x.value, run.start, x.step) for x in points]
        client.log_batch(run.id, metrics)
        self._log_datasets(run, item)
        self._write_files(run, item)
        if item.status == "RUNNING":
            query = "UPDATE runs SET status = 'RUNNING', end_time = NULL WHERE run_uuid = ?"
            self._database.sql(query, run.id)
        else:
            client.set_terminated(run.id, item.status, _end(run, item))
        run.written.content = item.content
        self._note(run)

    def _create(self, item: Item) -> Logged:
        start = item.span[0] if item.span else _now()
        written = Written(tags={NAME: digest(item.name)})
        tags = {KEY: item.key, WRITTEN: written.model_dump_json()}
        created = self._database.client.create_run(self._experiment.id, start, tags, item.name)
        return Logged(created.info.run_id, start, written=written)

    def _tags_to_set(self, run: Logged, item: Item) -> dict[str, str]:
        """Those that the user has neither changed nor removed. Ours that have no use left go."""
        present, written, changed = self._tags(run), run.written.tags, {}
        wanted = item.tags | {NAME: item.name, NOTE: item.description}
        for key in dict.fromkeys([*wanted, *written]):
            if written.get(key) != (digest(present[key]) if key in present else None):
                continue
            if key not in wanted:
                self._database.client.delete_tag(run.id, key)
                del written[key]
            elif (value := wanted[key][:_LONGEST_TAG]) != present.get(key):
                changed[key], written[key] = value, digest(value)
        return changed

    def _params_to_set(self, run: Logged, item: Item) -> dict[str, str]:
        sql = self._database.sql
        present = dict(sql("SELECT key, value FROM params WHERE run_uuid = ?", run.id))
        for key in run.written.params:
            if key in present and present[key] != item.params.get(key):
                sql("DELETE FROM params WHERE run_uuid = ? AND key = ?", run.id, key)
                del present[key]
        ours = [key for key in item.params if key not in present or key in run.written.params]
        run.written.params = ours
        return {key: item.params[key] for key in ours if key not in present}

    def _points_to_log(self, run: Logged, item: Item) -> list[Point]:
        """A curve that has only grown is added to. Otherwise all our values are replaced."""
        sql, ours = self._database.sql, "WHERE run_uuid = ? AND timestamp = ?"
        present = set(sql(f"SELECT key, step, value FROM metrics {ours}", run.id, run.start))
        if present <= set(item.points) and (present or not item.span):
            return [point for point in item.points if point not in present]
        for table in ("latest_metrics", "metrics"):
            sql(f"DELETE FROM {table} {ours}", run.id, run.start)
        run.start = item.span[0] if item.span else _now()
        sql("UPDATE runs SET start_time = ? WHERE run_uuid = ?", run.start, run.id)
        return item.points

    def _log_datasets(self, run: Logged, item: Item) -> None:
        from mlflow.entities import Dataset, DatasetInput

        source = json.dumps({"tags": {}})
        inputs: list[Any] = [
            DatasetInput(Dataset(name, content, "code", source))
            for name, content in item.datasets.items()
        ]
        if inputs:
            self._database.client.log_inputs(run.id, inputs)

    def _write_files(self, run: Logged, item: Item) -> None:
        folder, written = self._folder(run), run.written.files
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

    def _is_untouched(self, run: Logged) -> bool:
        tags = {key: digest(x) for key, x in self._tags(run).items() if key not in (KEY, WRITTEN)}
        files = {
            path.name: file_digest(path.read_bytes())
            for path in self._folder(run).rglob("*")
            if path.is_file()
        }
        own_values = self._database.sql(
            "SELECT key FROM metrics WHERE run_uuid = ?1 AND timestamp != ?2 "
            "UNION SELECT key FROM params WHERE run_uuid = ?1",
            run.id,
            run.start,
        )
        same_files = files.items() <= run.written.files.items()
        return tags == run.written.tags and same_files and not own_values

    def withdraw(self, key: str) -> None:
        """Delete a page that the report no longer has, unless the user has added to it."""
        run = self.logged[key]
        if not run.deleted and self._is_untouched(run):
            run.written.withdrawn, run.deleted = True, True
            self._note(run)
            self._database.client.delete_run(run.id)


def _end(run: Logged, item: Item) -> int:
    if item.span:
        return max(run.start, item.span[1])
    return run.start if item.status == "FINISHED" else _now()
