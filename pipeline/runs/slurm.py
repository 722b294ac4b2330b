"""The Slurm executor: one job array a study, through submitit."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from typing import Any

import submitit

from pipeline.config.params import Execution, Reuse
from pipeline.config.plan_files import Run
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.project import Project
from pipeline.runs.local import Ended

POLL_SECONDS = 5


class Task(submitit.helpers.Checkpointable):
    """After pre-emption or a time-out submitit requeues the call, which finds its checkpoint."""

    def __call__(self, project: Project, run: Run, execution: Execution, reuse: Reuse) -> None:
        from pipeline.runs.worker import carry_out

        carry_out(project, run, execution, reuse)


def _executor(project: Project, execution: Execution, cluster: str) -> Any:
    if cluster == "slurm" and not shutil.which("sbatch"):
        raise UserError("execution.executor is `slurm`, but this machine has no `sbatch` command.")
    slurm = execution.slurm
    executor = submitit.AutoExecutor(
        project.store / "slurm", cluster, slurm_max_num_timeout=slurm.requeues
    )
    executor.update_parameters(
        name="medvqa",
        timeout_min=slurm.minutes,
        cpus_per_task=execution.threads,
        gpus_per_node=0 if execution.device == "cpu" else slurm.gpus,
        mem_gb=slurm.memory_gb,
        slurm_partition=slurm.partition,
        slurm_array_parallelism=slurm.jobs,
        slurm_additional_parameters=slurm.extra,
    )
    return executor


def unfinished(jobs: list[Any], cluster: str) -> set[str]:
    """The ids of the jobs that are running or waiting, which a requeued job is too.

    On Slurm the queue decides. submitit's `done()` would not do: when Slurm itself requeues a
    pre-empted job, submitit's own attempt to do so is killed and leaves a result file behind.
    """
    if cluster != "slurm":
        return {job.job_id for job in jobs if not job.done()}
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    answer = subprocess.run(command, capture_output=True, text=True)
    ids = {job.job_id for job in jobs}
    return ids if answer.returncode else ids & set(answer.stdout.split())  # a busy Slurm times out


def run_on_slurm(
    project: Project, runs: list[Run], execution: Execution, reuse: Reuse, cluster: str = "slurm"
) -> Iterator[Ended]:
    """The nodes must share the project's folder and its environment."""
    executor = _executor(project, execution, cluster)
    try:
        with executor.batch():
            jobs = [executor.submit(Task(), project, run, execution, reuse) for run in runs]
    except submitit.core.utils.FailedJobError as error:
        raise UserError(f"Slurm refused the jobs; check execution.slurm. {error}") from None
    say(f"Submitted {jobs[0].job_id.partition('_')[0]}; its logs are in {executor.folder}")
    active = {job.job_id: (run, job) for run, job in zip(runs, jobs, strict=True)}
    try:
        while active:
            time.sleep(POLL_SECONDS)
            gone = active.keys() - unfinished([job for _, job in active.values()], cluster)
            ended = [active.pop(job_id) for job_id in sorted(gone)]
            yield [(run, f"its job ended early; see {job.paths.stderr}") for run, job in ended]
    finally:
        for _, job in active.values():
            job.cancel(check=False)
