"""How much of a machine a study takes, and what it asks of a cluster."""

from functools import partial

import pytest
from pipeline.runs.prefetch import hub_models
from projects import environment, shipped_params

from pipeline.config.execution import Execution
from pipeline.config.params import Params
from pipeline.config.plan_files import Status
from pipeline.planning.expand import plan_data, plan_studies
from pipeline.planning.sizes import disk_bytes
from pipeline.project import Project
from pipeline.runs import capacity, local, offload, slurm
from pipeline.runs.capacity import GIB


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
    assert (len(local.worker_slots(Execution(), 0)), capacity.usable_memory()) == (2, GIB)


@pytest.fixture(scope="module")
def paper():
    params = Params.model_validate(shipped_params() | {"profile": "paper"})
    plans = plan_studies(params)
    return {run.row: run for plan in plans for run in plan.runs}, plan_data(params, plans)


def test_workers_disk_and_jobs_follow_the_size_of_the_run(paper, tmp_path, monkeypatch):
    large, small = paper[0]["cat_vil"], paper[0]["cedo"]
    monkeypatch.setattr(local, "usable_memory", lambda: 48 * GIB)
    assert local._fits(small, [large], Execution()) and not local._fits(large, [large], Execution())
    assert disk_bytes(paper[1], [large]) - disk_bytes(paper[1], []) > 2 * 13 * GIB
    asked = [
        slurm._executor(Project("paper", tmp_path), Execution(), "local", run.memory)
        for run in (small, large)
    ]
    assert [x._executor.parameters["mem_gb"] >= 26 for x in asked] == [False, True]


def test_every_pretrained_weight_is_known_before_a_job_starts(paper):
    names = hub_models([paper[0][row] for row in ("prior", "mevf_san", "visualbert", "minilm")])
    assert [name.partition("/")[2] for name in names] == [
        *("all-MiniLM-L6-v2", "deit_base_patch16_224.fb_in1k", "resnet18.tv_in1k")
    ]


def test_work_outside_training_becomes_jobs_that_report_their_problems(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", environment()["PYTHONPATH"])
    monkeypatch.setattr(offload, "submit", partial(slurm.submit, cluster="local"))
    monkeypatch.setattr(offload, "as_they_end", partial(slurm.as_they_end, cluster="local"))
    works = [
        partial(Status().write, tmp_path / "made.json"),
        partial(Status.read, tmp_path / "absent.json"),
        partial(int, "x"),
    ]
    execution = Execution(executor="slurm", device="cpu")
    fine, refused, crashed = offload.offload(Project("demo", tmp_path), execution, works)
    assert not fine and (tmp_path / "made.json").exists()
    assert "absent.json is missing" in refused and "its job ended early" in crashed
