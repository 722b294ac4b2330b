"""Where runs are published: the project's own store, or the one in MLFLOW_TRACKING_URI."""

import getpass
import logging
import os
import re
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

from filelock import FileLock

from pipeline.console import say
from pipeline.errors import UserError
from pipeline.store.files import atomic, write_text
from pipeline.store.project import Project

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
PROFILE, OWNER, SUPERSEDED = "medvqa.profile", "medvqa.project", "superseded"
# By default MLflow waits for a server that hangs for a quarter of an hour.
_PATIENCE = {"MLFLOW_HTTP_REQUEST_TIMEOUT": "10", "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1"}
TRAINING_VIEW = "workflowType=machine_learning"
_KIND = {"mlflow.experimentKind": "custom_model_development"}


def _client(uri: str) -> Any:
    os.environ.update(NO_TELEMETRY | _PATIENCE | os.environ)
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
    from mlflow import MlflowClient

    for logger in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(logger).setLevel(logging.ERROR)
    return MlflowClient(uri)


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{path.as_posix()}"


def without_password(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def runs_address(server: str, experiment: str) -> str:
    """The page of an experiment's runs, without the superseded ones."""
    search = f"tags.{SUPERSEDED} IS NULL"
    query = f"{TRAINING_VIEW}&{urlencode({'searchFilter': search})}"
    return f"{without_password(server).rstrip('/')}/#/experiments/{experiment}/runs?{query}"


@dataclass(frozen=True)
class Store:
    project: Project
    uri: str

    @classmethod
    def local(cls, project: Project) -> Self:
        return cls(project, _sqlite_uri(project.database))

    @classmethod
    def chosen(cls, project: Project) -> Self:
        """The one that takes the runs on public data."""
        return cls(project, project.tracking_uri) if project.tracking_uri else cls.local(project)

    @property
    def is_local(self) -> bool:
        return self == self.local(self.project)

    @property
    def folder(self) -> Path:
        """It has the local store, and the locks for any store."""
        return self.project.database.parent

    @cached_property
    def client(self) -> Any:
        return _client(self.uri)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Let one process at a time add runs, and turn any failure into a message."""
        if not (ignore := self.folder / ".gitignore").exists():  # it holds private results
            write_text(ignore, "*\n", listed=False)
        with FileLock(self.folder / "mlflow.lock"):
            try:
                if self.is_local:
                    self._prepare()
                yield
            except Exception as error:  # MLflow passes on those of its drivers and artifact stores
                raise UserError(self._explain(error)) from None

    def _explain(self, error: Exception) -> str:
        cause = without_password(" ".join(str(error).split()))[:200] or type(error).__name__
        if not self.is_local:
            return f"MLflow at {without_password(self.uri)} failed ({cause})."
        return (
            f"{self.project.database} could not be written ({cause}). If the disk has no room, "
            "free some. Otherwise move mlruns/ away: `dvc repro` rebuilds all but what you added "
            "in MLflow."
        )

    def _prepare(self) -> None:
        """Create the database or, if another MLflow last used it, back it up and upgrade it."""
        from mlflow import MlflowException

        path, mark, installed = self.project.database, self.folder / "version", version("mlflow")
        if not path.exists():  # MLflow cannot open a database whose creation was cut short
            with atomic(path, listed=False) as scratch:
                _client(_sqlite_uri(scratch))
        elif mark.exists() and mark.read_text("utf-8") == installed:
            return
        else:
            if not (backup := path.with_name(f"{path.name}.before-{installed}")).exists():
                with (
                    atomic(backup, listed=False) as scratch,
                    closing(sqlite3.connect(path)) as source,
                    closing(sqlite3.connect(scratch)) as copy,
                ):
                    source.backup(copy)
            try:
                _client(self.uri)
            except MlflowException:
                say(f"Upgrading MLflow's store. A copy is kept as {backup}.")
                upgrade = [sys.executable, "-m", "mlflow", "db", "upgrade", self.uri]
                subprocess.run(upgrade, capture_output=True, check=True)
        write_text(mark, installed, listed=False)

    def experiment(self) -> Any:
        """Return the profile's experiment, which is created if there is none. It may be deleted.

        On a server, each user's project folder has its own, so that none supersedes another's runs.
        """
        from mlflow.entities import ViewType

        project, location = self.project, None
        tags = {PROFILE: project.profile}
        if self.is_local:
            location = (self.folder / "artifacts" / project.profile).as_uri()
        else:
            tags[OWNER] = f"{getpass.getuser()}/{project.home.name}"
        search = f"tags.`{PROFILE}` != ''"
        for experiment in self.client.search_experiments(ViewType.ALL, filter_string=search):
            if tags.items() <= experiment.tags.items():
                if location and location != experiment.artifact_location:
                    _follow_move(project.database, experiment, location)
                return experiment
        names = (f"medvqa-{project.profile}" + f" ({x})" * (x > 1) for x in count(1))
        name = next(x for x in names if self.client.get_experiment_by_name(x) is None)
        return self.client.get_experiment(
            self.client.create_experiment(name, location, _KIND | tags)
        )


def _follow_move(database: Path, experiment: Any, location: str) -> None:
    """MLflow keeps absolute paths to artifacts, and its client cannot change them."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        for table, column in (("runs", "artifact_uri"), ("experiments", "artifact_location")):
            connection.execute(
                f"UPDATE {table} SET {column} = ?2 || substr({column}, length(?1) + 1) "
                f"WHERE experiment_id = ?3 AND instr({column} || '/', ?1 || '/') = 1",
                (experiment.artifact_location, location, experiment.experiment_id),
            )
