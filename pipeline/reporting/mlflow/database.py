"""MLflow's SQLite database.

Its client does the writing, but takes seconds to import. So plain SQL finds what has changed. SQL
also does what the client cannot: remove a metric or a parameter, and follow a moved project.
"""

import logging
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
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
    path: Path

    @cached_property
    def client(self) -> Any:
        return _client(self.path)

    def artifacts(self, profile: str) -> Path:
        return self.path.with_name("artifacts") / profile

    def sql(self, statement: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self.path, _WAIT_SECONDS)) as connection, connection:
            return connection.execute(statement, values).fetchall()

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
                yield
            except _failures() as error:  # called only once there is an error
                raise UserError(
                    f"{self.path} could not be written ({str(error).splitlines()[0]}). If the disk "
                    "has no room, free some. Otherwise move mlruns/ away: `dvc repro` rebuilds all "
                    "but what you added in MLflow."
                ) from None
