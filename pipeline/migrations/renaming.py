"""Giving a profile's records today's names, and putting private ones out of git's way."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from pipeline.config.plan_files import Run
from pipeline.migrations.carrying import carry, discard
from pipeline.migrations.formats import is_unplaced
from pipeline.migrations.measurements import carry_measurements
from pipeline.migrations.placing import Placer
from pipeline.migrations.recognising import is_first_releases
from pipeline.project import Project
from pipeline.runs.privacy import public_twin
from pipeline.runs.record import Record
from pipeline.store.documents import Document
from pipeline.store.freshness import is_fresh
from pipeline.store.ownership import is_ours


class Renamed(Document):
    """Today's name of each run, by the first release's. A store or MLflow may still have that."""

    runs: dict[str, str] = Field(default_factory=dict)

    @staticmethod
    def path(project: Project) -> Path:
        return project.reports / "renamed.json"

    @classmethod
    def of(cls, project: Project) -> "Renamed":
        return cls.find(cls.path(project)) or cls()

    def add(self, project: Project, old: str, new: str) -> None:
        if self.runs.get(old) != new:
            self.runs = dict(sorted((self.runs | {old: new}).items()))
            self.write(self.path(project))


def unplaced_record(path: Path) -> Record | None:
    if not (is_first_releases(path) or is_ours(path)):
        return None
    record = Record.read(path)
    return record if is_unplaced(record.made_from) else None


@dataclass
class Renaming:
    """One profile's records.

    Attributes:
        placed: How many got their new names.
        stale: How many of those are stale.
        hidden: How many moved to the private side.
        left: The names of those that keep them.
    """

    placer: Placer
    renamed: Renamed
    placed: int = 0
    stale: int = 0
    hidden: int = 0
    left: list[str] = field(default_factory=list)

    def _side(self, record: Record) -> Project:
        return self.placer.project.side(any(map(self.placer.is_private, record.data)))

    def _leave(self, path: Path, record: Record) -> None:
        """It keeps its name, and a later `upgrade` tries it again."""
        side = self._side(record)
        carry_measurements(self.placer, record, side)
        if path != side.record(record.id) or is_first_releases(path):
            carry(record, path, side.record(record.id))
        self.left.append(record.id)

    def _write_public_twin(self, run: Run, record: Record) -> None:
        """A run on public data with a private test set has a record on each side."""
        twin = public_twin(run)
        if twin and not (path := self.placer.project.record(run.id)).exists():
            record.for_run(twin).write(path)

    def _rename(self, path: Path, old: Record) -> None:
        if (placed := self.placer.place(old, self.renamed.runs)) is None:
            return self._leave(path, old)
        run, record = placed
        self.renamed.add(self.placer.project, old.id, run.id)
        side = self._side(record)
        other = Record.find(side.record(run.id))
        if other and other.finished != record.finished:  # they differed in an unread setting
            return self._leave(path, old)
        if other is None:
            record.write(side.record(run.id))
        if side.private:
            self._write_public_twin(run, record)
        carry_measurements(self.placer, old, side, (run, record))
        discard(path)
        self.placed += 1
        self.stale += not is_fresh(record.made_from, run.scored_on([]).made_from)

    def run(self) -> None:
        """Ensembles come last, since their names are made of their members'."""
        project = self.placer.project
        folders = dict.fromkeys([project.records, project.side(True).records])
        paths = [path for folder in folders for path in sorted(folder.glob("*.json"))]
        records = {path: record for path in paths if (record := unplaced_record(path))}
        for path in sorted(records, key=lambda x: bool(records[x].settings.get("ensemble"))):
            self.hidden += path.parent != self._side(records[path]).records
            self._rename(path, records[path])
