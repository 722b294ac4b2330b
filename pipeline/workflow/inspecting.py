"""Measurements that run a network: its attention and transport maps, FLOPs and step time."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from torch.backends import mkldnn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from pipeline.config.params import Execution
from pipeline.config.plan_files import Run
from pipeline.datasets.table import fold
from pipeline.methods.otas.otam import cosine_cost, transport_distance, transport_plan
from pipeline.methods.otas.spec import TransportSettings
from pipeline.runs.files import run_tables
from pipeline.runs.measurements import Map, Timing
from pipeline.runs.origin import hardware
from pipeline.store.project import Project
from pipeline.training.data import RunData, load_data
from pipeline.training.machine import use_device, uses_graphs
from pipeline.training.model import Model
from pipeline.training.step import make_stepper

QUESTIONS = 6
ROUNDS, MIN_ROUNDS, SECONDS = 25, 10, 30


def _rounded(weights: torch.Tensor) -> list:
    return weights.double().round(decimals=4).tolist()


@torch.no_grad()
def sample_maps(run: Run, model: Model, data: RunData) -> list[Map]:
    """Return maps for questions spaced evenly through the test set, so that nobody picks them."""
    test, maps = data.tests[run.dataset], []
    for row in np.unique((np.arange(QUESTIONS) + 0.5) * len(test) // QUESTIONS).astype(int):
        batch = test.batch(np.array([row]))
        output = model(model.cells(batch.image, batch.pictures), batch.questions)
        answer = data.vocabulary.answers[int(model.probabilities(output).argmax())]
        sample = Map(row=row, answer=fold(answer))
        if output.attention is not None:
            sample.attention = _rounded(output.attention[0])
        if aligned := output.aligned:
            transport = TransportSettings.of(run.settings).transport
            plan = transport_plan(cosine_cost(aligned), aligned.mask, transport)
            sample.plan = _rounded(plan[0].T)
            ids = batch.questions.tokens[0].tolist()
            sample.words = [
                f"token {position}"
                if test.text
                else str(data.vocabulary.tokenizer.id_to_token(token))
                for position, token in enumerate(ids, 1)
            ]
        maps.append(sample)
    return maps


def count_flops(project: Project, run: Run) -> int:
    """Return the mean for one test question, on its own. A multiply-add counts as two."""
    data = load_data(run, run_tables(project, run), project, torch.device("cpu"))
    model, test = Model(run.settings, data.shapes).eval(), data.tests[run.dataset]
    rows = np.unique(np.linspace(0, len(test) - 1, 16).astype(int))
    # The counter does not see into the fused kernels.
    with (
        FlopCounterMode(display=False) as counter,
        sdpa_kernel(SDPBackend.MATH),
        mkldnn.flags(False),
    ):
        for batch in test.batches(rows, 1):
            model(model.cells(batch.image, batch.pictures), batch.questions)
    return round(counter.get_total_flops() / len(rows))


def _work(
    project: Project, run: Run, execution: Execution, device: torch.device
) -> dict[str, Callable[[], object]]:
    """Return the calls to time: a step on a real batch and, with transport, the solver alone."""
    settings = run.settings
    data = load_data(run, run_tables(project, run), project, device, uses_graphs(execution, device))
    torch.manual_seed(0)
    model = Model(settings, data.shapes)
    model.start_from(data.pretrained)
    stepper = make_stepper(model.to(device), settings, data.vocabulary.counts, execution)
    rows = np.random.default_rng(0).permutation(len(data.train))[: settings.train.batch_size]
    batch = data.train.batch(rows)
    work: dict[str, Callable[[], object]] = {"step_ms": lambda: stepper.step(batch)}
    with torch.no_grad():
        aligned = model(model.cells(batch.image, batch.pictures), batch.questions).aligned
    if aligned is not None:
        cost = cosine_cost(aligned).requires_grad_()
        transport = TransportSettings.of(settings).transport
        work["solver_ms"] = lambda: torch.autograd.grad(
            transport_distance(cost, aligned.mask, transport).mean(), cost
        )
    return work


def time_runs(project: Project, runs: list[Run], execution: Execution) -> Timing:
    """Time the runs' steps in alternating rounds. The first round warms up, and is not counted."""
    device = use_device(execution, execution.threads)
    works = {run.id: _work(project, run, execution, device) for run in runs}
    rounds: list[dict[tuple[str, str], float]] = []
    end = time.monotonic() + SECONDS
    while len(rounds) <= MIN_ROUNDS or (len(rounds) <= ROUNDS and time.monotonic() < end):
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
    """Time one call in seconds. On a GPU, average 20, whose launches overlap as in training."""
    calls = 20 if device.type == "cuda" else 1
    started = time.perf_counter()
    for _ in range(calls):
        work()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return (time.perf_counter() - started) / calls
