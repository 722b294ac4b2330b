"""MLflow's SQLite database.

MLflow's client creates it and its experiments. The runs are written in plain SQL, because the
client takes seconds to import, is many times slower for each run, cannot remove a metric or a
parameter, and cannot change a run in one step.
"""

import json
import logging
import math
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self
from uuid import uuid4

from filelock import FileLock

from pipeline.errors import UserError
from pipeline.report.mlflow.items import Point
from pipeline.store.digests import digest
from pipeline.store.files import atomic, write_text

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
_WAIT_SECONDS = 60


def tracking_uri(path: Path) -> str:
    return f"sqlite:///{path.as_posix()}"


def _client(path: Path) -> Any:
    os.environ.update(NO_TELEMETRY)
    from mlflow import MlflowClient

    for logger in ("mlflow", "alembic"):
        logging.getLogger(logger).setLevel(logging.WARNING)
    return MlflowClient(tracking_uri(path))


def _failures() -> tuple[type[Exception], ...]:
    from mlflow import MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    return MlflowException, SQLAlchemyError, sqlite3.Error


@dataclass
class Database:
    """`sql` and `transaction` work inside `writing`."""

    path: Path
    _connection: sqlite3.Connection = field(init=False, repr=False, compare=False)

    @cached_property
    def client(self) -> Any:
        return _client(self.path)

    def artifacts(self, profile: str) -> Path:
        return self.path.with_name("artifacts") / profile

    def sql(self, statement: str, *values: object) -> list[Any]:
        return self._connection.execute(statement, values).fetchall()

    def sql_for_each(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(statement, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.sql("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def _create(self) -> None:
        """MLflow builds its tables in many steps, and cannot open a database that has only some."""
        with atomic(self.path, listed=False) as scratch:
            _client(scratch).search_experiments()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """For one process at a time. The database is created if there is none."""
        ignore = self.path.with_name(".gitignore")
        if not ignore.exists():  # it holds what is made from private data
            write_text(ignore, "*\n", listed=False)
        with FileLock(self.path.with_suffix(".lock")):
            try:
                if not self.path.exists():
                    self._create()
                self._connection = sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None)
                with closing(self._connection):
                    yield
            except _failures() as error:  # called only once there is an error
                raise UserError(
                    f"{self.path} could not be written ({str(error).splitlines()[0]}). If the disk "
                    "has no room, free some. Otherwise move mlruns/ away: `dvc repro` rebuilds all "
                    "but what you added in MLflow."
                ) from None


PROFILE = "medvqa.profile"
NOTE, NOTE_DIGEST = "mlflow.note.content", "mlflow.medvqa.note"
_KIND = {"mlflow.experimentKind": "custom_model_development"}


@dataclass(frozen=True)
class Experiment:
    database: Database
    profile: str
    id: str
    deleted: bool

    @classmethod
    def of(cls, database: Database, profile: str) -> "Experiment":
        """It is created if there is none."""
        found = database.sql(
            "SELECT experiment_id, lifecycle_stage, artifact_location FROM experiments "
            "JOIN experiment_tags USING (experiment_id) WHERE key = ? AND value = ?",
            PROFILE,
            profile,
        )
        if not found:
            _start(database, profile)
            return cls.of(database, profile)
        number, stage, location = found[0]
        _follow_move(database, number, location, database.artifacts(profile).as_uri())
        return cls(database, profile, str(number), stage == "deleted")

    def describe(self, text: str) -> None:
        """A description that the user has edited stays."""
        query = "SELECT key, value FROM experiment_tags WHERE experiment_id = ?"
        tags = dict(self.database.sql(query, self.id))
        is_ours = tags.get(NOTE_DIGEST) == (digest(tags[NOTE]) if NOTE in tags else None)
        if is_ours and tags.get(NOTE) != text:
            with self.database.transaction():
                _set_tag(self.database, self.id, NOTE, text)
                _set_tag(self.database, self.id, NOTE_DIGEST, digest(text))


def _set_tag(database: Database, experiment: str, key: str, value: str) -> None:
    insert = "INSERT OR REPLACE INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, ?)"
    database.sql(insert, key, value, experiment)


def _start(database: Database, profile: str) -> None:
    taken = {name for (name,) in database.sql("SELECT name FROM experiments")}
    name, number = f"medvqa-{profile}", 1
    while name in taken:  # by one of the user's own
        number += 1
        name = f"medvqa-{profile} ({number})"
    location = database.artifacts(profile).as_uri()
    database.client.create_experiment(name, location, _KIND | {PROFILE: profile})


def _follow_move(database: Database, experiment: int, old: str, new: str) -> None:
    """MLflow keeps absolute paths. The experiment's changes last, so a cut-short move is redone."""
    if old == new:
        return
    for table, column in (("runs", "artifact_uri"), ("experiments", "artifact_location")):
        database.sql(
            f"UPDATE {table} SET {column} = ?2 || substr({column}, length(?1) + 1) "
            f"WHERE experiment_id = ?3 AND instr({column} || '/', ?1 || '/') = 1",
            old,
            new,
            experiment,
        )


NAME = "mlflow.runName"
Table = Literal["tags", "params"]


@dataclass(frozen=True)
class StoredRun:
    experiment: Experiment
    id: str

    @classmethod
    def create(cls, experiment: Experiment, start: int) -> Self:
        run = cls(experiment, uuid4().hex)
        experiment.database.sql(
            "INSERT INTO runs (run_uuid, experiment_id, start_time, artifact_uri, status, "
            "lifecycle_stage, source_type, source_name, entry_point_name, source_version, user_id) "
            "VALUES (?, ?, ?, ?, 'RUNNING', 'active', 'UNKNOWN', '', '', '', 'unknown')",
            run.id,
            experiment.id,
            start,
            run.folder.as_uri(),
        )
        return run

    @property
    def _database(self) -> Database:
        return self.experiment.database

    @property
    def folder(self) -> Path:
        return self._database.artifacts(self.experiment.profile) / self.id / "artifacts"

    def state(self) -> tuple[int, str]:
        """Its start and its status."""
        query = "SELECT start_time, status FROM runs WHERE run_uuid = ?"
        ((start, status),) = self._database.sql(query, self.id)
        return start, status

    def set_state(self, start: int, end: int | None, status: str) -> None:
        update = "UPDATE runs SET start_time = ?, end_time = ?, status = ? WHERE run_uuid = ?"
        self._database.sql(update, start, end, status, self.id)

    def set_deleted(self, time: int | None) -> None:
        """None restores it."""
        update = "UPDATE runs SET lifecycle_stage = ?, deleted_time = ? WHERE run_uuid = ?"
        self._database.sql(update, "deleted" if time else "active", time, self.id)

    def values(self, table: Table) -> dict[str, str]:
        query = f"SELECT key, value FROM {table} WHERE run_uuid = ?"
        return dict(self._database.sql(query, self.id))

    def set(self, table: Table, key: str, value: str) -> None:
        insert = f"INSERT OR REPLACE INTO {table} (key, value, run_uuid) VALUES (?, ?, ?)"
        self._database.sql(insert, key, value, self.id)
        if (table, key) == ("tags", NAME):  # MLflow keeps the name twice
            self._database.sql("UPDATE runs SET name = ? WHERE run_uuid = ?", value, self.id)

    def remove(self, table: Table, key: str) -> None:
        self._database.sql(f"DELETE FROM {table} WHERE key = ? AND run_uuid = ?", key, self.id)

    def timestamps(self) -> list[int]:
        """Of its metrics' values."""
        query = "SELECT DISTINCT timestamp FROM metrics WHERE run_uuid = ?"
        return [timestamp for (timestamp,) in self._database.sql(query, self.id)]

    def remove_points(self, timestamp: int) -> None:
        for table in ("metrics", "latest_metrics"):
            delete = f"DELETE FROM {table} WHERE run_uuid = ? AND timestamp = ?"
            self._database.sql(delete, self.id, timestamp)

    def add_points(self, points: list[Point], timestamp: int) -> None:
        """A metric's latest value is the one at its highest step."""
        rows = [(*point, timestamp, self.id) for point in points if math.isfinite(point.value)]
        values = "(key, step, value, timestamp, run_uuid, is_nan) VALUES (?, ?, ?, ?, ?, 0)"
        self._database.sql_for_each(f"INSERT OR IGNORE INTO metrics {values}", rows)
        self._database.sql_for_each(
            f"INSERT INTO latest_metrics {values} ON CONFLICT (key, run_uuid) DO UPDATE "
            "SET (step, value, timestamp) = (excluded.step, excluded.value, excluded.timestamp) "
            "WHERE excluded.step > step",
            rows,
        )

    def set_dataset(self, name: str, content: str) -> None:
        """In place of any other of that name."""
        sql, experiment = self._database.sql, self.experiment.id
        sql(
            "INSERT OR IGNORE INTO datasets (dataset_uuid, experiment_id, name, digest, "
            "dataset_source_type, dataset_source) VALUES (?, ?, ?, ?, 'code', ?)",
            uuid4().hex,
            experiment,
            name,
            content,
            json.dumps({"tags": {}}),
        )
        query = "SELECT digest, dataset_uuid FROM datasets WHERE experiment_id = ? AND name = ?"
        versions = dict(sql(query, experiment, name))
        for dataset in (versions[other] for other in versions if other != content):
            sql("DELETE FROM inputs WHERE source_id = ? AND destination_id = ?", dataset, self.id)
        sql(
            "INSERT OR IGNORE INTO inputs (input_uuid, source_type, source_id, destination_type, "
            "destination_id) VALUES (?, 'DATASET', ?, 'RUN', ?)",
            uuid4().hex,
            versions[content],
            self.id,
        )
