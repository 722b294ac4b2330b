"""Giving the first release's records, measurements, weights and checkpoints today's names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import Field
from safetensors import SafetensorError

from pipeline.config.params import Params
from pipeline.config.plan_files import AddedMetric, Run
from pipeline.config.refs import TableRef
from pipeline.config.studies import TEXT_METRICS
from pipeline.datasets.table import PATIENT
from pipeline.errors import UserError
from pipeline.migrations.first_release import adopt, carry, discard, is_first_releases, move
from pipeline.migrations.formats import CODE, FINISHED, is_unplaced, upgraded_settings
from pipeline.migrations.placing import Placer, at_first_revisions, code_name, inputs_of, table_key
from pipeline.planning.plan import timed_runs
from pipeline.runs.files import RunFiles, note_use
from pipeline.runs.measurements import (
    AddedScores,
    Details,
    Evidence,
    RobustnessScores,
    Timing,
    added_metric,
    audited_from,
    measured_from,
    metric_inputs,
    score_key,
    timed_from,
    trial_inputs,
)
from pipeline.runs.privacy import public_twin
from pipeline.runs.record import NOT_DETERMINISTIC, Record
from pipeline.scoring.audit import Audit
from pipeline.store.digests import digest
from pipeline.store.documents import Document, Made
from pipeline.store.files import is_ours
from pipeline.store.fingerprints import source_hashes
from pipeline.store.project import Project
from pipeline.training.checkpoint import load_tensors, save_tensors
from pipeline.training.loop import checkpoint_inputs

Kind = TypeVar("Kind", bound=Made)

_OF_A_RUN: dict[str, type[Made]] = {
    "details": Details,
    "evidence": Evidence,
    "added": AddedScores,
    "robustness": RobustnessScores,
}


def _unplaced(
    project: Project, folder: str, name: str, kind: type[Kind]
) -> Iterator[tuple[Path, Kind]]:
    """`name` may be a pattern."""
    for reports in dict.fromkeys([project.reports, project.with_visibility(private=True).reports]):
        for path in sorted((reports / folder).glob(f"{name}.json")):
            if is_first_releases(path) or is_ours(path):
                document = kind.read(path)
                if is_unplaced(document.made_from):
                    yield path, document


def _users_metrics(params: Params, code: str) -> dict[str, AddedMetric]:
    """By name, if all are as they were. Those for sentences have been revised since."""
    *names, expected = code.split()
    functions = TEXT_METRICS | params.metrics
    for study in params.studies.values():
        functions |= study.metrics
    if not set(names) <= set(functions):
        return {}
    sentences = code_name(["free_text"])
    users = [name for name in names if functions[name] not in TEXT_METRICS.values()]
    try:
        sources = [
            (functions[x], source_hashes(functions[x], "metric") if x in users else sentences)
            for x in names
        ]
    except UserError:
        return {}
    return {x: added_metric(functions[x]) for x in users} if digest(sources) == expected else {}


def _name_by_function(params: Params, document: Made) -> None:
    """Added metrics were known by name. One whose code has changed is scored again."""
    if isinstance(document, AddedScores):
        by_name, document.metrics = document.metrics, {}
        for name, scores in by_name.items():
            if metric := _users_metrics(params, scores.made_from[CODE]).get(name):
                scores.made_from = metric_inputs(metric)
                document.metrics[metric.function] = scores
    if isinstance(document, Evidence):
        for key in [key for key, score in document.scores.items() if score.made_from]:
            score, (dataset, rule, name) = document.scores.pop(key), key.split("/")
            if metric := _users_metrics(params, score.made_from[CODE]).get(name):
                score.made_from = metric_inputs(metric)
                document.scores[score_key(dataset, rule, metric)] = score


def _has_patients(table: TableRef) -> bool:
    """Intervals and audits now go by them."""
    return table.user_dataset is not None and PATIENT in table.user_dataset.columns


def _place(params: Params, document: Made, run: Run, record: Record) -> None:
    """It stays stale if it describes another record, or if it would be measured otherwise now."""
    if document.made_from[FINISHED] != record.finished:
        return
    by_image = isinstance(document, Evidence | RobustnessScores)
    if by_image and any(_has_patients(data.table) for data in run.data):
        return
    inputs = measured_from(run, record)
    if isinstance(document, RobustnessScores):
        if document.made_from[CODE] != code_name(["robustness"]):
            return
        inputs = trial_inputs(run, record)
    document.made_from = at_first_revisions(inputs)
    _name_by_function(params, document)


def carry_measurements(
    placer: Placer, old: Record, place: Project, placed: tuple[Run, Record] | None = None
) -> None:
    """They follow their record to `place`, and to its new name if it has one."""
    name = placed[0].id if placed else old.id
    for folder, kind in _OF_A_RUN.items():
        for path, document in _unplaced(placer.project, folder, old.id, kind):
            if placed:
                _place(placer.params, document, *placed)
            carry(document, path, place.reports / folder / f"{name}.json")


def carry_timings(placer: Placer, renamed: dict[str, str]) -> None:
    for path, timing in _unplaced(placer.project, "timings", "*", Timing):
        study, _, dataset = path.stem.partition(".")
        plans = [plan for plan in placer.studies if plan.name == study]
        runs = [x for plan in plans for x in timed_runs(plan) if x.dataset == dataset]
        same_runs = {renamed.get(x) for x in timing.milliseconds} == {run.id for run in runs}
        if runs and same_runs and timing.steps and timing.full_size == plans[0].timed_at_full_size:
            timing.made_from = at_first_revisions(timed_from(runs))
            timing.milliseconds = {renamed[x]: ms for x, ms in timing.milliseconds.items()}
            timing.steps = {renamed[x]: steps for x, steps in timing.steps.items()}
        carry(
            timing,
            path,
            placer.project.with_visibility(placer.is_private(dataset)).timing(study, dataset),
        )


def carry_audits(placer: Placer) -> None:
    audits = list(_unplaced(placer.project, "audits", "*", Audit))
    planned_tables = (run.data[0].table for plan in placer.studies for run in plan.runs)
    tables = {table_key(x, placer.refs): x for x in planned_tables} if audits else {}
    for path, audit in audits:
        key, table = path.stem, tables.get(path.stem)
        place = placer.project.with_visibility(placer.is_private(key.rpartition("-")[0]))
        if table and not _has_patients(table):
            key, audit.made_from = table.key, at_first_revisions(audited_from(table))
        carry(audit, path, place.audit(key))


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
        hidden: How many moved to the private place.
    """

    placer: Placer
    renamed: Renamed
    placed: int = 0
    hidden: int = 0

    def _place_of(self, record: Record) -> Project:
        return self.placer.project.with_visibility(any(map(self.placer.is_private, record.data)))

    def _leave(self, path: Path, record: Record) -> None:
        """It keeps its name, and a later `upgrade` tries it again."""
        place = self._place_of(record)
        carry_measurements(self.placer, record, place)
        if path != place.record(record.id) or is_first_releases(path):
            carry(record, path, place.record(record.id))

    def _write_public_twin(self, run: Run, record: Record) -> None:
        """A run on public data with a private test set has a record on each place."""
        twin = public_twin(run)
        if twin and not (path := self.placer.project.record(run.id)).exists():
            record.for_run(twin).write(path)

    def _rename(self, path: Path, old: Record) -> None:
        if (placed := self.placer.place(old, self.renamed.runs)) is None:
            return self._leave(path, old)
        run, record = placed
        self.renamed.add(self.placer.project, old.id, run.id)
        place = self._place_of(record)
        other = Record.find(place.record(run.id))
        if other and other.finished != record.finished:  # they differed in an unread setting
            return self._leave(path, old)
        if other is None:
            record.write(place.record(run.id))
        if place.private:
            self._write_public_twin(run, record)
        carry_measurements(self.placer, old, place, (run, record))
        discard(path)
        self.placed += 1

    def run(self) -> None:
        """Ensembles come last, since their names are made of their members'."""
        project = self.placer.project
        folders = dict.fromkeys([project.records, project.with_visibility(private=True).records])
        paths = [path for folder in folders for path in sorted(folder.glob("*.json"))]
        records = {path: record for path in paths if (record := unplaced_record(path))}
        for path in sorted(records, key=lambda x: bool(records[x].settings.get("ensemble"))):
            self.hidden += path.parent != self._place_of(records[path]).records
            self._rename(path, records[path])


