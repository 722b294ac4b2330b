"""Filling MLflow's SQLite store from `reports/`, without duplicates."""

import json
import logging
import os
import sqlite3
from pathlib import Path
from typing import Any

from filelock import FileLock

from pipeline.console import say
from pipeline.errors import UserError
from pipeline.reporting.contents import CONTENTS
from pipeline.reporting.mlflow.entries import KEY, carry_over, upsert
from pipeline.reporting.mlflow.items import Item, report_items
from pipeline.store.digests import digest
from pipeline.store.documents import Document
from pipeline.store.files import atomic

PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}

VIEW = "scores"
"""The name of a saved view of the run list, whose own default shows no metric."""
_SCORES = ("test_held_out", "test_at_best_test_epoch", "published")
_COLUMNS = {
    "selectedColumns": ["attributes.`Dataset`", *(f"metrics.`{x}/accuracy`" for x in _SCORES)]
}


class Published(Document):
    """What was last published, so that a call with nothing new need not import MLflow."""

    stamp: str
    experiments: dict[str, str]


def _home(root: Path) -> Path:
    """`dvc exp run --temp` works in a copy under .dvc/tmp/exps, and drops what git ignores."""
    root = root.resolve()
    copies = (x for x in root.parents if x.parts[-3:] == (".dvc", "tmp", "exps"))
    return next((x.parents[2] for x in copies), root)


def database(root: Path) -> Path:
    return _home(root) / "mlruns" / "mlflow.db"


def tracking_uri(root: Path) -> str:
    return f"sqlite:///{database(root).as_posix()}"


def _runs(client: Any, experiment: str) -> list[Any]:
    return client.search_runs([experiment], max_results=50_000)


def _experiment(client: Any, name: str, artifacts: Path) -> str:
    """MLflow fixes an experiment's absolute path, so a project that has moved gets a new one."""
    found, former = client.get_experiment_by_name(name), f"{name} before a move"
    if found and found.lifecycle_stage != "active":
        client.restore_experiment(found.experiment_id)
    tags = {"mlflow.experimentKind": "custom_model_development"} | (found.tags if found else {})
    if found and found.artifact_location != artifacts.as_uri():
        client.rename_experiment(found.experiment_id, f"{former} ({found.experiment_id})")
        found = None
    current: str = (
        found.experiment_id if found else client.create_experiment(name, artifacts.as_uri(), tags)
    )
    for old in (x for x in client.search_experiments() if x.name.startswith(former)):
        for run in _runs(client, old.experiment_id):
            carry_over(client, run, current, artifacts)
        client.delete_experiment(old.experiment_id)
    return current


def _publish_profile(client: Any, profile: str, items: list[Item], artifacts: Path) -> str:
    experiment = _experiment(client, f"medvqa-{profile}", artifacts)
    client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{VIEW}", json.dumps(_COLUMNS))
    existing: dict[str, list[Any]] = {}
    for run in _runs(client, experiment):
        existing.setdefault(run.data.tags.get(KEY), []).append(run)
    for item in items:
        upsert(client, experiment, item, existing.get(item.key, []), artifacts)
    return experiment


def _create_database(store: Path) -> None:
    """MLflow builds its tables in many steps, and cannot open a database that has only some."""
    from mlflow import MlflowClient

    with atomic(store) as scratch:
        MlflowClient(f"sqlite:///{scratch.as_posix()}").search_experiments()


def _publish(root: Path, reports: dict[str, list[Item]], artifacts: Path) -> dict[str, str]:
    os.environ.update(PRIVATE)
    from mlflow import MlflowClient, MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    for logger in ("mlflow", "alembic"):
        logging.getLogger(logger).setLevel(logging.WARNING)
    store = database(root)
    try:
        if not store.exists():
            _create_database(store)
        client = MlflowClient(tracking_uri(root))
        return {
            profile: _publish_profile(client, profile, items, artifacts / profile)
            for profile, items in reports.items()
        }
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        raise UserError(
            f"{store} could not be written ({str(error).splitlines()[0]}). If the disk has no "
            "room, free some. Otherwise delete mlruns/: `dvc repro` rebuilds all but your notes."
        ) from None


def publish_reports(root: Path) -> dict[str, str]:
    """Publish the report of every profile that has one. Returns each profile's experiment id."""
    reports = {
        path.parent.name: list(report_items(path.parent))
        for path in sorted(root.glob(f"reports/*/{CONTENTS}"))
    }
    if _home(root) != root.resolve():  # an experiment's tables must not replace the project's
        reports = {name: [x for x in items if x.span] for name, items in reports.items()}
    store = database(root)
    artifacts = store.with_name("artifacts")
    artifacts.mkdir(parents=True, exist_ok=True)
    wanted = [
        (x.key, x.name, x.tags, x.description, x.content)
        for items in reports.values()
        for x in items
    ]

    def stamp() -> str:
        return digest([wanted, str(store), store.exists() and store.stat().st_mtime_ns])

    with FileLock(store.with_suffix(".lock")):
        last = Published.find(artifacts / "published.json")
        if last and last.stamp == stamp():
            return last.experiments
        say(f"Publishing to MLflow: {', '.join(reports)}")
        experiments = _publish(root, reports, artifacts)
        Published(stamp=stamp(), experiments=experiments).write(artifacts / "published.json")
        return experiments
