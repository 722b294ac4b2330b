"""Taking over the MLflow experiments and runs that the first release logged.

It found an experiment by its name, marked a run with `medvqa.content`, and did not note what it
had written. So that is worked out here, from how it named things and when it logged them.
"""

import json
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.migrations.first_release import is_first_releases
from pipeline.store.digests import digest, sha256

Sql = Callable[..., list[Any]]

_KEY, _CONTENT, _NOTE_DIGEST = "medvqa.key", "medvqa.content", "medvqa.note"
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


def adopt_experiment(sql: Sql, profile: str, artifacts: Path) -> str | None:
    """The profile's experiment, if the first release made one. Its runs get their notes.

    A renamed one is known by its artifacts' folder. Each rename made it start another.
    """
    experiments = sql(
        "SELECT experiment_id, artifact_location FROM experiments WHERE experiment_id IN "
        "(SELECT experiment_id FROM runs JOIN tags USING (run_uuid) WHERE key = ?) "
        "ORDER BY lifecycle_stage = 'active' DESC, experiment_id DESC",
        _CONTENT,
    )
    ending = "/" + "/".join(artifacts.as_uri().split("/")[-3:])
    found = next((number for number, place in experiments if place.endswith(ending)), None)
    if found is None:
        return None
    runs = sql(
        "SELECT run_uuid, start_time FROM runs JOIN tags USING (run_uuid) "
        "WHERE experiment_id = ? AND key = ? "
        "AND run_uuid NOT IN (SELECT run_uuid FROM tags WHERE key = ?)",
        found,
        _KEY,
        _WRITTEN,
    )
    for run, start in runs:
        _adopt_run(sql, run, start, artifacts)
    return str(found)


class Training(NamedTuple):
    """A record's id, and what stays the same when the record or its row is renamed."""

    id: str
    start: int
    dataset: str
    seed: str
    held_out_accuracy: float | None


def _is_run_of(sql: Sql, run: str, training: Training) -> bool:
    params = dict(sql("SELECT key, value FROM params WHERE run_uuid = ?", run))
    metrics = dict(sql("SELECT key, value FROM latest_metrics WHERE run_uuid = ?", run))
    logged = params.get("dataset"), params.get("seed"), metrics.get("held_out/accuracy")
    return logged == (training.dataset, training.seed, training.held_out_accuracy)


def follow_renamed_records(
    sql: Sql, experiment: str, logged: Collection[str], trainings: list[Training]
) -> None:
    """Someone who pulls the renamed records with git has no list of their former names."""
    ids = {training.id for training in trainings}
    query = (
        "SELECT run_uuid FROM runs JOIN tags USING (run_uuid) "
        "WHERE experiment_id = ? AND key = ? AND start_time = ? "
        "ORDER BY lifecycle_stage = 'active' DESC"
    )
    for training in (each for each in trainings if each.id not in logged):
        for (run,) in sql(query, experiment, _CONTENT, training.start):
            if _tags(sql, run)[_KEY] not in ids and _is_run_of(sql, run, training):
                update = "UPDATE tags SET value = ? WHERE run_uuid = ? AND key = ?"
                sql(update, training.id, run, _KEY)
                break
