"""Bringing every run of a study to a record, or to a reason why it has none."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial

from pipeline.config.common import GLOVE
from pipeline.config.params import Gpus
from pipeline.config.plan_files import Run, Status, StudyPlan, with_members
from pipeline.console import progress_bar, say
from pipeline.errors import FULL_DISK, Unavailable, UserError
from pipeline.runs.capacity import too_large
from pipeline.runs.files import RunFiles, missing_data
from pipeline.runs.privacy import public_twin
from pipeline.runs.record import Record
from pipeline.store.files import atomic, free_bytes, make_way, remove
from pipeline.store.project import Project
from pipeline.workflow.executors import local_gpus, run_locally, run_on_slurm
from pipeline.workflow.progress import StudyProgress, Watcher, outcome_line


def lacks_weights(files: RunFiles, record: Record) -> bool:
    return record.state == "finished" and files.weights_of(record) is None


def settled_status(project: Project, plan: StudyPlan, weights: Collection[str]) -> Status | None:
    """What `train` would report, if it would have nothing to do. `weights` must be kept."""
    status = Status()
    for run in plan.distinct_runs:
        files = RunFiles.of(project, run)
        record = files.usable_record(plan.reuse)
        if record is None or not files.is_reported(record):
            return None
        if run.id in weights and lacks_weights(files, record):
            return None
        status.ready[run.id] = record.finished
    status.ready = dict(sorted(status.ready.items()))
    return status


@dataclass
class StudyTraining:
    """`weights` are the runs whose weights a later stage needs.

    Problems are keyed by run, or by run and scored dataset.
    """

    project: Project
    plan: StudyPlan
    weights: Collection[str] = ()
    watchers: list[Watcher] = field(default_factory=list)
    status: Status = field(default_factory=Status)

    @cached_property
    def gpus(self) -> Gpus | None:
        return local_gpus(self.plan.execution)

    def _why_it_cannot_fit(self, run: Run) -> str | None:
        if run.disk > (free := free_bytes(self.project.store)):
            return f"it needs {run.disk / 1e9:,.1f} GB in the store, and {free / 1e9:,.1f} are free"
        return too_large([run], self.gpus) if self.plan.execution.executor == "local" else None

    def _take(self, run: Run, record: Record) -> None:
        RunFiles.of(self.project, run).adopt(record)
        self.status.ready[run.id] = record.finished
        if run.private and (twin := public_twin(run)):
            files = RunFiles.of(self.project, twin)
            files.adopt(files.usable_record(self.plan.reuse) or record)

    def _pending(self, runs: list[Run], weights: Collection[str]) -> list[Run]:
        """Those of `runs` that must be trained, and can be. The others go in the status."""
        pending = []
        for planned in runs:
            missing = missing_data(self.project, planned)
            run = planned.scored_on(x for x in planned.scored if x not in missing)
            if record := RunFiles.of(self.project, planned).usable_record(self.plan.reuse):
                run = planned if planned.dataset in missing else run
            else:
                for dataset, error in missing.items():
                    self.status.note(f"{run.id}/{dataset}", error)
            files = RunFiles.of(self.project, run)
            if record := record or files.usable_record(self.plan.reuse):
                self._take(run, record)
                if run.id not in weights or not lacks_weights(files, record):
                    continue
            if run.dataset in missing:
                self.status.note(run.id, missing[run.dataset])
            elif cause := self._why_it_cannot_fit(run):
                self.status.note(run.id, Unavailable(f"skipped: {cause}"))
                say(f"{run.label}: skipped: {cause}")
            else:
                pending.append(run)
        return pending

    def _ending(self, run: Run, how: str) -> Record | str:
        """The record of a run whose process has ended, or why it has none."""
        files = RunFiles.of(self.project, run)
        record = files.usable_record(self.plan.reuse)
        if record and not (run.keep_weights and lacks_weights(files, record)):
            self._take(run, record)
            return record
        cause = files.failure.read_text("utf-8").splitlines()[0] if files.failure.exists() else how
        full = files.folder.exists() and shutil.disk_usage(files.folder).free < 2**20
        if full or cause == FULL_DISK:  # every further run would fail too
            raise UserError(FULL_DISK)
        self.status.note(run.id, UserError(f"failed: {cause}"))
        return f"failed: {cause} (see {files.folder})"

    def _execute(self, runs: list[Run]) -> None:
        is_local = self.plan.execution.executor == "local"
        execute = partial(run_locally, gpus=self.gpus) if is_local else run_on_slurm
        for run in runs:
            files = RunFiles.of(self.project, run)
            remove(files.failure)
            remove(files.progress)
        with progress_bar() as bar:
            progress = StudyProgress(bar, self.project, self.plan.name, runs, self.watchers)
            for ended in execute(self.project, runs, self.plan.execution, self.plan.reuse):
                progress.refresh()
                for run, how in ended:
                    ending = self._ending(run, how)
                    if isinstance(ending, str):
                        progress.end(run, ending, None)
                    else:
                        progress.end(run, outcome_line(run, ending), ending)

    def run(self) -> Status:
        runs = [run for run in self.plan.distinct_runs if not run.awaited]
        ensembles = self._pending([run for run in runs if run.members], ())
        members = {member.id: member for run in ensembles for member in run.members}
        singles = {run.id: run for run in runs if not run.members}
        to_train = self._pending(list((members | singles).values()), {*self.weights, *members})
        if runs:
            count = len(to_train) + len(ensembles)
            read = len(self.status.ready.keys() - {run.id for run in to_train})
            blocked = len({run.id for run in runs} | set(members)) - read - count
            without = f", {blocked} that cannot be" if blocked else ""
            say(f"{self.plan.name}: {read} runs read from records, {count} to train{without}")
        if to_train:
            self._execute(sorted(to_train, key=lambda run: run.seed))  # a whole table, early
        for run in ensembles:
            if lacking := [member for member in run.members if member.id in self.status.problems]:
                self.status.note(run.id, Unavailable(f"it lacks {lacking[0].label}"))
        if ensembles := [run for run in ensembles if run.id not in self.status.problems]:
            self._execute(ensembles)
        for run in self.plan.runs:
            if lacking_trials := [x for x in run.awaited if x in self.status.problems]:
                error = self.status.error(lacking_trials[0])
                self.status.note(run.id, type(error)(f"a trial of its search: {error}"))
        planned = {run.id for run in runs}
        self.status.ready = {x: y for x, y in sorted(self.status.ready.items()) if x in planned}
        return self.status


def _may_know_other_words(project: Project, run: Run) -> bool:
    """Weights from an earlier release have the words of every test set that they were scored on."""
    if run.settings.text.vectors in (None, GLOVE):
        return False
    record = Record.find(RunFiles.of(project, run).local_record)
    return record is not None and not set(record.data) <= set(run.scored)


def share_weights(project: Project, plans: list[StudyPlan]) -> None:
    """Copy the weights that `dvc push` should send, and remove the copies that it should not."""
    folder = project.shared_weights("").parent
    folder.mkdir(parents=True, exist_ok=True)
    pushed = {
        run.id: run
        for plan in plans
        for run in with_members(plan.runs)
        if run.id in plan.pushed and not _may_know_other_words(project, run)
    }
    for planned in pushed.values():
        files = RunFiles.of(project, planned)
        if not (files.weights.exists() or files.pulled_weights.exists()):
            continue
        record = files.finished_record()
        if record is None or (path := files.weights_of(record)) is None:
            continue
        if not files.is_weights_of(files.pulled_weights, record):
            make_way(files.pulled_weights)
            with atomic(files.pulled_weights) as scratch:
                shutil.copyfile(path, scratch)
    for path in folder.glob("*.safetensors"):
        if path.stem not in pushed and (project.store / path.stem / "weights.safetensors").exists():
            remove(path)
