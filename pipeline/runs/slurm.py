"""The Slurm executor: one job array a study, or a stage's work, through submitit."""

import math
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from typing import Any

import submitit

from pipeline.config.execution import Execution
from pipeline.config.plan_files import Run
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.runs.capacity import GIB
from pipeline.runs.local import Ended

POLL_SECONDS = 5
SQUEUE_SECONDS, MOST_FAILED_POLLS = 60, 60


class Requeued(submitit.helpers.Checkpointable):
    """After pre-emption or a time-out, submitit calls it again. A run then finds its checkpoint."""

    def __call__(self, function: Callable[..., object], *arguments: Any) -> None:
        function(*arguments)


def _carry_out(project: Project, run: Run, execution: Execution, reuse: bool) -> None:
    from pipeline.runs.worker import carry_out

    carry_out(project, run, execution, reuse)


def _executor(project: Project, execution: Execution, cluster: str, memory: int) -> Any:
    if cluster == "slurm" and not shutil.which("sbatch"):
        raise UserError("execution.executor is `slurm`, but this machine has no `sbatch` command.")
    slurm = execution.slurm
    executor = submitit.AutoExecutor(
        project.store / "slurm", cluster, slurm_max_num_timeout=slurm.requeues
    )
    executor.update_parameters(
        name="medvqa",
        timeout_min=slurm.minutes,
        slurm_signal_delay_s=30,  # the default of 90 requeues a short job as soon as it starts
        cpus_per_task=execution.threads,
        gpus_per_node=0 if execution.device == "cpu" else slurm.gpus,
        mem_gb=max(slurm.memory_gb, math.ceil(memory / GIB)),
        slurm_partition=slurm.partition,
        slurm_array_parallelism=slurm.jobs,
        slurm_additional_parameters=slurm.extra,
    )
    return executor


def unfinished(jobs: list[Any], cluster: str) -> set[str] | str:
    """The ids of the jobs that are running or waiting, which a requeued job is too; or why
    `squeue` could not say.

    On Slurm the queue decides. submitit's `done()` would not do: when Slurm itself requeues a
    pre-empted job, submitit's own attempt to do so is killed and leaves a result file behind.
    """
    if cluster != "slurm":
        return {job.job_id for job in jobs if not job.done()}
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=SQUEUE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if answer.returncode:
        return answer.stderr.strip() or f"exit status {answer.returncode}"
    return {job.job_id for job in jobs} & set(answer.stdout.split())


def submit(
    project: Project, execution: Execution, calls: list[Any], memory: int, cluster: str = "slurm"
) -> list[Any]:
    """One array. Each call is a function and its arguments; `memory` is the most that one needs."""
    executor = _executor(project, execution, cluster, memory)
    try:
        with executor.batch():
            jobs = [executor.submit(*call) for call in calls]
    except submitit.core.utils.FailedJobError as error:
        raise UserError(f"Slurm refused the jobs; check execution.slurm. {error}") from None
    say(f"Submitted {jobs[0].job_id.partition('_')[0]}; its logs are in {executor.folder}")
    return jobs


def as_they_end(jobs: list[Any], cluster: str = "slurm") -> Iterator[list[int]]:
    """Every few seconds, the places of the jobs that have just ended. Closing cancels the rest.

    A busy Slurm fails to answer now and then. If it never does, the jobs are left to run.
    """
    active, failures = dict(enumerate(jobs)), 0
    try:
        while active:
            time.sleep(POLL_SECONDS)
            left = unfinished(list(active.values()), cluster)
            failures = failures + 1 if isinstance(left, str) else 0
            if failures == MOST_FAILED_POLLS:
                active = {}
                raise UserError(
                    f"`squeue` failed {failures} times in a row: {left}. The jobs go on, and "
                    "`dvc repro` takes their results once they have ended."
                )
            if not failures:
                ended = [place for place, job in active.items() if job.job_id not in left]
                active = {place: job for place, job in active.items() if place not in ended}
                yield ended
    finally:
        for job in active.values():
            job.cancel(check=False)


def run_on_slurm(
    project: Project, runs: list[Run], execution: Execution, reuse: bool, cluster: str = "slurm"
) -> Iterator[Ended]:
    """The nodes must share the project's folder and its environment."""
    calls = [(Requeued(), _carry_out, project, run, execution, reuse) for run in runs]
    jobs = submit(project, execution, calls, max(run.memory for run in runs), cluster)
    for ended in as_they_end(jobs, cluster):
        yield [(runs[x], f"its job ended early; see {jobs[x].paths.stderr}") for x in ended]
