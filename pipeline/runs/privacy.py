"""Keeping what is made from a user's dataset out of git and out of `dvc push`."""

from pathlib import Path

from pipeline.config.plan_files import Run, StudyPlan, with_members
from pipeline.console import say
from pipeline.runs.record import Record
from pipeline.store.files import move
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
        "user_datasets": {
            name: pinned for name, pinned in plan.user_datasets.items() if pinned.entry.share
        },
    }
    return plan.model_copy(update=shown)


def _results(side: Project, run: Run) -> list[Path]:
    kinds = (side.record, side.details, side.evidence, side.added_scores, side.robustness)
    return [path_of(run.id) for path_of in kinds]


def _data_files(project: Project, run: Run) -> list[tuple[Path, Path]]:
    """For each file of the run's own datasets, its path on the wrong side and on the right one."""
    pairs = []
    for data in run.data:
        if data.table.user_dataset:
            here, other = (
                project.with_visibility(data.table.private),
                project.with_visibility(not data.table.private),
            )
            pairs.append((other.audit(data.table.key), here.audit(data.table.key)))
            for ref in data.refs:
                twin = ref.model_copy(update={"private": not ref.private})
                pairs.append((twin.path(project), ref.path(project)))
                pairs.append((twin.note_path(project), ref.note_path(project)))
    return pairs


def _is_misplaced(project: Project, run: Run) -> bool:
    """A run on public data rightly has a record on each side, if it has a private test set."""
    record = Record.find(project.with_visibility(not run.private).record(run.id))
    if record is None:
        return False
    if run.private:
        return any(data.table.private and data.table.dataset in record.data for data in run.data)
    return set(record.data) <= set(run.scored)


def move_private_results(project: Project, plans: list[StudyPlan]) -> None:
    """Once a dataset's `share` has changed, its results and features change sides."""
    pairs = []
    for plan in plans:
        for name, pinned in plan.user_datasets.items():
            private = not pinned.entry.share
            pairs.append(
                (
                    project.with_visibility(not private).pinned(name),
                    project.with_visibility(private).pinned(name),
                )
            )
        runs = with_members(plan.whole().runs) if plan.user_datasets else []
        for run in runs:
            pairs += _data_files(project, run)
            if _is_misplaced(project, run):
                other, here = (
                    project.with_visibility(not run.private),
                    project.with_visibility(run.private),
                )
                pairs += zip(_results(other, run), _results(here, run), strict=True)
                if run.private:
                    pairs.append(
                        (other.timing(plan.name, run.dataset), here.timing(plan.name, run.dataset))
                    )
    moved = [old for old, new in dict.fromkeys(pairs) if old != new and move(old, new)]
    if moved:
        say(f"Moved {len(moved):,} files, such as {moved[0]}, as their datasets' `share` says.")
