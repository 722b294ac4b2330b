"""Filling MLflow's SQLite store from `reports/`, without duplicates."""

import logging
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from filelock import FileLock

from pipeline.config.base import Document
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.files import atomic, digest
from pipeline.reporting.contents import CONTENTS
from pipeline.reporting.mlflow.items import Item, report_items

PRIVATE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
KEY, CONTENT = "medvqa.key", "medvqa.content"
_PATHS = {"experiments": "artifact_location", "runs": "artifact_uri"}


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


def _create(client: Any, experiment: str, item: Item, tags: dict[str, str]) -> str:
    from mlflow.entities import Metric, Param

    start, end = item.span or (round(1000 * time.time()),) * 2
    run_id: str = client.create_run(experiment, start, tags, item.name).info.run_id
    client.log_batch(
        run_id,
        metrics=[Metric(name, value, end, step) for name, value, step in item.metrics],
        params=[Param(*pair) for pair in item.params.items()],
    )
    client.set_terminated(run_id, "FAILED" if tags.get("state") == "diverged" else "FINISHED", end)
    return run_id


def _upsert(client: Any, experiment: str, item: Item, old: list[Any], artifacts: Path) -> None:
    """Metrics cannot be overwritten, so a retrained run is replaced. Notes and tags carry over.

    The content tag is set last, so an entry that was cut short is redone.
    """
    tags = item.tags | {KEY: item.key, "mlflow.runName": item.name}
    content = item.content
    whole = [run for run in old if run.data.tags.get(CONTENT) == content]
    if reusable := whole if item.metrics else old:
        run_id, before = reusable[0].info.run_id, reusable[0].data.tags
    else:
        before = {k: x for run in old for k, x in run.data.tags.items() if k != CONTENT} | tags
        run_id = _create(client, experiment, item, before)
    if before.get(CONTENT) != content or not (artifacts / run_id).exists():
        for path in item.files:
            client.log_artifact(run_id, str(path))
    for name, value in (tags | {CONTENT: content}).items():
        if before.get(name) != value:
            client.set_tag(run_id, name, value)
    for run in old:
        if run.info.run_id != run_id:
            client.delete_run(run.info.run_id)


def _publish_profile(client: Any, profile: str, items: list[Item], artifacts: Path) -> str:
    name = f"medvqa-{profile}"
    found = client.get_experiment_by_name(name)
    if found and found.lifecycle_stage != "active":
        client.restore_experiment(found.experiment_id)
    kind = {"mlflow.experimentKind": "custom_model_development"}
    experiment: str = (
        found.experiment_id if found else client.create_experiment(name, artifacts.as_uri(), kind)
    )
    existing: dict[str, list[Any]] = {}
    for run in client.search_runs([experiment], max_results=50_000):
        existing.setdefault(run.data.tags.get(KEY), []).append(run)
    for item in items:
        _upsert(client, experiment, item, existing.get(item.key, []), artifacts)
    return experiment


def _create_database(store: Path) -> None:
    """MLflow builds its tables in many steps, and cannot open a database that has only some."""
    from mlflow import MlflowClient

    with atomic(store) as scratch:
        MlflowClient(f"sqlite:///{scratch.as_posix()}").search_experiments()


def _follow_move(store: Path, artifacts: Path) -> None:
    """MLflow stores absolute paths, and offers no call that changes them."""
    with closing(sqlite3.connect(store)) as connection, connection:
        found = connection.execute("SELECT experiment_id, name, artifact_location FROM experiments")
        for experiment, name, old in found.fetchall():
            new = (artifacts / name.removeprefix("medvqa-")).as_uri()
            if name.startswith("medvqa-") and old != new:
                for table, column in _PATHS.items():
                    change = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                    connection.execute(f"{change} WHERE experiment_id = ?", (old, new, experiment))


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
        _follow_move(store, artifacts)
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
        reports = {name: [x for x in items if x.metrics] for name, items in reports.items()}
    store = database(root)
    artifacts = store.with_name("artifacts")
    artifacts.mkdir(parents=True, exist_ok=True)
    wanted = [(x.key, x.name, x.tags, x.content) for items in reports.values() for x in items]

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
