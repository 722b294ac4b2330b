"""The estimates of time and memory, on a machine of fixed speed with four cores."""

from dataclasses import replace
from functools import cache

import pytest
from projects import REPOSITORY, shipped_params, tiny_params, write_own_data, write_params

from pipeline.config.layers import with_values
from pipeline.config.loading import checked_params
from pipeline.config.params import Execution, Synthetic
from pipeline.config.refs import GridRef, PretrainRef
from pipeline.config.studies import Corruptions
from pipeline.planning import estimates
from pipeline.planning.estimates import RemainingWork, machine_speed
from pipeline.planning.plan import ProjectPlan, plan_project
from pipeline.runs.record import Record
from pipeline.store.project import Project

pytestmark = pytest.mark.slow
GIB = 2**30


@pytest.fixture(autouse=True)
def fixed_machine(monkeypatch):
    monkeypatch.setattr(estimates, "machine_speed", lambda: 1.0)
    monkeypatch.setattr(estimates, "usable_cores", lambda: 4)
    monkeypatch.setattr("pipeline.runs.capacity.usable_cores", lambda: 4)


@cache
def shipped(profile):
    return ProjectPlan.of(checked_params(shipped_params() | {"profile": profile}), REPOSITORY)


def estimated(run, profile):
    planned = shipped(profile)
    estimates.estimate(run, planned.sizes, planned.params.profiles[profile].synthetic)
    return run


def find(row, dataset="slake", profile="cpu"):
    runs = shipped(profile).all_runs
    return estimated(next(x for x in runs if (x.row, x.dataset) == (row, dataset)), profile)


def seconds(run, synthetic=None, sizes=None, **values):
    changes = {key.replace("__", "."): x for key, x in values.items()}
    run = run.model_copy(update={"settings": with_values(run.settings, changes)})
    size = (sizes or shipped("cpu").sizes).of(run)
    return estimates.training_seconds(run, size, synthetic)


def remaining(root, pending=(), to_corrupt=(), trial=None, **execution):
    planned = shipped("cpu")
    data = planned.data.model_copy(update={"execution": Execution(**execution)})
    work = list(pending), [(run, trial or Corruptions()) for run in to_corrupt]
    return RemainingWork(Project("cpu", root), data, planned.sizes, *work)


def test_most_estimates_are_within_a_factor_of_two_of_the_committed_record():
    """Those that were timed in CPU seconds, on one thread of the reference machine's kind."""
    ratios = []
    for profile in ("cpu", "paper"):
        for run in shipped(profile).all_runs:
            record = Record.find(Project(profile, REPOSITORY).record(run.id))
            if not (record and record.cpu_seconds and run.settings.trained):
                continue
            hardware = record.hardware
            plain = (hardware["precision"], hardware["threads"]) == ("float32", "1")
            if plain and hardware.get("cpu", "").startswith("AMD EPYC, cpu family 25"):
                ratios.append(60 * estimated(run, profile).minutes / record.cpu_seconds)
    assert len(ratios) > 150
    assert sum(0.5 <= x <= 2 for x in ratios) > 0.75 * len(ratios)
    assert min(ratios) > 0.2 and max(ratios) < 2


@pytest.mark.parametrize(
    ("row", "dataset", "step_peak"), [("cedo", "slake", 1.1), ("otas", "endovis18", 4.0)]
)
def test_a_run_gets_more_memory_than_the_benchmarks_step_took_and_under_twice_that(
    row, dataset, step_peak
):
    assert step_peak < find(row, dataset, "paper").memory / GIB < 2 * step_peak


def test_on_a_gpu_small_runs_share_a_card_and_large_ones_take_turns(tmp_path):
    def gain(run):
        work = replace(
            remaining(tmp_path), gpus=estimates.H100, cores=16, sizes=shipped("paper").sizes
        )
        return 16 * work.study_minutes([run]) / work.study_minutes([run] * 16)

    assert (
        gain(find("cedo", "slake", "paper")) > 6 > 2 > gain(find("cat_vil", "endovis18", "paper"))
    )


def test_this_machine_has_a_speed():
    assert 0 < machine_speed() <= estimates.MOST_SPEED


