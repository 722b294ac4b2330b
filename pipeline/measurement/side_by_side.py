"""Timing the training steps of a study's rows in turns, so that a busy machine slows all alike."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from pipeline.config.execution import Execution
from pipeline.config.plan_files import Run
from pipeline.measurement.timings import Timing
from pipeline.methods.otas.otam import cosine_cost, transport_distance
from pipeline.methods.otas.settings import TransportSettings
from pipeline.project import Project
from pipeline.runs.inputs import run_tables
from pipeline.runs.origin import hardware
from pipeline.training.data import load_data
from pipeline.training.graphs import make_stepper
from pipeline.training.machine import use_device, uses_graphs
from pipeline.training.model import Model

ROUNDS, LEAST_ROUNDS, SECONDS = 25, 10, 30


def _work(
    project: Project, run: Run, execution: Execution, device: torch.device
) -> dict[str, Callable[[], object]]:
    """A whole step on one real batch and, with transport, the solver and its gradient alone."""
    settings = run.settings
    data = load_data(run, run_tables(project, run), project, device, uses_graphs(execution, device))
    torch.manual_seed(0)
    model = Model(settings, data.shapes)
    model.start_from(data.made)
    stepper = make_stepper(model.to(device), settings, data.vocabulary.counts, execution)
    rows = np.random.default_rng(0).permutation(len(data.train))[: settings.train.batch_size]
    batch = data.train.batch(rows)
    work: dict[str, Callable[[], object]] = {"step_ms": lambda: stepper.step(batch)}
    with torch.no_grad():
        aligned = model(model.cells(batch.image, batch.pictures), batch.questions).aligned
    if aligned is not None:
        cost, transport = (
            cosine_cost(aligned).requires_grad_(),
            TransportSettings.of(settings).transport,
        )
        work["solver_ms"] = lambda: torch.autograd.grad(
            transport_distance(cost, aligned.mask, transport).mean(), cost
        )
    return work


def time_runs(project: Project, runs: list[Run], execution: Execution) -> Timing:
    """The first round warms up, and is not counted."""
    device = use_device(execution.device, execution.threads)
    works = {run.id: _work(project, run, execution, device) for run in runs}
    rounds: list[dict[tuple[str, str], float]] = []
    end = time.monotonic() + SECONDS
    while len(rounds) <= LEAST_ROUNDS or (len(rounds) <= ROUNDS and time.monotonic() < end):
        rounds.append(
            {(run, name): clock(works[run][name], device) for run in works for name in works[run]}
        )
    milliseconds = {
        run: {
            name: round(1000 * statistics.median(spent[run, name] for spent in rounds[1:]), 3)
            for name in names
        }
        for run, names in works.items()
    }
    return Timing(
        milliseconds=milliseconds,
        steps={run: [round(1000 * x[run, "step_ms"], 3) for x in rounds[1:]] for run in works},
        rounds=len(rounds) - 1,
        hardware=hardware(execution, device, runs[0].settings),
    )


def clock(work: Callable[[], object], device: torch.device) -> float:
    """Seconds for one call. On a GPU, the mean of 20, whose launches overlap as in training."""
    calls = 20 if device.type == "cuda" else 1
    started = time.perf_counter()
    for _ in range(calls):
        work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - started) / calls
