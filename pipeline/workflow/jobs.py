"""All stored work as jobs, and the one test of whether a stage has anything to do.

A stage's status file has the digest of each done job's inputs, and is what later stages depend on
in dvc.yaml. `plan` removes a status that is out of date, and DVC then runs its stage.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pipeline.config.plan_files import DataPlan, Status
from pipeline.errors import UserError
from pipeline.store.digests import MadeFrom, digest, files_digest
from pipeline.store.project import Project


class Job(NamedTuple):
    """`is_made` says that its outputs exist, and carry the digests in `inputs`."""

    name: str
    inputs: MadeFrom
    is_made: bool = True


def _data_jobs(project: Project, stage: str) -> list[Job]:
    """One for each table, array of features or set of pre-trained weights."""
    refs = [ref for ref in DataPlan.read(project.data_plan).refs if ref.stage == stage]
    return [Job(ref.key, ref.inputs, ref.is_made(project)) for ref in refs]


def _files(folder: Path, patterns: tuple[str, ...]) -> Iterator[Path]:
    return (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())


def _result_jobs(project: Project, stage: str, patterns: tuple[str, ...]) -> list[Job]:
    """One for the whole stage. Its inputs are the plans, and all results that it reads or writes.

    So it runs again after a change of branch, or if a file has been deleted, and redoes only what
    is stale.
    """
    inputs = {"plans": files_digest(_files(project.data, ("plan/**/*.json",)), project.data)}
    for private in (False, True):
        folder = project.with_visibility(private).reports
        inputs["private" if private else "public"] = files_digest(_files(folder, patterns), folder)
    return [Job(stage, inputs)]


def _publishing_jobs(project: Project, stage: str) -> list[Job]:
    inputs = {
        "report": digest(ready(jobs_of(project, "report"))),
        "to": digest([str(project.database), project.tracking_uri]),
    }
    return [Job(stage, inputs, project.database.parent.exists())]


_MEASURED = tuple(
    f"{x}/*.json" for x in ("runs", "details", "evidence", "added", "audits", "timings")
)
_REPORTED = (*_MEASURED, "robustness/*.json", "*.*", "tables/*", "figures/*", "plots/*")
_JOBS: dict[str, Callable[[Project, str], list[Job]]] = {
    **dict.fromkeys(("prepare", "cp_splits", "features", "pretrain"), _data_jobs),
    "weights": partial(_result_jobs, patterns=("runs/*.json",)),
    "measure": partial(_result_jobs, patterns=_MEASURED),
    "robustness": partial(_result_jobs, patterns=("runs/*.json", "robustness/*.json")),
    "report": partial(_result_jobs, patterns=_REPORTED),
    "publish": _publishing_jobs,
}
STAGES_WITH_JOBS = tuple(_JOBS)


def jobs_of(project: Project, stage: str) -> list[Job]:
    return _JOBS[stage](project, stage)


def ready(jobs: list[Job]) -> dict[str, str]:
    return {job.name: digest(job.inputs) for job in jobs if job.is_made}


def finish(project: Project, stage: str, status: Status | None = None) -> None:
    """Write the stage's status, with the problems that it has had."""
    status = status or Status()
    status.ready = ready(jobs_of(project, stage))
    status.write(project.status(stage))


def is_up_to_date(project: Project, stage: str) -> bool:
    """Whether the stage has done every job, with today's inputs."""
    with suppress(UserError):  # it has no status, or that of an earlier release
        status, jobs = Status.read(project.status(stage)), jobs_of(project, stage)
        return not status.problems and status.ready == ready(jobs) and all(x.is_made for x in jobs)
    return False
