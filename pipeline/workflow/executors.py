"""Where work is done: in processes on this machine, one a run, or as Slurm job arrays."""

import math
import multiprocessing
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import submitit

from pipeline.config.params import Execution, Gpus
from pipeline.config.plan_files import Run, Status
from pipeline.console import say
from pipeline.errors import UserError
from pipeline.runs.capacity import CARD_SHARE, GIB, host_memory, usable_memory, worker_slots
from pipeline.store.project import Project
from pipeline.user_code import add_folder

SAVING_SECONDS = 60
POLL_SECONDS = 5
SQUEUE_SECONDS, MAX_FAILED_POLLS = 60, 60
Work = Callable[[], object]
"""A call that stores its result itself, so that only an error is read back from its job."""
Ended = list[tuple[Run, str]]
"""The runs that have just ended, each with how its process or job ended."""


# Runs on this machine


def process_context() -> Any:
    """Return a fork server, which imports PyTorch once and leaves CUDA to its children."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pipeline.workflow.preloaded"])
    return context


def _describe_gpus(execution: Execution) -> Gpus | None:
    from pipeline.training.machine import describe_gpus

    return describe_gpus(execution)


def local_gpus(execution: Execution) -> Gpus | None:
    """They are tried in another process, so that this one holds no memory on them."""
    if execution.device == "cpu":
        return None
    with ProcessPoolExecutor(1, process_context(), end_with_parent) as probe:
        return probe.submit(_describe_gpus, execution).result()


def end_with_parent() -> None:
    """Make this worker end when its parent does, and not on the Ctrl-C that the parent handles."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _work(*arguments: Any) -> None:
    from pipeline.runs.worker import carry_out

    end_with_parent()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it saves its last epoch
    with suppress(KeyboardInterrupt):
        carry_out(*arguments)


def _slot_for(
    run: Run,
    free: list[int],
    active: list[tuple[Run, int]],
    execution: Execution,
    gpus: Gpus | None,
) -> int | None:
    """Return a free slot where the run fits in memory. A user who sets their number decides."""
    on_host = sum(host_memory(x, gpus) for x in (run, *(other for other, _ in active)))
    if active and not execution.workers and on_host > usable_memory():
        return None
    for slot in free:
        beside = [other.gpu_memory[0] for other, place in active if place == slot]
        if not (gpus and beside) or execution.runs_per_gpu:
            return slot
        if sum(beside) + run.gpu_memory[0] <= CARD_SHARE * gpus.memory:
            return slot
    return None


def _how_it_ended(process: BaseProcess) -> str:
    if process.exitcode == -signal.SIGKILL:
        return "its process was killed, perhaps for lack of memory: lower execution.workers"
    return f"exit status {process.exitcode}"


def run_locally(
    project: Project, runs: list[Run], execution: Execution, reuse: bool, gpus: Gpus | None = None
) -> Iterator[Ended]:
    """Train each run in a process, and yield every second or so the runs that have just ended."""
    context, free = process_context(), worker_slots(execution, gpus.cards if gpus else 0)
    # No worker decides again, or one might train on the CPU while it holds a GPU's slot.
    execution = execution.model_copy(update={"device": "cuda" if gpus else "cpu"})
    waiting = list(runs)
    active: dict[BaseProcess, tuple[Run, int]] = {}
    try:
        while waiting or active:
            while waiting:
                if (
                    slot := _slot_for(waiting[0], free, [*active.values()], execution, gpus)
                ) is None:
                    break
                run = waiting.pop(0)
                free.remove(slot)
                process = context.Process(target=_work, args=(project, run, execution, reuse, slot))
                process.start()
                active[process] = run, slot
            wait([process.sentinel for process in active], timeout=1)
            ended = []
            for process in [process for process in active if not process.is_alive()]:
                run, slot = active.pop(process)
                free.append(slot)
                ended.append((run, _how_it_ended(process)))
            yield ended
    finally:
        for process in active:
            process.terminate()
        for process in active:
            process.join(SAVING_SECONDS)
            process.kill()


# Runs on Slurm