WEIGHTS, CHECKPOINT, RECORD = "weights.safetensors", "checkpoint.safetensors", "record.json"


def _run_folders(project: Project) -> list[Path]:
    return [x for x in sorted(project.store.glob("*")) if re.fullmatch("[0-9a-f]{12}", x.name)]


def _planned_runs(project: Project) -> Iterator[dict[str, Any]]:
    """As the first release last planned them. A run in training has no other account of itself."""
    for path in filter(is_first_releases, project.study_plan("*").parent.glob("*.json")):
        plan = json.loads(path.read_bytes())
        for run in plan.get("all_runs") or plan["runs"]:
            yield from run.get("members") or [run]


def _gave_the_record(folder: Path, record: Record) -> bool:
    """Weights that are newer were trained again, and a GPU then gives others."""
    repeats = record.hardware.get("kernels") != NOT_DETERMINISTIC
    return repeats or (folder / WEIGHTS).stat().st_mtime <= (folder / RECORD).stat().st_mtime


def _carry_weights(folder: Path, files: RunFiles, record: Record) -> None:
    if not (is_first_releases(folder / WEIGHTS) and _gave_the_record(folder, record)):
        return
    if not files.weights.exists():
        tensors, notes = load_tensors(folder / WEIGHTS)
        models = {key: x for key, x in record.made_from.items() if key.startswith("model/")}
        notes |= {"settings": record.settings, "models": models, "made_from": record.weights_inputs}
        save_tensors(files.weights, tensors, notes)
    if files.is_weights_of(files.weights, record):
        discard(folder / WEIGHTS)


