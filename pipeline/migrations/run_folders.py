"""Giving the runs' folders in the store today's names, with their weights and checkpoints."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError

from pipeline.config.plan_files import Run
from pipeline.errors import UserError
from pipeline.migrations.carrying import adopt, discard, move
from pipeline.migrations.formats import CODE, upgraded_settings
from pipeline.migrations.placing import Placer, inputs_of
from pipeline.migrations.recognising import is_first_releases
from pipeline.migrations.renaming import Renamed, unplaced_record
from pipeline.project import Project
from pipeline.runs.record import NOT_DETERMINISTIC, Record
from pipeline.runs.store import RunFiles
from pipeline.runs.users import note_use
from pipeline.training.checkpoint import load_tensors, save_tensors
from pipeline.training.loop import checkpoint_inputs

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
    other = Record.find(files.own_record)
    if other and other.finished != record.finished:
        return
    record.write(files.own_record)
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
