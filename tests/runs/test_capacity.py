"""How much of a machine a study takes, and what it asks of a cluster."""

import pytest
from projects import shipped_params

from pipeline.config.loading import checked_params
from pipeline.config.params import Execution, Gpus
from pipeline.planning.estimates import Sizes, estimate
from pipeline.planning.studies import plan_data, plan_studies
from pipeline.runs import capacity
from pipeline.runs.capacity import GIB
from pipeline.store.project import Project
from pipeline.workflow import executors


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {
                "job/cpu.max": "150000 100000",
                "job/step/cpu.max": "max 100000",
                "job/memory.max": GIB,
            },
        ),
        (
            "4:memory:/job\n2:cpu,cpuacct:/",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 200000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "memory/job/memory.limit_in_bytes": GIB,
            },
        ),
    ],
)
def test_a_control_groups_limits_count(tmp_path, monkeypatch, membership, files):
    for name, value in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    monkeypatch.setattr(capacity, "CGROUPS", tmp_path)
    monkeypatch.setattr(capacity, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    assert (len(capacity.worker_slots(Execution(), 0)), capacity.usable_memory()) == (2, GIB)


@pytest.fixture(scope="module")
def paper():
    params = checked_params(shipped_params() | {"profile": "paper"})
    plans = plan_studies(params)
    return params, {run.row: run for plan in plans for run in plan.runs}


@pytest.mark.slow
def test_workers_and_jobs_follow_the_size_of_the_run(paper, tmp_path, monkeypatch):
    large, small = paper[1]["cat_vil"], paper[1]["cedo"]
    for run in (large, small):
        estimate(run, Sizes.load(tmp_path / "sizes.json"), None)
    for module in (executors, capacity):
        monkeypatch.setattr(module, "usable_memory", lambda: 24 * GIB)
    card = Gpus("a card of 24 GB", 1, 22 * GIB)
    for gpus in (None, card):
        assert not capacity.too_large([large], gpus)
        slots = [executors._slot_for(x, [0], [(x, 0)], Execution(), gpus) for x in (small, large)]
        assert slots == [0, None]
    assert "its GPU has 12" in capacity.too_large([large], card._replace(memory=12 * GIB))
    assert executors._slot_for(small, [0, 1], [(large, 0)], Execution(), card) == 1
    asked = []
    monkeypatch.setattr(
        executors, "submit", lambda *x: asked.append((len(x[2]), x[3] // GIB)) or []
    )
    execution = Execution(slurm={"memory_gb": 4})
    list(executors.run_on_slurm(Project("paper", tmp_path), [small, large, small], execution, True))
    assert asked == [(2, 4), (1, 16)]


@pytest.mark.slow
def test_every_pretrained_weight_is_known_before_a_job_starts(paper):
    runs = [paper[1][row] for row in ("prior", "mevf_san", "visualbert", "minilm")]
    names = plan_data(paper[0], runs).models
    assert [name.partition("/")[2] for name in names] == [
        *("all-MiniLM-L6-v2", "deit_base_patch16_224.fb_in1k", "resnet18.tv_in1k")
    ]


@pytest.mark.parametrize(
    ("settings", "gpus", "slots"),
    [
        ({"workers": 3}, 0, [0, 0, 0]),
        ({"threads": 10_000}, 0, [0]),
        ({}, 2, [0, 1, 0, 1, 0, 1]),
        ({"runs_per_gpu": 2}, 2, [0, 1, 0, 1]),
        ({"runs_per_gpu": 2, "workers": 3}, 2, [0, 1, 0]),
    ],
)
def test_worker_slots(settings, gpus, slots, monkeypatch):
    monkeypatch.setattr(capacity, "usable_cores", lambda: 7)
    assert capacity.worker_slots(Execution(**settings), gpus) == slots
