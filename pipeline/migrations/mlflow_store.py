"""Taking over the MLflow experiments and runs that the first release logged.

It found an experiment by its name, marked a run with `medvqa.content`, and did not note what it
had written. So that is worked out here, from how it named things and when it logged them.
"""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.migrations.first_release import is_first_releases
from pipeline.store.digests import digest, sha256
from pipeline.store.files import is_ours
from pipeline.store.project import Project

Sql = Callable[..., list[Any]]

_KEY, _CONTENT, _NOTE_DIGEST = "medvqa.key", "medvqa.content", "medvqa.note"
_PROFILE = "medvqa.profile"
_NAME, _NOTE, _WRITTEN = "mlflow.runName", "mlflow.note.content", "mlflow.medvqa.written"
_TAGS = (
    *(_CONTENT, _NOTE_DIGEST, "data", "kind", "title", "studies", "row", "rows", "method"),
    *("state", "commit", "made_elsewhere", "device", "cpu", "instructions", "precision"),
    *("threads", "torch", "python", "kernels"),
)


def _tags(sql: Sql, run: str) -> dict[str, str]:
    return dict(sql("SELECT key, value FROM tags WHERE run_uuid = ?", run))


def _has_our_name(tags: dict[str, str]) -> bool:
    patterns = {
        "run": rf"{re.escape(tags.get('method', ''))}( \(.*\))? on .+, seed \d+",
        "table": f"Table: {re.escape(tags.get('studies', ''))}",
        "report": "Report",
    }
    pattern = patterns.get(tags.get("kind", ""))
    return bool(pattern and re.fullmatch(rf"{pattern}( \(synthetic data\))?", tags.get(_NAME, "")))


def _our_tags(tags: dict[str, str]) -> dict[str, str]:
    ours = [key for key in _TAGS if key in tags]
    if _has_our_name(tags):
        ours.append(_NAME)
    if _NOTE in tags and digest(tags[_NOTE]) == tags.get(_NOTE_DIGEST):
        ours.append(_NOTE)
    return {key: digest(tags[key]) for key in ours}


def _our_files(folder: Path, tags: dict[str, str]) -> list[Path]:
    """The user may have added another of the pipeline's files, which is then theirs."""
    files = [path for path in folder.glob("*") if is_first_releases(path)]
    if tags.get("kind") == "run":  # its record, which may have been renamed since
        return files if len(files) == 1 else [path for path in files if path.stem == tags[_KEY]]
    return [path for path in files if path.name.startswith(tags.get("studies", ""))]


def _our_params(sql: Sql, run: str, files: list[Path]) -> list[str]:
    """They were the dataset, the seed and all the settings in its record."""
    groups = {"dataset", "seed"}
    for record in (path for path in files if path.suffix == ".json"):
        groups |= set(json.loads(record.read_bytes())["settings"])
    keys = [key for (key,) in sql("SELECT key FROM params WHERE run_uuid = ?", run)]
    return [key for key in keys if key.partition(".")[0] in groups]


def _adopt_run(sql: Sql, run: str, start: int, artifacts: Path) -> None:
    """Our metrics were logged before any of the user's, and all with one timestamp."""
    tags = _tags(sql, run)
    ((first,),) = sql("SELECT min(timestamp) FROM metrics WHERE run_uuid = ?", run)
    if tags.get("kind") == "run" or first == start:
        for table in ("latest_metrics", "metrics"):
            update = f"UPDATE {table} SET timestamp = ? WHERE run_uuid = ? AND timestamp = ?"
            sql(update, start, run, first)
    files = _our_files(artifacts / run / "artifacts", tags)
    written = {
        "tags": _our_tags(tags),
        "params": _our_params(sql, run, files),
        "files": {path.name: sha256(path)[:12] for path in files},
    }
    note = json.dumps(written)
    sql("INSERT INTO tags (key, value, run_uuid) VALUES (?, ?, ?)", _WRITTEN, note, run)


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


def _adopt_experiment(sql: Sql, experiment: int, project: Project) -> None:
    runs = sql(
        "SELECT run_uuid, start_time FROM runs JOIN tags USING (run_uuid) "
        "WHERE experiment_id = ? AND key = ? "
        "AND run_uuid NOT IN (SELECT run_uuid FROM tags WHERE key = ?)",
        *(experiment, _KEY, _WRITTEN),
    )
    for run, start in runs:
        _adopt_run(sql, run, start, project.database.with_name("artifacts") / project.profile)
    insert = "INSERT INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, ?)"
    sql(insert, _PROFILE, project.profile, experiment)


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
                _adopt_experiment(sql, experiment, Project(profile, root))
                _follow_records(sql, experiment, Project(profile, root))
    except sqlite3.Error as error:
        raise UserError(
            f"{database} could not be upgraded ({error}); move mlruns/ away to go on."
        ) from None
