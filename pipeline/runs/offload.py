"""Heavy work outside training, done here or, with `executor: slurm`, as jobs."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pipeline.config.execution import Execution
from pipeline.config.plan_files import Status
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.user_code import add_folder

Work = Callable[[], object]
"""It stores its own result, so that nothing is read back from a job but a problem."""


def _error(work: Work) -> UserError | None:
    try:
        work()
    except UserError as error:
        return error
    return None


def _job(project: Project, work: Work, answer: Path) -> None:
    add_folder(project.root)
    status = Status()
    if error := _error(work):
        status.note("work", error)
    status.write(answer)


def offload(
    project: Project, execution: Execution, works: Sequence[Work], memory: int = 0
) -> Iterator[UserError | None]:
    """Each work's error in turn, if it had one. `memory` is the most that one needs."""
    if execution.executor != "slurm" or not works:
        yield from map(_error, works)
        return
    from pipeline.runs.slurm import Requeued, as_they_end, submit

    (logs := project.store / "slurm").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=logs) as folder:
        answers = [Path(folder, f"{place}.json") for place in range(len(works))]
        calls = [(Requeued(), _job, project, *pair) for pair in zip(works, answers, strict=True)]
        jobs = submit(project, execution, calls, memory)
        list(as_they_end(jobs))
        statuses = list(map(Status.find, answers))
    for job, status in zip(jobs, statuses, strict=True):
        if status is None:
            yield UserError(f"its job ended early; see {job.paths.stderr}")
        else:
            yield status.error("work") if status.problems else None


def offload_one(project: Project, execution: Execution, work: Work, memory: int = 0) -> None:
    if error := next(offload(project, execution, [work], memory)):
        raise error