class _Requeued(submitit.helpers.Checkpointable):
    """A call that submitit repeats after pre-emption or a time-out. A run then resumes."""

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
    """Return the ids of the jobs that are running, waiting or requeued, or why `squeue` failed.

    On Slurm the queue decides. submitit's `done()` would not do: when Slurm itself requeues a
    pre-empted job, submitit's own attempt to do so is killed and leaves a result file behind.
    """
    if cluster != "slurm":
        return {job.job_id for job in jobs if not job.done()}
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    try:
        squeue = subprocess.run(command, capture_output=True, text=True, timeout=SQUEUE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    if squeue.returncode:
        return squeue.stderr.strip() or f"exit status {squeue.returncode}"
    return {job.job_id for job in jobs} & set(squeue.stdout.split())


def submit(
    project: Project, execution: Execution, calls: list[Any], memory: int, cluster: str = "slurm"
) -> list[Any]:
    """Submit the calls as one job array.

    Each call is a function and its arguments, and `memory` is the most that one needs.
    """
    executor = _executor(project, execution, cluster, memory)
    try:
        with executor.batch():
            jobs = [executor.submit(*call) for call in calls]
    except submitit.core.utils.FailedJobError as error:
        raise UserError(f"Slurm refused the jobs; check execution.slurm. {error}") from None
    say(f"Submitted {jobs[0].job_id.partition('_')[0]}; its logs are in {executor.folder}")
    return jobs


def as_they_end(jobs: list[Any], cluster: str = "slurm") -> Iterator[list[int]]:
    """Yield, every few seconds, the indices of the jobs that just ended. Closing cancels the rest.

    A busy Slurm fails to answer now and then. If it never does, the jobs are left to run.
    """
    active, failures = dict(enumerate(jobs)), 0
    try:
        while active:
            time.sleep(POLL_SECONDS)
            left = unfinished(list(active.values()), cluster)
            failures = failures + 1 if isinstance(left, str) else 0
            if failures == MAX_FAILED_POLLS:
                active = {}
                raise UserError(
                    f"`squeue` failed {failures} times in a row: {left}. The jobs go on, and "
                    "`dvc repro` takes their results once they have ended."
                )
            if not failures:
                ended = [index for index, job in active.items() if job.job_id not in left]
                active = {index: job for index, job in active.items() if index not in ended}
                yield ended
    finally:
        for job in active.values():
            job.cancel(check=False)


def run_on_slurm(
    project: Project, runs: list[Run], execution: Execution, reuse: bool, cluster: str = "slurm"
) -> Iterator[Ended]:
    """Train each run in a job. The nodes must share the project's folder and its environment."""
    on_gpu = execution.device != "cpu" and execution.slurm.gpus
    arrays: dict[int, list[Run]] = {}  # by memory, so that no job waits for another's
    for run in runs:
        needed = run.gpu_memory[1] if on_gpu else run.memory
        arrays.setdefault(max(math.ceil(needed / GIB), execution.slurm.memory_gb), []).append(run)
    slurm = execution.slurm.model_copy(update={"jobs": max(1, execution.slurm.jobs // len(arrays))})
    shared, jobs = execution.model_copy(update={"slurm": slurm}), []
    for gib, alike in arrays.items():
        calls = [(_Requeued(), _carry_out, project, run, execution, reuse) for run in alike]
        jobs += submit(project, shared, calls, gib * GIB, cluster)
    runs = [run for alike in arrays.values() for run in alike]
    for ended in as_they_end(jobs, cluster):
        yield [(runs[x], f"its job ended early; see {jobs[x].paths.stderr}") for x in ended]


# Work other than training, on either


def _error(work: Work) -> UserError | None:
    try:
        work()
    except UserError as error:
        return error
    return None


def _job(project: Project, work: Work, status_file: Path) -> None:
    add_folder(project.root)
    status = Status()
    if error := _error(work):
        status.note("work", error)
    status.write(status_file)


def offload(
    project: Project, execution: Execution, works: Sequence[Work], memory: int = 0
) -> Iterator[UserError | None]:
    """Do each call, here or on Slurm, and yield its error or None.

    `memory` is the most that one needs.
    """
    if execution.executor != "slurm" or not works:
        yield from map(_error, works)
        return

    logs = project.store / "slurm"
    logs.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=logs) as folder:
        status_files = [Path(folder, f"{index}.json") for index in range(len(works))]
        calls = [
            (_Requeued(), _job, project, *pair) for pair in zip(works, status_files, strict=True)
        ]
        jobs = submit(project, execution, calls, memory)
        list(as_they_end(jobs))
        statuses = list(map(Status.find, status_files))
    for job, status in zip(jobs, statuses, strict=True):
        if status is None:
            yield UserError(f"its job ended early; see {job.paths.stderr}")
        else:
            yield status.error("work") if status.problems else None


def offload_one(project: Project, execution: Execution, work: Work, memory: int = 0) -> None:
    if error := next(offload(project, execution, [work], memory)):
        raise error
