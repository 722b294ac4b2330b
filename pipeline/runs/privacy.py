"""Keeping what is made from a user's dataset out of git and out of `dvc push`."""

import io
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from pipeline.config.plan_files import Run, StudyPlan, with_members
from pipeline.config.user_datasets import UserDataset
from pipeline.console import say
from pipeline.datasets.catalogue import BUILT
from pipeline.runs.measurements import with_siblings
from pipeline.runs.record import Record
from pipeline.store.files import move, remove, scratch_path
from pipeline.store.project import Project


def public_twin(run: Run) -> Run | None:
    """The run without its private test sets, if it was trained on public data."""
    if run.data[0].table.private:
        return None
    return run.scored_on(data.table.dataset for data in run.data if not data.table.private)


def _public_runs(runs: list[Run]) -> list[Run]:
    return [twin for run in runs if (twin := public_twin(run) if run.private else run)]


def has_private_runs(plan: StudyPlan) -> bool:
    return any(run.private for run in plan.runs)


def public_view(plan: StudyPlan) -> StudyPlan:
    """The study as a report that is committed may show it."""
    shown = {
        "runs": _public_runs(plan.runs),
        "all_runs": None if plan.all_runs is None else _public_runs(plan.all_runs),
        "timed_runs": _public_runs(plan.timed_runs),
        "trials": [trial for trial in plan.trials if not trial.run.private],
        "user_datasets": {
            name: pinned for name, pinned in plan.user_datasets.items() if pinned.entry.share
        },
    }
    return plan.model_copy(update=shown)


def _results(project: Project, run: str) -> list[Path]:
    kinds = (project.record, project.details, project.evidence, project.added_scores)
    return [*(path_of(run) for path_of in kinds), *with_siblings(project.robustness(run))]


def _move(paths: Iterable[Path], old: Path, new: Path) -> list[Path]:
    """Move each from the folder `old` to the same place in `new`, and return those that moved."""
    return [path for path in paths if old != new and move(path, new / path.relative_to(old))]


def _say_moved(moved: list[Path]) -> None:
    if moved:
        say(f"Moved {len(moved):,} files, such as {moved[0]}, as their datasets' `share` says.")


def move_shared_results(project: Project, plans: list[StudyPlan]) -> None:
    """Once a dataset has `share: true`, what is planned on it leaves the private folders."""
    private, results, data_files = project.with_visibility(private=True), [], []
    for plan in (plan for plan in plans if plan.user_datasets):
        results += [private.pinned(name) for name, x in plan.user_datasets.items() if x.entry.share]
        for run in with_members(plan.whole().distinct_runs):
            for data in (x for x in run.data if x.table.user_dataset and not x.table.private):
                results.append(private.audit(data.table.key))
                hidden = [ref.model_copy(update={"private": True}) for ref in data.refs]
                data_files += [
                    x for ref in hidden for x in (ref.path(project), ref.note_path(project))
                ]
            record = None if run.private else Record.find(private.record(run.id))
            if record and set(record.data) <= set(run.scored):  # or it has a private test set too
                results += _results(private, run.id)
                results += with_siblings(private.timing(plan.name, run.dataset))
    moved = _move(dict.fromkeys(results), private.reports, project.reports)
    _say_moved(moved + _move(dict.fromkeys(data_files), private.derived, project.derived))


def _made_from(paths: Iterable[Path], names: set[str]) -> list[Path]:
    """Return the documents that state one of these datasets' rows or images as an input."""
    keys = {f"{kind}/{name}" for kind in ("rows", "images") for name in names}
    pattern = re.compile("|".join(re.escape(f'{key}": ') for key in keys).encode())
    return [path for path in paths if pattern.search(path.read_bytes())]


def _hide(project: Project, names: set[str]) -> list[Path]:
    private, reports = project.with_visibility(private=True), project.reports
    results = _made_from(reports.glob("audits/*.json"), names)
    for name in names:
        results.append(project.pinned(name))
        results += [x for y in (name, name + BUILT) for x in reports.glob(f"timings/*.{y}.*json")]
    moved = []
    for record in _made_from(project.records.glob("*.json"), names):
        results += reversed(_results(project, record.stem))  # the record shows what is left to move
        weights = project.shared_weights(record.stem)
        if (project.store / record.stem / "weights.safetensors").exists() and remove(weights):
            moved.append(weights)
        moved += _move([weights], project.derived, private.derived)
    folders = (project.prepared, project.cp_splits, project.features, project.pretrained)
    notes = _made_from((path for folder in folders for path in folder.glob("*.json")), names)
    data_files = [x for note in notes for x in (*note.parent.glob(f"{note.stem}.[!j]*"), note)]
    moved += _move(results, reports, private.reports)
    return moved + _move(data_files, project.derived, private.derived)


def hide_private_results(root: Path, datasets: Mapping[str, UserDataset]) -> set[str]:
    """Move all that was ever made from a private dataset, planned or not, to the private folders.

    Returns:
        The profiles in which something moved.
    """
    names, profiles = {name for name, entry in datasets.items() if not entry.share}, set()
    stored = (*root.glob("reports/*/runs"), *root.glob("data/*/plan")) if names else ()
    for project in (Project(name, root) for name in sorted({x.parent.name for x in stored})):
        if moved := _hide(project, names):
            project.hide_from_git()
            forget_pushed(project)
            _say_moved(moved)
            profiles.add(project.profile)
    return profiles


def forget_pushed(project: Project) -> None:
    """`dvc push` sends what dvc.lock lists, even once the files have moved. So unlist them."""
    from ruamel.yaml import YAML

    if not (path := project.root / "dvc.lock").exists():
        return
    lock, text = YAML().load(path), io.StringIO()
    for stage in ("prepare", "cp_splits", "features", "pretrain", "weights"):
        lock.get("stages", {}).pop(f"{stage}@{project.profile}", None)
    YAML().dump(lock, text)
    (scratch := scratch_path(path)).write_text(text.getvalue(), "utf-8")
    scratch.replace(path)
