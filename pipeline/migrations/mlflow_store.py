"""Taking over the MLflow experiments and runs that the first release logged.

It found an experiment by its name, and its records had other names. Its runs stay as they are.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.store.files import is_ours
from pipeline.store.project import Project

Sql = Callable[..., list[Any]]

_KEY, _CONTENT, _PROFILE = "medvqa.key", "medvqa.content", "medvqa.profile"


def unadopted_experiments(sql: Sql) -> dict[str, int]:
    """The first release's experiment of each profile that has none of today's.

    A renamed one is known by its artifacts' folder. Each rename made that release start another.
    """
    adopted = {name for (name,) in sql("SELECT value FROM experiment_tags WHERE key = ?", _PROFILE)}
    experiments = sql(
        "SELECT experiment_id, artifact_location FROM experiments WHERE experiment_id IN "
        "(SELECT experiment_id FROM runs JOIN tags USING (run_uuid) WHERE key = ?) "
        "ORDER BY lifecycle_stage = 'active', experiment_id",  # the last one wins
        _CONTENT,
    )
    by_folder = {place.rpartition("/mlruns/artifacts/")[2]: number for number, place in experiments}
    return {name: x for name, x in by_folder.items() if "/" not in name and name not in adopted}


def _follow_records(sql: Sql, experiment: int, project: Project) -> None:
    """Match runs that no list names to records, by their start, dataset, seed and score."""
    from pipeline.runs.record import Record

    folders = {project.with_visibility(private).records for private in (False, True)}
    records = {
        path.stem: Record.read(path) for x in folders for path in x.glob("*.json") if is_ours(path)
    }
    of_experiment = "FROM runs JOIN tags USING (run_uuid) WHERE experiment_id = ? AND key = ?"
    logged = {key for (key,) in sql(f"SELECT value {of_experiment}", experiment, _KEY)}
    for name in records.keys() - logged:
        record = records[name]
        end = round(1000 * datetime.fromisoformat(record.finished).timestamp())
        accuracy = (
            record.held_out_result(record.dataset).metrics["accuracy"] if record.results else None
        )
        query = (
            f"SELECT run_uuid, value {of_experiment} AND start_time = ? ORDER BY lifecycle_stage"
        )
        for run, key in sql(query, experiment, _KEY, end - round(1000 * record.seconds)):
            params = dict(sql("SELECT key, value FROM params WHERE run_uuid = ?", run))
            metrics = dict(sql("SELECT key, value FROM latest_metrics WHERE run_uuid = ?", run))
            stored = params.get("dataset"), params.get("seed"), metrics.get("held_out/accuracy")
            if key not in records and stored == (record.dataset, str(record.seed), accuracy):
                sql("UPDATE tags SET value = ? WHERE run_uuid = ? AND key = ?", name, run, _KEY)
                break


@contextmanager
def opened(database: Path) -> Iterator[Sql]:
    """Its changes are one transaction."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        yield lambda statement, *values: connection.execute(statement, values).fetchall()


def upgrade_mlflow_store(root: Path, renamed: dict[str, dict[str, str]]) -> None:
    """`renamed` has the new name of each renamed record, by profile."""
    if not (database := Project("", root).database).exists():
        return
    try:
        with opened(database) as sql:
            for old, new in (pair for names in renamed.values() for pair in names.items()):
                sql("UPDATE tags SET value = ? WHERE key = ? AND value = ?", new, _KEY, old)
            for profile, experiment in unadopted_experiments(sql).items():
                insert = "INSERT INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, ?)"
                sql(insert, _PROFILE, profile, experiment)
                _follow_records(sql, experiment, Project(profile, root))
    except sqlite3.Error as error:
        raise UserError(
            f"{database} could not be upgraded ({error}); move mlruns/ away to go on."
        ) from None
