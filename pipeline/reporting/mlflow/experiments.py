"""A profile's MLflow experiment. It is found by a tag, so the user may rename it."""

from dataclasses import dataclass

from pipeline.migrations.mlflow_store import adopt_experiment
from pipeline.reporting.mlflow.database import Database
from pipeline.store.digests import digest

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
    with database.transaction():
        if adopted := adopt_experiment(database.sql, profile, database.artifacts(profile)):
            _set_tag(database, adopted, PROFILE, profile)
            return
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
