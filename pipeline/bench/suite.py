"""The `bench` command. Each benchmark runs in a new process, to isolate its peak memory."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from rich.console import Console
from rich.table import Table

from pipeline.config.params import Execution
from pipeline.console import say
from pipeline.errors import UserError, unknown

STEPS = ("rmlvqa", "cedo", "cedo_released", "otas")
DEFAULT = (*STEPS, "features")
SCALES = ("1x", "10x")
UNGROUPED = ("features", "vqa_memory", "scoring", "overhead")


def _measure(
    name: str, execution: Execution, seconds: float
) -> tuple[dict[str, str], dict[str, float]]:
    """Return the hardware and one benchmark's figures, whose memory includes only its imports."""
    from pipeline.runs.origin import hardware
    from pipeline.training.machine import use_device

    device = use_device(execution.device)
    if name in STEPS:
        from pipeline.bench.steps import time_step

        result = time_step(name, execution, device, seconds)
    elif name in SCALES:
        from pipeline.bench.scaling import time_epoch

        result = time_epoch(int(name.removesuffix("x")), execution, device)
    elif name == "vqa_memory":
        from pipeline.bench.scaling import peak_memory

        result = peak_memory(device)
    elif name == "scoring":
        from pipeline.bench.scoring import time_scoring

        result = time_scoring()
    elif name == "overhead":
        from pipeline.bench.overhead import time_overhead

        result = time_overhead()
    else:
        from pipeline.bench.steps import time_features

        result = time_features(device, seconds)
    machine = hardware(execution, device)
    del machine["precision"]  # it is reported for each step
    return machine, {key: round(value, 5) for key, value in result.items()}


def run_bench(only: str | None, execution: Execution, seconds: float) -> dict[str, Any]:
    choices = {name: (name,) for name in DEFAULT} | {
        "scaling": SCALES,
        "vqa_memory": ("vqa_memory",),
        "scoring": ("scoring",),
        "overhead": ("overhead",),
    }
    if only and only not in choices:
        raise UserError(unknown("benchmark", only, choices))
    results: dict[str, Any] = {"format": 1, "steps": {}}
    for name in choices[only] if only else DEFAULT:
        say(f"Timing {name}")
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results["hardware"], result = pool.submit(_measure, name, execution, seconds).result()
        if name in UNGROUPED:
            results[name] = result
        else:
            results.setdefault("steps" if name in STEPS else "scaling", {})[name] = result
    return results


def show(results: dict[str, Any]) -> None:
    rows = results["steps"] | results.get("scaling", {})
    rows |= {name: results[name] for name in UNGROUPED if name in results}
    table = Table(
        "", *rows, caption=", ".join(f"{key} {x}" for key, x in results["hardware"].items())
    )
    for key in dict.fromkeys(key for row in rows.values() for key in row):
        table.add_row(key, *(f"{row[key]:.5g}" if key in row else "" for row in rows.values()))
    Console().print(table)
