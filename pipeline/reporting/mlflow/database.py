"""MLflow's SQLite database.

MLflow's client creates it and its experiments. The runs are written in plain SQL, because the
client takes seconds to import, is many times slower for each run, cannot remove a metric or a
parameter, and cannot change a run in one step.
"""

import logging
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from pipeline.errors import UserError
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
