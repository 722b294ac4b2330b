"""The `bench` command. Each benchmark runs in a new process, to isolate its peak memory."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from rich.console import Console
from rich.table import Table

from pipeline.config.params import Execution
from pipeline.console import say
from pipeline.errors import UserError, unknown

STEPS = ("rmlvqa", "cedo", "cedo_released", "otas")
DEFAULT = (*STEPS, "features")
MOST_LOSS_GAP, LEAST_GAIN = 0.02, 1.1
SCALES = ("1x", "10x")
UNGROUPED = ("features", "vqa_memory", "scoring", "overhead")


def _measure(
    name: str, execution: Execution, seconds: float
) -> tuple[dict[str, str], dict[str, float]]:
    """Return the hardware and one benchmark's figures, whose memory includes only its imports."""
    from pipeline.runs.origin import hardware
    from pipeline.training.machine import use_device

    device = use_device(execution)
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


def _measure_graph(name: str, execution: Execution, seconds: float) -> dict[str, float]:
    """A capture that fails leaves the process's GPU unusable, so this has a process of its own."""
    from pipeline.bench.steps import compare_graph
    from pipeline.training.machine import use_device

    try:
        result = compare_graph(name, use_device(execution), seconds)
    except RuntimeError as error:
        say(f"{name} cannot be replayed as a CUDA graph: {str(error).splitlines()[0]}")
        return {"graph_failed": 1}
    return {key: round(float(value), 5) for key, value in result.items()}


def graph_advice(steps: dict[str, dict[str, float]]) -> str:
    compared = {name: x for name, x in steps.items() if "graph_seconds" in x}
    if any("graph_failed" in x for x in steps.values()):
        return "Leave execution.cuda_graphs off: a step could not be captured."
    if any(not x["graph_loss_gap"] <= MOST_LOSS_GAP for x in compared.values()):
        return "Leave execution.cuda_graphs off: its losses differ from the ordinary step's."
    gains = {name: x["seconds"] / x["graph_seconds"] for name, x in compared.items()}
    if faster := [f"{name} {gain:.1f} times" for name, gain in gains.items() if gain > LEAST_GAIN]:
        return f"Set execution.cuda_graphs: true. It agrees, and is faster: {', '.join(faster)}."
    return "Leave execution.cuda_graphs off: it is no faster here." if compared else ""


def _in_a_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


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
        results["hardware"], result = _in_a_process(_measure, name, execution, seconds)
        if name in STEPS and results["hardware"].get("graphs") == "off":
            result |= _in_a_process(_measure_graph, name, execution, seconds)
        if name in UNGROUPED:
            results[name] = result
        else:
            results.setdefault("steps" if name in STEPS else "scaling", {})[name] = result
    if advice := graph_advice(results["steps"]):
        results["advice"] = advice
    return results


def show(results: dict[str, Any]) -> None:
    rows = results["steps"] | results.get("scaling", {})
    rows |= {name: results[name] for name in UNGROUPED if name in results}
    table = Table(
        "", *rows, caption=", ".join(f"{key} {x}" for key, x in results["hardware"].items())
    )
    for key in dict.fromkeys(key for row in rows.values() for key in row):
        table.add_row(key, *(f"{row[key]:.5g}" if key in row else "" for row in rows.values()))
    Console().print(table, results.get("advice", ""))
