"""The estimate of a plan's minutes, on a machine of fixed speed with four cores."""

import math
from functools import cache

import pytest
from projects import REPOSITORY, command, tiny_params, write_own_data, write_params

from pipeline.config.execution import Execution
from pipeline.config.loading import load_params
from pipeline.config.params import Synthetic
from pipeline.config.plan_files import Status, StudyPlan
from pipeline.config.registry import NETWORKS, NetworkEntry
from pipeline.config.review import CORRUPTIONS, Corruptions
from pipeline.config.settings import Settings
from pipeline.planning import cost
from pipeline.planning.cost import machine_speed, minutes, run_seconds
from pipeline.planning.expand import plan_data, plan_studies
from pipeline.project import Project
from pipeline.stages import plan


@pytest.fixture(autouse=True)
def fixed_machine(monkeypatch):
    monkeypatch.setattr(cost, "machine_speed", lambda: 1.0)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)


@cache
def shipped(profile):
    params = load_params(REPOSITORY / "params.yaml")
    params = params.model_copy(update={"profile": profile, "only": []})
    studies = plan_studies(params, {})
    return plan_data(params, studies), [run for study in studies for run in study.runs]


def find(row, dataset="slake", profile="cpu"):
    return next(x for x in shipped(profile)[1] if (x.row, x.dataset) == (row, dataset))


def changed(run, **settings):
    return run.model_copy(update={"settings": Settings(**run.settings.changed() | settings)})


def estimate(root, pending=(), swept=(), sweep=None, **execution):
    project, data = Project("cpu", root), shipped("cpu")[0]
    sweep = sweep or Corruptions()
    return minutes(project, data, list(pending), list(swept), Execution(**execution), sweep)


def test_this_machine_has_a_speed():
    assert 0 < machine_speed() <= cost.MOST_SPEED


@pytest.mark.parametrize("profile", ["demo", "cpu", "paper"])
def test_every_shipped_run_has_a_cost(profile):
    data, runs = shipped(profile)
    assert all(0 < run_seconds(run, data.synthetic) < math.inf for run in runs)


@pytest.mark.parametrize("network", NETWORKS)
def test_more_epochs_width_or_rows_cost_more(network):
    run = changed(find("updn"), network=network)
    seconds = run_seconds(run, None)
    assert run_seconds(changed(run, train={"epochs": 100}), None) > seconds
    assert run_seconds(changed(run, width=512), None) > seconds
    assert run_seconds(changed(find("updn", "vqa-rad"), network=network), None) < seconds


def test_more_generated_data_costs_more():
    run = find("cedo", profile="demo")
    assert run_seconds(run, Synthetic(scans=1000)) > run_seconds(run, Synthetic(scans=100))


def test_a_control_costs_next_to_nothing():
    assert run_seconds(find("prior"), None) < run_seconds(find("updn"), None) / 50


def test_an_unknown_network_costs_about_as_much_as_updn(monkeypatch):
    monkeypatch.setitem(NETWORKS, "mine", NetworkEntry("mine:Mine"))
    monkeypatch.setitem(NETWORKS, "biased", NetworkEntry("mine:Biased", parts=("bias_model",)))
    updn, mine, biased = (
        run_seconds(changed(find("updn"), network=name), None)
        for name in ("updn", "mine", "biased")
    )
    assert mine == pytest.approx(updn, rel=0.5)
    assert biased == pytest.approx(4 * updn, rel=0.25)


def test_an_own_dataset_costs_by_its_rows_or_else_by_its_images(tmp_path):
    write_own_data(tmp_path)
    params = tiny_params()
    params["datasets"] = {"mine": {"table": "plain.csv", "images": "scans"}}
    params["studies"]["tiny"].update(datasets=["mine"], rows={"cedo": {}})
    write_params(tmp_path, params)
    [run] = StudyPlan.read(plan.run(tmp_path).study_plan("tiny")).runs
    own, seconds = run.data[0].table.own, run_seconds(run, None)
    assert sum(own.sizes.values()) == 90
    assert run_seconds(run, Synthetic(scans=1000)) == seconds
    own.sizes = {"train": 9000, "test": 1000}
    assert run_seconds(run, None) > seconds
    own.sizes, own.images = {}, 1000
    assert run_seconds(run, None) > seconds


def test_nothing_pending_takes_no_time(tmp_path):
    assert estimate(tmp_path) == estimate(tmp_path, [[], []]) == 0


def test_workers_help_until_the_runs_or_the_cores_run_out(tmp_path):
    run = find("cedo")
    one, two, four, eight = (estimate(tmp_path, [[run] * 8], workers=n) for n in (1, 2, 4, 8))
    assert one > two > four == eight
    assert estimate(tmp_path, [[run]], workers=4) == estimate(tmp_path, [[run]], workers=1)
    assert estimate(tmp_path, [[run]], threads=4) < estimate(tmp_path, [[run]])
    assert estimate(tmp_path, [[run], [run]]) > estimate(tmp_path, [[run, run]])


def test_a_faster_machine_takes_less(tmp_path, monkeypatch):
    slow = estimate(tmp_path, [[find("cedo")]])
    monkeypatch.setattr(cost, "machine_speed", lambda: 2.0)
    assert estimate(tmp_path, [[find("cedo")]]) == pytest.approx(slow / 2)


def test_inputs_count_until_they_are_made(tmp_path):
    project, data, pending = Project("cpu", tmp_path), shipped("cpu")[0], [[find("cedo")]]
    for path, refs in [
        (project.features_status, data.grids),
        (project.features_status, data.grids + data.texts),
        (project.pretrained_status, data.pretrainings),
    ]:
        before = estimate(tmp_path, pending)
        Status(ready={ref.key: "made" for ref in refs}).write(path)
        assert estimate(tmp_path, pending) < before


def test_the_sweep_costs_less_with_fewer_images_or_with_stored_ones(tmp_path):
    run, folder = find("cedo"), Project("cpu", tmp_path).corrupted
    whole = estimate(tmp_path, swept=[run])
    assert estimate(tmp_path, swept=[run], sweep=Corruptions(images=4)) < whole
    second = estimate(tmp_path, swept=[run, run]) - whole
    folder.mkdir(parents=True)
    for corruption in CORRUPTIONS:
        (folder / f"{run.data[0].grid.key}-0123456789ab-{corruption}.npy").touch()
    stored = estimate(tmp_path, swept=[run])
    assert stored < whole
    assert estimate(tmp_path, swept=[run, run]) - stored == pytest.approx(second)


def test_planning_and_estimating_import_no_torch(tmp_path):
    write_params(tmp_path, tiny_params())
    (tmp_path / "estimate.py").write_text(
        "import sys\n"
        "from pipeline.planning.cost import machine_speed\n"
        "from pipeline.stages import plan\n"
        "plan.run(), machine_speed()\n"
        "assert 'torch' not in sys.modules\n"
    )
    done = command(tmp_path, "estimate")
    assert done.returncode == 0, done.stdout
