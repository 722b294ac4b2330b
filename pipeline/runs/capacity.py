"""The cores and the memory that this process may use, within any limit of its control group."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pipeline.config.params import Execution, Gpus
from pipeline.config.plan_files import Run

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
GIB = 2**30
CARD_SHARE = 0.8  # that runs may fill together, since their memory is only estimated
MOST_CORRUPTING = 8  # workers, since each loads the encoder, on the GPU if there is one


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """The numbers in `files`, of this process's groups and their parents, where they set some."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(",") or not controllers:
            inner = Path(group.lstrip("/"))
            for folder in (CGROUPS / controllers / x for x in (inner, *inner.parents)):
                if all((folder / name).is_file() for name in files):
                    words = [x for name in files for x in (folder / name).read_text().split()]
                    if all(map(str.isdigit, words)):  # else `max` or -1
                        yield list(map(int, words))


def usable_cores() -> int:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    quotas = (*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas)])


def usable_memory() -> int:
    limits = (*_limits("memory", "memory.max"), *_limits("memory", "memory.limit_in_bytes"))
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(x for (x,) in limits)])


def host_memory(run: Run, gpus: Gpus | None) -> int:
    return run.gpu_memory[1] if gpus else run.memory


def too_large(runs: Sequence[Run], gpus: Gpus | None = None) -> str | None:
    """Why these runs cannot be in memory together here."""
    needs = {"this machine": (sum(host_memory(run, gpus) for run in runs), float(usable_memory()))}
    if gpus:
        needs["its GPU"] = sum(run.gpu_memory[0] for run in runs), gpus.memory
    for place, (needed, there) in needs.items():
        if needed > there:
            return (
                f"it needs about {needed / GIB:,.0f} GiB of memory, and {place} has "
                f"{there / GIB:,.0f}; lower its width or train.batch_size, or use a cluster"
            )
    return None


def worker_slots(execution: Execution, gpus: int) -> list[int]:
    """One entry for each run that may train at a time: the number of its GPU, or 0 without any."""
    if gpus:
        each = execution.runs_per_gpu or max(1, usable_cores() // execution.threads // gpus)
        return (list(range(gpus)) * each)[: execution.workers]
    return [0] * (execution.workers or max(1, usable_cores() // execution.threads))
