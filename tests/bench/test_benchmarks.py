"""Each benchmark at a tiny size, and its workloads against params.yaml."""

from dataclasses import replace

import pytest
import torch
from projects import shipped_params
from tiny import WORKLOAD

from pipeline.bench import scaling, steps
from pipeline.bench.steps import PUBLISHED
from pipeline.bench.suite import STEPS, graph_advice
from pipeline.config.layers import with_values
from pipeline.config.loading import checked_params
from pipeline.config.params import Execution
from pipeline.planning.studies import plan_studies
from pipeline.training import step

pytestmark = pytest.mark.slow
CPU, EXECUTION = torch.device("cpu"), Execution(device="cpu")
NARROW = {"width": 24, "trunk.layers": 1, "train.batch_size": 16}


@pytest.fixture
def tiny_sizes(monkeypatch):
    monkeypatch.setattr(steps, "UNIT_SIDE", 8)
    for name, (settings, workload) in PUBLISHED.items():
        tiny = with_values(settings, NARROW), replace(WORKLOAD, cells=workload.cells)
        monkeypatch.setitem(PUBLISHED, name, tiny)


@pytest.mark.parametrize("name", STEPS)
def test_a_step_is_timed_beside_its_plain_and_its_float32_version(name, tiny_sizes, monkeypatch):
    def only_otas(execution, device, settings):
        return execution.bfloat16 and settings.network == "otas"

    monkeypatch.setattr(step, "uses_bfloat16", only_otas)
    result = steps.time_step(name, EXECUTION, CPU, 0)
    assert result["units"] == pytest.approx(result["seconds"] / result["unit_seconds"])
    assert ("plain_seconds" in result) == (name != "cedo_released")
    assert ("float32_seconds" in result) == bool(result["bfloat16"]) == (name == "otas")


def test_scaling_multiplies_the_rows(tiny_sizes, monkeypatch):
    monkeypatch.setattr(scaling, "WIDTH", 8)
    monkeypatch.setattr(scaling, "beside_unit", lambda *_: steps.Times(1, 1, 1))
    assert scaling.time_epoch(2, EXECUTION, CPU)["rows"] == 2 * sum(WORKLOAD.lengths.values())


def test_the_memory_benchmark_goes_through_vqa_ces_stages(tiny_sizes, monkeypatch):
    source = replace(scaling.SOURCE, images=20, sizes={"train": 40, "test": 10})
    for name, value in {"SOURCE": source, "STREAMED": 2, "QUESTIONS": 10}.items():
        monkeypatch.setattr(scaling, name, value)
    peaks = scaling.peak_memory(CPU)
    assert peaks["mapped_gib"] * 2**30 == 20 * 36 * 2048 * 2
    assert peaks.keys() >= {"streaming_gib", "labels_gib", "training_gib"}


def test_the_timed_steps_are_those_of_the_paper_profile():
    """They differ only in what a step's time does not depend on."""
    studies = plan_studies(checked_params(shipped_params() | {"profile": "paper"}))
    shipped = {run.row: run.settings for study in studies[::-1] for run in study.runs}
    idle = ("features.", "answers.", "text.vectors", "text.without_vector", "trunk.weights")
    for name, (settings, _) in PUBLISHED.items():
        assert [key for key in settings.unlike(shipped[name]) if not key.startswith(idle)] == []


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        ({"graph_seconds": 1, "graph_loss_gap": 0.001}, "Set"),
        ({"graph_seconds": 2, "graph_loss_gap": 0.001}, "Leave"),
        ({"graph_seconds": 1, "graph_loss_gap": 0.5}, "Leave"),
        ({"graph_seconds": 1, "graph_loss_gap": float("nan")}, "Leave"),
        ({"graph_failed": 1}, "Leave"),
        ({}, ""),
    ],
)
def test_graphs_are_advised_only_if_they_are_faster_and_agree(step, advice):
    assert graph_advice({"cedo": {"seconds": 2} | step}).partition(" ")[0] == advice
