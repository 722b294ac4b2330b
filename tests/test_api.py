"""The Python API, and its page of the manual."""

import re

import numpy as np
import pandas as pd
import pytest
from projects import (
    REPOSITORY,
    command,
    prepare_project,
    tiny_params,
    write_dicom,
    write_own_data,
    write_params,
)

import pipeline
from pipeline.config.plan_files import StudyPlan
from pipeline.runs.worker import carry_out
from pipeline.workflow import stages

ASKED = pd.DataFrame(
    {
        "qid": ["q7", "q3", "q9", "q1"],
        "image": ["a.png", "b.png", "c.png", "d.png"],
        "question": ["Is it broken?", "Is it healed?", "Which bone?", "Which side?"],
        "answer": ["yes", "no", "ulna", "left"],
    }
)
SAID = ["Yes", " NO ", "<answer>Ulna</answer>", None]
BY_ID = pd.Series(SAID, ASKED["qid"].tolist())


@pytest.fixture(autouse=True)
def outside_any_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "said",
    [
        SAID,
        np.array(SAID),
        pd.Series(SAID),
        BY_ID[::-1].rename_axis("question_id"),
        BY_ID[::-1].to_dict(),
        ASKED.assign(response=SAID)[::-1],
        [{"id": name, "output": text} for name, text in BY_ID[::-1].items()],
    ],
    ids=range(7),
)
def test_predictions_in_any_container_are_scored_as_a_file_is(tmp_path, said):
    ASKED.to_csv(asked := tmp_path / "asked.csv", index=False)
    for against in (asked, str(asked), ASKED, ASKED.to_dict("records")):
        found = pipeline.score(said, against=against)
        assert (found["accuracy"], found["unanswered"]) == (75, 1)


def test_a_shuffled_index_is_not_ignored():
    shuffled = pd.Series(SAID)[::-1]
    assert pipeline.score(shuffled, against=ASKED[::-1])["accuracy"] == 75
    for said in (shuffled, BY_ID[::-1]):
        with pytest.raises(pipeline.UserError, match=r"prediction_columns=\{'id': 'frame_index'"):
            pipeline.score(said, against=ASKED)
        found = pipeline.score(said, against=ASKED, prediction_columns={"id": "frame_index"})
        assert found["accuracy"] == 75


@pytest.mark.parametrize(
    ("said", "options", "message"),
    [
        (SAID[:3], {}, "3 predictions for 4 questions"),
        ([], {}, "the predictions has no"),
        ([object()] * 4, {}, "must be text"),
        (SAID, {"label": ";"}, "label"),
    ],
)
def test_a_mistake_is_a_user_error(said, options, message):
    with pytest.raises(pipeline.UserError, match=message):
        pipeline.score(said, against=ASKED, **options)


def test_some_rows_of_a_loaded_dataset_keep_its_way_of_reading_answers(tmp_path):
    table = ASKED.assign(answer="rib; hip", split=["train", "test", "test", "test"])
    table.to_csv(path := tmp_path / "table.csv", index=False)
    data = pipeline.load_dataset(path, labels=";")
    said = ["hip;rib", "rib;hip", "rib"]
    assert pipeline.score(said, against=data)["accuracy"] == 66.6667
    assert pipeline.score(said[:2], against=data[2:])["accuracy"] == 100
    assert pipeline.score(data[1:].assign(prediction=said))["accuracy"] == 66.6667
    assert pipeline.score(["rib"], against=data, where={"id": "q3"})["questions"] == 1


@pytest.mark.slow
def test_scoring_and_comparing_load_no_pytorch(tmp_path):
    (tmp_path / "notebook.py").write_text(
        "import sys, pipeline\n"
        "print('pandas' in sys.modules)\n"
        "asked = [{'answer': 'yes'}, {'answer': 'no'}]\n"
        "pipeline.score(['yes', 'no'], against=asked)\n"
        "pipeline.compare(['yes', 'no'], ['no', 'no'], against=asked)\n"
        "print('torch' in sys.modules)\n"
    )
    done = command(tmp_path, "notebook")
    assert re.findall("(?m)^(True|False)$", done.stdout) == ["False", "False"], done.stdout