def _carry_checkpoint(folder: Path, files: RunFiles) -> None:
    if not is_first_releases(folder / CHECKPOINT):
        return
    if not files.checkpoint.exists():
        tensors, notes = load_tensors(folder / CHECKPOINT)
        shared_code, *scored, keeps = re.findall(r"[^\s\[\]',]+", notes["made_from"][CODE])
        run = files.run.scored_on(scored).model_copy(update={"keep_weights": keeps == "True"})
        inputs = {key: x for key, x in checkpoint_inputs(run).items() if key not in run.made_from}
        notes["made_from"] = inputs | inputs_of(run, shared_code)
        save_tensors(files.checkpoint, tensors, notes)
    discard(folder / CHECKPOINT)


def _move_the_rest(folder: Path, target: Path) -> None:
    """Weights among them were never compared with a record, and so count as no record's."""
    discard(folder / "progress")
    for path in sorted(folder.iterdir()):
        if path.name != RECORD:
            move(path, target / path.name)


def _carry_trained(folder: Path, files: RunFiles, record: Record) -> None:
    """Its record goes last, since a second attempt needs it."""
    other = Record.find(files.local_record)
    if other and other.finished != record.finished:
        return
    record.write(files.local_record)
    with suppress(SafetensorError):
        _carry_weights(folder, files, record)
    discard(folder / CHECKPOINT)
    _move_the_rest(folder, files.folder)
    discard(folder / RECORD)


def _carry(placer: Placer, renamed: Renamed, folder: Path, planned: Run | None) -> None:
    project = placer.project
    if (folder / RECORD).exists():
        old = unplaced_record(folder / RECORD)
        if old and (placed := placer.place(old, renamed.runs)):
            renamed.add(project, old.id, placed[0].id)
            _carry_trained(folder, RunFiles.of(project, placed[0]), placed[1])
    elif planned:
        files = RunFiles.of(project, planned)
        with suppress(SafetensorError):
            _carry_checkpoint(folder, files)
        _move_the_rest(folder, files.folder)
    elif folder.name in renamed.runs:
        _move_the_rest(folder, project.store / renamed.runs[folder.name])


def _in_training(placer: Placer, run: dict[str, Any] | None) -> Run | None:
    if run is None:
        return None
    dataset, settings = run["data"][0]["table"]["dataset"], upgraded_settings(run["settings"])
    return placer.run(run["id"], dataset, run["seed"], settings)


def carry_run_folders(placer: Placer, renamed: Renamed) -> None:
    """Those of the placer's profile. Any other stays as it is."""
    planned = {run["id"]: run for run in _planned_runs(placer.project)}
    for folder in _run_folders(placer.project):
        if not any(map(is_first_releases, folder.iterdir())):
            continue
        try:
            with FileLock(folder / "lock", timeout=0):
                _carry(placer, renamed, folder, _in_training(placer, planned.get(folder.name)))
        except Timeout:
            raise UserError(f"{folder} is being trained. Upgrade once that has ended.") from None
        if {path.name for path in folder.iterdir()} <= {"lock"}:
            (folder / "lock").unlink(missing_ok=True)
            folder.rmdir()


def adopt_store(project: Project) -> None:
    """So that `clean` can free what no run needs. In a shared store it may be another project's."""
    if project.store.resolve().is_relative_to(project.root.resolve()):
        folders = _run_folders(project)
        paths = [path for x in (*folders, project.corrupted) for path in sorted(x.glob("*"))]
        left = [path for path in paths if is_first_releases(path)]
        grids = {x.stem.rsplit("-", 2)[0] for x in left if x.parent == project.corrupted}
        if left:
            note_use(project, grids | {folder.name for folder in folders})
        for path in left:
            adopt(path)
