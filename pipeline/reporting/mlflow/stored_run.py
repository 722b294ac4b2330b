"""One run's rows in MLflow's tables."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self
from uuid import uuid4

from pipeline.reporting.mlflow.database import Database
from pipeline.reporting.mlflow.experiments import Experiment
from pipeline.reporting.mlflow.items import Point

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
