"""Heavy work outside training, done here or, with `executor: slurm`, as jobs."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import submitit

from pipeline.config.params import Execution
from pipeline.config.plan_files import Status
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.runs.slurm import as_they_end, submit
from pipeline.user_code import add_folder

Work = Callable[[], object]
"""It stores its own result, so that nothing is read back from a job but a problem."""


def _problem(work: Work) -> str:
    try:
        work()
    except UserError as error:
        return str(error)
    return ""


class _Job(submitit.helpers.Checkpointable):
    def __call__(self, project: Project, work: Work, answer: Path) -> None:
        add_folder(project.root)
        Status(problems={"work": _problem(work)}).write(answer)


def offload(
    project: Project, execution: Execution, works: Sequence[Work], memory: int = 0
) -> Iterator[str]:
    """Each work's problem in turn, empty if it had none. `memory` is the most one needs."""
    if execution.executor != "slurm" or not works:
        yield from map(_problem, works)
        return
    (logs := project.store / "slurm").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=logs) as folder:
        answers = [Path(folder, f"{place}.json") for place in range(len(works))]
        calls = [(_Job(), project, *pair) for pair in zip(works, answers, strict=True)]
        jobs = submit(project, execution, calls, memory)
        list(as_they_end(jobs))
        found = list(map(Status.find, answers))
    for job, status in zip(jobs, found, strict=True):
        yield status.problems["work"] if status else f"its job ended early; see {job.paths.stderr}"


def offload_one(project: Project, execution: Execution, work: Work, memory: int = 0) -> None:
    if problem := next(offload(project, execution, [work], memory)):
        raise UserError(problem)
