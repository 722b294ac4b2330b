"""Gauges of time, in units of a matrix product, and of memory."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import torch

from pipeline.measurement.side_by_side import clock

UNIT_SIDE = 2048
UNIT_FLOP = 2 * UNIT_SIDE**3


class Times(NamedTuple):
    """Medians. `cpu_seconds` leaves out the time that a busy machine gave to others."""

    seconds: float
    cpu_seconds: float
    unit_seconds: float

    def named(self, prefix: str = "") -> dict[str, float]:
        units = self.seconds / self.unit_seconds
        values = {"seconds": self.seconds, "cpu_seconds": self.cpu_seconds, "units": units}
        return {prefix + name: value for name, value in values.items()}


def beside_unit(work: Callable[[], object], device: torch.device, seconds: float) -> Times:
    """The time of `work`, and of one unit: a 2048 × 2048 float32 matrix product.

    They take turns for about `seconds`, after one untimed round, so that a machine whose speed
    drifts slows both alike.
    """
    matrix = torch.randn(UNIT_SIDE, UNIT_SIDE, device=device)
    works: list[float] = []
    cpu_times: list[float] = []

    def unit() -> float:
        return clock(lambda: matrix @ matrix, device)

    def with_cpu_time() -> None:
        started = time.process_time()
        work()
        cpu_times.append(time.process_time() - started)

    clock(work, device)
    unit()
    units, end = [unit()], time.perf_counter() + seconds
    while not works or time.perf_counter() < end:
        works.append(clock(with_cpu_time, device))
        units.append(unit())
    return Times(*map(statistics.median, (works, cpu_times, units)))


def peak_gib(device: torch.device) -> float:
    """The most memory that this process has held: on a GPU its tensors, else all of it."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**30
    per_gib = 2**30 if sys.platform == "darwin" else 2**20
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / per_gib
