"""Gauges of time, in units of a matrix product, and of memory."""

import resource
import statistics
import sys
import time
from collections.abc import Callable

import torch

from pipeline.measurement.side_by_side import clock

UNIT_SIDE = 2048
UNIT_FLOP = 2 * UNIT_SIDE**3


def beside_unit(
    work: Callable[[], object], device: torch.device, seconds: float
) -> tuple[float, float]:
    """Median seconds of `work`, and of one unit: a 2048 × 2048 float32 matrix product.

    They take turns for about `seconds`, after one untimed round, so that a machine whose speed
    drifts slows both alike.
    """
    matrix = torch.randn(UNIT_SIDE, UNIT_SIDE, device=device)

    def unit() -> float:
        return clock(lambda: matrix @ matrix, device)

    clock(work, device)
    unit()
    works: list[float] = []
    units, end = [unit()], time.perf_counter() + seconds
    while not works or time.perf_counter() < end:
        works.append(clock(work, device))
        units.append(unit())
    return statistics.median(works), statistics.median(units)


def peak_gib(device: torch.device) -> float:
    """The most memory that this process has held: on a GPU its tensors, else all of it."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**30
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**30 if sys.platform == "darwin" else 2**20
    )
