"""The corruptions, and the robustness trial on a tiny project."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from projects import prepare_project, records, tiny_params, write_params

from pipeline.config.params import Execution
from pipeline.config.plan_files import SourceStatus, Status, StudyPlan
from pipeline.config.revisions import SHARED
from pipeline.config.studies import CORRUPTIONS
from pipeline.errors import UserError
from pipeline.features import corruptions
from pipeline.features.arrays import read_grid
from pipeline.features.corruptions import corrupted
from pipeline.features.encoder import resized
from pipeline.runs.measurements import runs_without_robustness_scores
from pipeline.workflow import corrupted_images, plan, stages
from pipeline.workflow.robustness import with_other_images

pytestmark = pytest.mark.slow
PIXELS = np.random.default_rng(0).integers(40, 200, (40, 48, 3), dtype=np.uint8)
RANDOM = {x for x in CORRUPTIONS if "noise" in x} | {
    "glass_blur",
    "snow",
    "fog",
    "elastic_transform",
}


def test_the_corruptions_are_imagenet_cs_without_frost():
    from imagecorruptions import get_corruption_names

    assert sorted([*CORRUPTIONS, "frost"]) == sorted(get_corruption_names("all"))


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_a_corruption_depends_on_its_image_and_severity_alone(name):
    first = corrupted(PIXELS, "a", name, 5)
    other = corrupted(PIXELS, "b", name, 5)
    assert np.array_equal(corrupted(PIXELS, "a", name, 5), first)
    assert first.shape == PIXELS.shape and first.dtype == np.uint8 and (first != PIXELS).any()
    assert name not in RANDOM or (first != other).any()


def test_spatter_without_a_drop_does_not_blacken_the_image():
    small = np.full((32, 32, 3), 100, np.uint8)
    results = [corrupted(small, str(number), "spatter", 1) for number in range(100)]
    assert min(x.min() for x in results) >= 99 and any((x == small).all() for x in results)


def test_opencv_is_the_build_that_needs_no_desktop():
    import cv2

    assert "QT" not in cv2.getBuildInformation().partition("GUI:")[2].splitlines()[0]


def test_a_missing_libgl_is_answered_with_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "imagecorruptions", None)
    with pytest.raises(UserError, match="--no-deps opencv-python-headless"):
        corruptions.library()


def test_shuffling_gives_every_question_another_test_image():
    test = pd.DataFrame({"image": list("aaaaaaabbc"), "question": range(10)})
    shuffled = with_other_images(test)
    assert (shuffled["image"] != test["image"]).all() and set(shuffled["image"]) <= set("abc")
    assert shuffled["question"].equals(test["question"])


def trial_params(encoder):
    params = tiny_params(encoder)
    params["profiles"]["demo"]["robustness"] = {
        "corruptions": ["impulse_noise", "contrast"],
        "severities": [2, 5],
    }
    rows = {
        "prior": {"method": "prior"},
        "cedo": {},
        "blind": {"blind": True},
        "mevf": {"method": "mevf_san"},
    }
    rows["coarse"] = {"features": {"grid": 1}}
    claim = {"row": "cedo", "against": "blind", "corrupted": True}
    params["studies"]["tiny"] |= {
        "rows": rows,
        "robustness": {"rows": list(rows)},
        "claims": {"It looks": claim},
    }
    surgery = {"method": "otas", "datasets": ["endovis18"], "rows": {"otas": {}}}
    params["studies"]["surgery"] = surgery | {"robustness": {"rows": "otas"}}
    return params


@pytest.fixture(scope="module")
def project(tmp_path_factory, encoder):
    project = prepare_project(tmp_path_factory.mktemp("trial"), trial_params(encoder))
    for study in ("tiny", "surgery"):
        stages.train(project, study)
    for stage in (stages.measure, stages.robustness, stages.report):
        stage(project)
    return project


def trial_table(project):
    return pd.read_csv(project.reports / "robustness.csv", dtype={"run_id": str})


def test_every_row_with_pictures_is_scored_under_every_condition(project):
    table = trial_table(project)
    assert set(table["row"]) == {"cedo", "blind", "mevf", "coarse", "otas"}
    conditions = {(x, 0) for x in ("clean", "shuffled", "blank")}
    conditions |= {(x, level) for x in ("impulse_noise", "contrast") for level in (2, 5)}
    for _, rows in table.groupby(["row", "metric"]):
        assert set(zip(rows["condition"], rows["severity"], strict=True)) == conditions
    for clean in table.query("condition == 'clean'").itertuples():
        held_out = records(project)[clean.run_id].held_out_result(clean.dataset)
        assert clean.value == held_out.metrics[clean.metric]
    assert table.query("row == 'blind'")["value"].nunique() == 1
    assert table.query("metric == 'iou'")["value"].nunique() == len(conditions)


def test_the_mean_drop_is_that_of_the_csv(project):
    rows = trial_table(project).query("metric == 'iou'")
    drop = (
        rows.query("condition == 'clean'")["value"].item()
        - rows.query("severity > 0")["value"].mean()
    )
    cells = pd.read_csv(project.reports / "tables/surgery.robustness.csv")
    assert cells[cells["Scores"].str.contains("IoU") & cells["Column"].str.contains("rop")][
        "Mean"
    ].item() == pytest.approx(drop, abs=1e-3)
    figures = {path.name for path in project.reports.glob("figures/surgery_*")}
    assert figures >= {"surgery_robustness.png", "surgery_corruptions.png"}
    claims = pd.read_csv(project.reports / "claims.csv")
    assert claims["verdict"].tolist() == ["no verdict", "not run"]


def grid_of(project, row):
    return (
        next(x for x in StudyPlan.read(project.study_plan("tiny")).runs if x.row == row)
        .data[0]
        .grid
    )


def stored(project, row, corruption):
    key = next(project.corrupted.glob(f"{grid_of(project, row).key}-*-{corruption}.npy")).stem
    return read_grid(project.corrupted, key)


def test_a_model_that_reads_pixels_gets_corrupted_pixels(project):
    array, rows = stored(project, "mevf", "impulse_noise")
    name, folder = next(iter(rows)), Path(SourceStatus.read(project.sources).folders["slake"])
    expected = corrupted(
        resized(folder / name, grid_of(project, "mevf").features), name, "impulse_noise", 5
    )
    assert array[rows[name], 1] == pytest.approx(expected @ [0.299, 0.587, 0.114] / 255, abs=0.003)
    assert not stored(project, "mevf", "blank")[0].any()


def test_one_pass_serves_all_grids_whatever_the_order_and_the_company(
    project, tmp_path, monkeypatch
):
    trial = StudyPlan.read(project.study_plan("tiny")).corruptions
    folder = Path(SourceStatus.read(project.sources).folders["slake"])
    names = tuple(stored(project, "cedo", "impulse_noise")[1])[:0:-1]
    wanted = {
        row: corrupted_images.GridImages(grid_of(project, row), names) for row in ("cedo", "coarse")
    }
    calls = []
    monkeypatch.setattr(corrupted_images, "corrupted", lambda *x: calls.append(x) or corrupted(*x))
    corrupted_images._job(
        list(wanted.values()), folder, "impulse_noise", trial, tmp_path, Execution(device="cpu")
    )
    assert len(calls) == 2 * len(names)
    for row, x in wanted.items():
        array, rows = stored(project, row, "impulse_noise")
        again = read_grid(tmp_path, x.key("impulse_noise", trial))[0]
        assert np.array_equal(again, array[[rows[name] for name in names]])


def test_a_finished_trial_needs_no_data_and_stays_whatever_is_asked_for(project, tmp_path, encoder):
    shutil.copytree(project.root / "reports", tmp_path / "reports")
    params = trial_params(encoder)
    for severities, to_score in (([2, 5], 0), ([2], 0), ([1], 5)):
        params["profiles"]["demo"]["robustness"]["severities"] = severities
        write_params(tmp_path, params)
        clone = plan.run(tmp_path)
        stages.robustness(clone)
        stages.report(clone)
        assert len(Status.read(clone.status("robustness")).problems) == to_score
        assert trial_table(clone).equals(trial_table(project))


def test_a_studys_own_trial_is_stored_beside_the_finished_one(project, tmp_path, encoder):
    root, params = shutil.copytree(project.root, tmp_path / "copy"), trial_params(encoder)
    before = {path: path.read_bytes() for path in root.glob("reports/demo/robustness/*.json")}
    params["studies"]["surgery"]["robustness"] |= {"corruptions": ["pixelate"], "severities": [1]}
    copy = prepare_project(root, params)
    stages.robustness(copy)
    stages.report(copy)
    severities = trial_table(copy).groupby("study")["severity"].max()
    assert severities.pop("surgery") == 1 and set(severities) == {5}
    assert before == {path: path.read_bytes() for path in before}


def test_a_raised_revision_makes_the_scores_stale(project, monkeypatch):
    study = StudyPlan.read(project.study_plan("surgery"))
    assert not runs_without_robustness_scores(project, study)
    monkeypatch.setitem(SHARED, "robustness", SHARED["robustness"] + 1)
    assert runs_without_robustness_scores(project, study) == study.runs