def test_more_epochs_width_or_rows_cost_more():
    run = find("updn")
    assert seconds(run, train__epochs=40) == pytest.approx(2 * seconds(run))
    assert seconds(run, width=1024) > 2 * seconds(run)
    assert seconds(find("updn", "vqa-rad")) < seconds(run)


def test_more_generated_data_costs_more():
    run = find("cedo", "slake-cp", "demo")
    assert seconds(run, Synthetic(scans=1000)) > seconds(run, Synthetic(scans=100))


def test_a_control_costs_next_to_nothing():
    assert find("prior").minutes < find("updn").minutes / 50


def test_a_users_dataset_costs_by_its_rows_or_else_by_its_images(tmp_path):
    write_own_data(tmp_path)
    params = tiny_params()
    params["datasets"] = {"mine": {"table": "plain.csv", "images": "scans"}}
    params["studies"]["tiny"].update(datasets=["mine"], rows={"cedo": {}})
    write_params(tmp_path, params)
    planned = plan_project(tmp_path)
    [run], sizes = planned.all_runs, planned.sizes
    own, before = run.data[0].table.user_dataset, seconds(run, None, sizes)
    assert sum(own.sizes.values()) == 90
    assert seconds(run, Synthetic(scans=1000), sizes) == before
    own.sizes = {"train": 9000, "test": 1000}
    assert seconds(run, None, sizes) > before
    own.sizes, own.images = {}, 1000
    assert seconds(run, None, sizes) > before


def test_nothing_pending_takes_no_time(tmp_path):
    assert remaining(tmp_path).minutes() == remaining(tmp_path, [[], []]).minutes() == 0


def test_workers_help_until_the_runs_or_the_cores_run_out(tmp_path):
    def minutes(*pending, **execution):
        return remaining(tmp_path, pending, **execution).minutes()

    run = find("cedo")
    one, two, four, eight = (minutes([run] * 8, workers=n) for n in (1, 2, 4, 8))
    assert one > two > four == eight
    assert minutes([run], workers=4) == minutes([run], workers=1)
    assert minutes([run], threads=4) < minutes([run])
    assert minutes([run], [run]) > minutes([run, run])


def test_a_faster_machine_takes_less(tmp_path, monkeypatch):
    work = remaining(tmp_path, [[find("cedo")]])
    slow = work.minutes()
    monkeypatch.setattr(estimates, "machine_speed", lambda: 2.0)
    assert work.minutes() == pytest.approx(slow / 2)


@pytest.mark.parametrize("kind", [GridRef, PretrainRef])
def test_inputs_count_until_they_are_made(tmp_path, monkeypatch, kind):
    work = remaining(tmp_path, [[find("mevf_san")]])
    before = work.minutes()
    monkeypatch.setattr(kind, "is_made", lambda *_: True)
    assert work.minutes() < before


def test_the_robustness_trial_costs_less_with_fewer_images_or_with_stored_ones(tmp_path):
    run, folder = find("cedo"), Project("cpu", tmp_path).corrupted
    one, two = (remaining(tmp_path, to_corrupt=[run] * count) for count in (1, 2))
    whole, second = one.minutes(), two.minutes() - one.minutes()
    assert remaining(tmp_path, to_corrupt=[run], trial=Corruptions(images=4)).minutes() < whole
    folder.mkdir(parents=True)
    (folder / f"{run.data[0].grid.key}-0123456789ab-fog.npy").touch()
    assert one.minutes() < whole
    assert two.minutes() - one.minutes() == pytest.approx(second)


def test_the_disk_holds_the_features_and_a_checkpoint_for_each_worker(tmp_path):
    run, twin = find("cedo"), find("cedo").model_copy(update={"id": "twin"})
    features = remaining(tmp_path).disk_bytes()
    one, two = (remaining(tmp_path, [[run, twin]], workers=n).disk_bytes() for n in (1, 2))
    assert features > 642 * 36 * 512 * 2  # SLAKE's images on UpDn's grid, in float16
    assert two - one == pytest.approx(32 * shipped("cpu").sizes.of(run).parameters)
