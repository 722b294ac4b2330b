"""Bringing every run of a study to a record, or to a reason why it has none."""

from pipeline.config.plan import Run, Status, StudyPlan
from pipeline.console import progress_bar, say
from pipeline.evaluation.selection import held_out
from pipeline.project import Project
from pipeline.training.local import run_locally
from pipeline.training.record import Record
from pipeline.training.slurm import run_on_slurm
from pipeline.training.store import RunFiles


def _missing_data(project: Project, run: Run) -> dict[str, str]:
    """Why each of the run's datasets that is not ready is not."""
    tables, grids = (
        Status.find(path) or Status() for path in (project.prepared_status, project.features_status)
    )
    reasons = {}
    for ref in run.data:
        for status, wanted in ((grids, ref.grid), (tables, ref.table)):
            if wanted and wanted.key not in status.ready:
                reason = status.problems.get(
                    wanted.key, "it has not been prepared; run `dvc repro`"
                )
                reasons[ref.table.dataset] = reason
    return reasons


def _summary(record: Record) -> str:
    if record.state == "diverged":
        return "diverged; try a lower learning rate"
    rule = held_out(record.selected)
    return f"accuracy {record.metrics(rule, record.dataset)['accuracy']:.1f} ({rule})"


def _share_done(files: RunFiles) -> float:
    return float(files.progress.read_text()) if files.progress.exists() else 0.0


def _execute(project: Project, plan: StudyPlan, runs: list[Run], status: Status) -> None:
    files = {run.id: RunFiles.of(project, run) for run in runs}
    for run_files in files.values():
        run_files.failure.unlink(missing_ok=True)
        if not run_files.checkpoint.exists():
            run_files.progress.unlink(missing_ok=True)
    execute = run_on_slurm if plan.execution.executor == "slurm" else run_locally
    with progress_bar() as bar:
        task = bar.add_task(plan.name, total=len(runs))
        for ended in execute(project, runs, plan.execution, plan.reuse):
            for run, how in ended:
                own = files.pop(run.id)
                record = own.usable_record(run, plan.reuse, [ref.table.dataset for ref in run.data])
                if record:
                    status.ready[run.id], news = record.finished, _summary(record)
                else:
                    cause = own.failure.read_text().splitlines()[0] if own.failure.exists() else how
                    status.problems[run.id] = f"failed: {cause}"
                    news = f"failed: {cause} (see {own.folder})"
                say(f"[{len(runs) - len(files)}/{len(runs)}] {run.label}: {news}")
            done = len(runs) - len(files)
            bar.update(
                task,
                completed=done + sum(map(_share_done, files.values())),
                description=f"{plan.name}: {done} of {len(runs)} runs done",
            )


def train_study(project: Project, plan: StudyPlan) -> Status:
    """Train what has no usable record. Problems are keyed by run, or by run and scored dataset."""
    status, pending, read = Status(), [], 0
    for run in plan.distinct_runs:
        missing, files = _missing_data(project, run), RunFiles.of(project, run)
        ready = [ref for ref in run.data if ref.table.dataset not in missing]
        for dataset, reason in missing.items():
            status.problems[f"{run.id}/{dataset}"] = f"{dataset} is unavailable: {reason}"
        if record := files.usable_record(run, plan.reuse, [ref.table.dataset for ref in ready]):
            files.adopt(record)
            status.ready[run.id] = record.finished
            read += 1
        elif run.dataset in missing:
            status.problems[run.id] = status.problems[f"{run.id}/{run.dataset}"]
        else:
            pending.append(run.model_copy(update={"data": ready}))
    if plan.runs:
        blocked = len(plan.distinct_runs) - read - len(pending)
        without = f", {blocked} without data" if blocked else ""
        say(f"{plan.name}: {read} runs read from records, {len(pending)} to train{without}")
    if pending:
        _execute(project, plan, pending, status)
    return status
