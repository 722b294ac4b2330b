"""Bringing every run of a study to a record, or to a reason why it has none."""

import shutil

import pandas as pd

from pipeline.config.params import Reuse
from pipeline.config.plan_files import ReportPlan, Run, Status, StudyPlan, with_members
from pipeline.console import progress_bar, say
from pipeline.datasets.prepared import read_table
from pipeline.datasets.table import part, table_hash
from pipeline.errors import FULL_DISK, UserError
from pipeline.evaluation.selection import held_out
from pipeline.ownership import remove
from pipeline.project import Project
from pipeline.runs.capacity import too_large
from pipeline.runs.local import run_locally
from pipeline.runs.progress import StudyProgress
from pipeline.runs.record import Record
from pipeline.runs.slurm import run_on_slurm
from pipeline.runs.store import RunFiles


def chosen_plans(project: Project) -> list[StudyPlan]:
    """Those of the studies that `only` leaves in."""
    studies = ReportPlan.read(project.report_plan).studies
    return [StudyPlan.read(project.study_plan(study)) for study in studies]


def whole_plans(project: Project) -> list[StudyPlan]:
    """Those of all studies, with the runs that `only` leaves out."""
    studies = ReportPlan.read(project.report_plan).all_studies
    return [StudyPlan.read(project.study_plan(study)).whole() for study in studies]


def read_inputs(project: Project) -> list[Status]:
    """What `prepare`, `features` and `pretrain` made."""
    paths = (project.prepared_status, project.features_status, project.pretrained_status)
    return [Status.so_far(path) for path in paths]


def missing_data(run: Run, inputs: list[Status], tables_only: bool = False) -> dict[str, str]:
    """Why each of the run's datasets that is not ready is not. The earliest stage's cause wins."""
    tables, features, pretrained = inputs
    reasons = {}
    for ref in (ref for each in with_members([run]) for ref in each.data):
        stored = ((features, x) for x in (ref.vectors, ref.text, ref.grid))
        later = (pretrained, ref.pretraining), *stored
        for status, wanted in (*(() if tables_only else later), (tables, ref.table)):
            if wanted and wanted.key not in status.ready:
                reason = status.problems.get(
                    wanted.key, "it has not been prepared; run `dvc repro`"
                )
                name = ref.table.dataset
                subject = f"{name} is" if status is tables else f"the features for {name} are"
                reasons[name] = f"{subject} unavailable: {reason}"
    return reasons


def with_data(project: Project, run: Run) -> Run:
    """The run without its further test sets, which may be absent. Its own dataset must be there."""
    if reason := missing_data(run, read_inputs(project)).get(run.dataset):
        raise UserError(reason)
    return run.model_copy(update={"data": run.data[:1]})


def finished_record(project: Project, run: Run) -> Record | None:
    record = Record.find(RunFiles.of(project, run).record)
    return record if record and record.state == "finished" else None


def scored_rows(project: Project, run: Run, record: Record, dataset: str) -> pd.DataFrame:
    """The test rows that the record's predictions follow."""
    if reason := missing_data(run, read_inputs(project), tables_only=True).get(dataset):
        raise UserError(reason)
    table = read_table(project.prepared, run.data[run.scored.index(dataset)].table)
    if table_hash(table) != record.data[dataset].hash:
        raise UserError(f"{dataset} has changed since its record; `reuse: current` retrains it")
    return part(table, "test")


def _summary(record: Record) -> str:
    if record.state == "diverged":
        return "diverged; try a lower learning rate"
    rule = held_out(record.selected)
    return f"accuracy {record.metrics(rule, record.dataset)['accuracy']:.1f} ({rule})"


def _note_ending(run: Run, files: RunFiles, how: str, reuse: Reuse, status: Status) -> str:
    """Enter a run whose process has ended in `status`, and say how it went."""
    if record := files.usable_record(run, reuse, run.scored):
        status.ready[run.id] = record.finished
        return _summary(record)
    cause = files.failure.read_text("utf-8").splitlines()[0] if files.failure.exists() else how
    if files.folder.exists() and shutil.disk_usage(files.folder).free < 2**20:
        cause = FULL_DISK
    if cause == FULL_DISK:  # every further run would fail too
        raise UserError(FULL_DISK)
    status.problems[run.id] = f"failed: {cause}"
    return f"failed: {cause} (see {files.folder})"


def _execute(project: Project, plan: StudyPlan, runs: list[Run], status: Status) -> None:
    for files in (RunFiles.of(project, run) for run in runs):
        remove(files.failure)
        if not files.checkpoint.exists():
            remove(files.progress)
    execute = run_on_slurm if plan.execution.executor == "slurm" else run_locally
    with progress_bar() as bar:
        progress = StudyProgress(bar, project, plan.name, runs)
        for ended in execute(project, runs, plan.execution, plan.reuse):
            for run, how in ended:
                files = RunFiles.of(project, run)
                progress.end(run, _note_ending(run, files, how, plan.reuse, status))
            progress.refresh()


def _pending(project: Project, plan: StudyPlan, runs: list[Run], status: Status) -> list[Run]:
    """Those of `runs` that have no usable record and can be trained. The others go in `status`."""
    inputs, pending = read_inputs(project), []
    for run in runs:
        missing, files = missing_data(run, inputs), RunFiles.of(project, run)
        ready = [ref for ref in run.data if ref.table.dataset not in missing]
        for dataset, reason in missing.items():
            status.problems[f"{run.id}/{dataset}"] = reason
        if record := files.usable_record(run, plan.reuse, [ref.table.dataset for ref in ready]):
            files.adopt(record)
            status.ready[run.id] = record.finished
        elif run.dataset in missing:
            status.problems[run.id] = status.problems[f"{run.id}/{run.dataset}"]
        elif plan.execution.executor == "local" and (cause := too_large(run.memory)):
            status.problems[run.id] = f"skipped: {cause}"
            say(f"{run.label}: skipped: {cause}")
        else:
            pending.append(run.model_copy(update={"data": ready}))
    return pending


def train_study(project: Project, plan: StudyPlan) -> Status:
    """Train what has no usable record. Problems are keyed by run, or by run and scored dataset."""
    status, planned = Status(), {run.id for run in plan.runs}
    pending = _pending(project, plan, plan.distinct_runs, status)
    members = {x.id: x for run in pending for x in run.members if x.id not in planned}
    pending += _pending(project, plan, [*members.values()], status)
    if plan.runs:
        read = len(status.ready)
        blocked = len(planned) + len(members) - read - len(pending)
        without = f", {blocked} that cannot be" if blocked else ""
        say(f"{plan.name}: {read} runs read from records, {len(pending)} to train{without}")
    if singles := [run for run in pending if not run.members]:
        _execute(project, plan, singles, status)
    for run in pending:
        if failed := next((x for x in run.members if x.id in status.problems), None):
            status.problems[run.id] = f"it lacks {failed.label}"
    if ensembles := [run for run in pending if run.members and run.id not in status.problems]:
        _execute(project, plan, ensembles, status)
    return status
