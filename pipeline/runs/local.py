"""The local executor: one process a run, so that a crash costs only that run."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from pipeline.config.execution import Execution
from pipeline.config.plan_files import Run
from pipeline.project import Project
from pipeline.runs.capacity import usable_memory, worker_slots

SAVING_SECONDS = 60
Ended = list[tuple[Run, str]]
"""The runs that have just ended, each with how its process or job ended."""


def process_context() -> Any:
    """A fork server imports PyTorch once, and leaves CUDA untouched for its children."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pipeline.runs.worker", "torch._dynamo"])
    return context


def _count_gpus(device: str) -> int:
    from pipeline.training.machine import gpu_count

    return gpu_count(device)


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


def _fits(run: Run, beside: list[Run], execution: Execution) -> bool:
    """A user who sets `workers` decides how many fit."""
    needed = sum(x.memory for x in (run, *beside))
    return bool(execution.workers) or not beside or needed <= usable_memory()


def _how_it_ended(process: BaseProcess) -> str:
    if process.exitcode == -signal.SIGKILL:
        return "its process was killed, perhaps for lack of memory: lower execution.workers"
    return f"exit status {process.exitcode}"


def run_locally(
    project: Project, runs: list[Run], execution: Execution, reuse: bool
) -> Iterator[Ended]:
    context = process_context()
    gpus = 0
    if execution.device != "cpu":
        with ProcessPoolExecutor(1, context, end_with_parent) as probe:
            gpus = probe.submit(_count_gpus, execution.device).result()
    free = worker_slots(execution, gpus)
    if not gpus:  # or each worker would try a faulty one again
        execution = execution.model_copy(update={"device": "cpu"})
    waiting = list(runs)
    active: dict[BaseProcess, tuple[Run, int]] = {}
    try:
        while waiting or active:
            while (
                waiting and free and _fits(waiting[0], [x for x, _ in active.values()], execution)
            ):
                run, slot = waiting.pop(0), free.pop(0)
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