def own_params(encoder):
    rows = {"prior": {"method": "prior"}, "cedo": {"method": "cedo"}}
    return tiny_params(encoder) | {
        "datasets": {"my-scans": {"table": "boxes.csv", "images": "scans"}},
        "studies": {
            "mine": {"datasets": ["my-scans"], "rows": rows},
            "later": {"datasets": ["my-scans"], "rows": {"updn": {"method": "updn"}}},
        },
        "only": ["mine"],
    }


@pytest.fixture(scope="module")
def trained(tmp_path_factory, encoder):
    write_own_data(root := tmp_path_factory.mktemp("notebook"))
    project = prepare_project(root, own_params(encoder))
    study = StudyPlan.read(project.study_plan("mine"))
    for run in study.runs:
        carry_out(project, run, study.execution, True)
    stages.train(project, "mine")
    stages.measure(project)
    stages.report(project)
    return project


@pytest.fixture
def project(trained, monkeypatch):
    monkeypatch.chdir(trained.root)
    return trained


@pytest.mark.slow
def test_the_manuals_page_runs(project):
    page, names = (REPOSITORY / "docs/python.md").read_text(encoding="utf-8"), {}
    for block in re.findall(r"(?s)```python\n(.*?)```", page):
        exec(block, names)
    test, said = names["test"], names["said"]
    yes_share = 100 * test["answer"].isin(["yes", "是"]).mean()
    assert names["scores"]["accuracy_read"] == pytest.approx(yes_share, abs=1e-3)
    assert names["comparison"]["b"] == pipeline.score(said)["accuracy_read"]
    assert names["prediction"].answer == said["prediction"][0]
    assert set(names["accuracy"]["row"]) == {"prior", "cedo"}
    for losses in (names["otas_losses"], names["gms_losses"]):
        assert losses[-1] < 0.9 * losses[0]


@pytest.mark.slow
def test_results_are_those_of_the_report(project):
    (written,) = (x for x in project.root.rglob("results.csv") if "my-scans" in x.read_text())
    expected, results = pd.read_csv(written), pipeline.results("demo")
    assert list(results) == list(expected)
    assert results["value"].tolist() == pytest.approx(expected["value"].tolist())


@pytest.mark.slow
def test_a_predictor_is_found_whatever_only_says_and_is_not_trained_unasked(project, encoder):
    with pytest.raises(pipeline.UserError, match="train=True"):
        pipeline.Predictor.load("updn@my-scans")
    write_params(project.root, own_params(encoder) | {"only": ["later"]})
    try:
        assert "left" in pipeline.Predictor.load("cedo@my-scans").answers
    finally:
        write_params(project.root, own_params(encoder))


def test_a_file_without_a_split_is_a_test_set():
    ASKED.to_csv("asked.csv", index=False)
    assert pipeline.load_dataset("asked.csv")["split"].tolist() == ["test"] * 4
    assert "train" in pipeline.load_dataset("asked.csv", split_by="image")["split"].tolist()
    with pytest.raises(pipeline.UserError, match="did you mean 'slake'"):
        pipeline.load_dataset("slak")


@pytest.mark.slow
def test_a_named_dataset_is_scored_without_decoding_images_unless_they_name_patients(
    tmp_path,
):
    for folder in ("broken", "ct"):
        (tmp_path / folder).mkdir()
    for number in range(6):
        (tmp_path / f"broken/{number}.png").write_text("no image")
        write_dicom(f"ct/{number}.dcm", np.full((8, 8), number), PatientID=f"P{number}")
    table = pd.DataFrame({"image": [f"C:/old/{n}" for n in range(6)], "question": "Is it?"})
    table.assign(answer="no", split=["train"] + ["test"] * 5).to_csv("t.csv", index=False)
    datasets = {name: {"table": "t.csv", "images": name} for name in ("broken", "ct")}
    write_params(tmp_path, tiny_params() | {"datasets": datasets})
    said = [{"image": f"/here/broken/{n}.png", "pred": "no"} for n in range(1, 6)]
    assert pipeline.score(said, against="broken")["accuracy"] == 100
    assert pipeline.score(["no"] * 5, against="ct")["clustered_by"] == "patient"
