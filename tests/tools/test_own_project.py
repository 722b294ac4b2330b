"""A user's dataset through every stage and method, and the commands that use its runs."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pipeline.tools.find_run import find_run
from projects import (
    command,
    prepare_project,
    records,
    tiny_params,
    write_own_data,
    write_params,
    write_text_encoder,
    write_transformer,
)
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.config.plan_files import Status, StudyPlan
from pipeline.errors import UserError
from pipeline.evaluation.audit import Audit
from pipeline.reporting.mlflow.items import report_items
from pipeline.runs.record import Record
from pipeline.runs.worker import carry_out
from pipeline.stages import measure, plan, report, robustness, train
from pipeline.tools.predictor import Predictor


def own_params(root, encoder):
    params = tiny_params(encoder)
    demo = params["profiles"]["demo"]
    demo["robustness"] = {"corruptions": "contrast", "severities": 5}
    demo["methods"]["updn"]["train"] = {"epochs": 3, "batch_size": 8}
    params["datasets"] = {
        "mine": {
            "table": "boxes.csv",
            "images": "scans",
            "title": "My scans",
            "split_by": "patient",
        },
        "plain": {"table": "plain.csv", "images": "scans"},
    }
    every = {name: {"method": name, "train": {"epochs": 1}} for name in params["methods"]}
    rows = {name: {"method": name} for name in ("cedo", "otas", "mevf_san")}
    features = {
        "encoder": str(root / "vit"),
        "library": "transformers",
        "size": [48, 48],
        "grid": 3,
    }
    rows["frozen"] = {
        "method": "pointer_boxes",
        "features": features,
        "text": {"encoder": str(root / "bert")},
    }
    rows["blind"] = {"method": "cedo", "blind": True}
    params["studies"] = {
        "main": {
            "datasets": "mine",
            "rows": rows,
            "robustness": {"rows": "otas"},
            "figures": {"cases": "otas"},
        },
        "every": {"datasets": "plain", "rows": every, "figures": {"cases": "prior"}},
        "shifted": {"datasets": "plain-cp-built", "rows": {"rarer": {"method": "rarer_prior"}}},
    }
    return params | {"keep_weights": ["cedo", "frozen"]}


@pytest.fixture(scope="module")
def project(tmp_path_factory, encoder):
    root = tmp_path_factory.mktemp("own")
    write_own_data(root)
    write_text_encoder(root / "bert")
    write_transformer(root / "vit")
    project = prepare_project(root, own_params(root, encoder))
    for name in ("main", "every", "shifted"):
        study = StudyPlan.read(project.study_plan(name))
        for run in study.runs:  # in this process, which is quicker than a worker for each
            carry_out(project, run, study.execution, True)
        train.run(project, name)
    for stage in (measure, robustness, report):
        stage.run(project)
    return project


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project.root)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_every_method_trains_on_a_table_without_boxes(project, encoder):
    assert not Status.read(project.trained("every")).problems
    results = pd.read_csv(project.reports / "results.csv").query("dataset == 'plain'")
    assert set(results["row"]) == set(tiny_params()["methods"]) and "iou" not in set(
        results["metric"]
    )


def test_own_data_is_real_even_in_the_demo_and_gets_the_sweep_and_a_cp_split(project):
    assert not any(record.synthetic for record in records(project).values())
    for name, title in (
        ("main", "My scans"),
        ("main.robustness", "on My scans"),
        ("shifted", "plain (CP split)"),
    ):
        text = (project.reports / "tables" / f"{name}.md").read_text(encoding="utf-8")
        assert f"{title}\n" in text and "synthetic" not in text and "not run" not in text
    cases = (project.reports / "cases.html").read_text(encoding="utf-8")
    assert "on My scans</h2>" in cases and "except on your own datasets" in cases
    tables = [x for x in report_items(project.reports) if x.tags["kind"] == "table"]
    assert {(x.name, x.tags["data"]) for x in tables} >= {("Table: main", "real data")}


def test_audit_and_score_agree_with_the_pipeline(project, run):
    planned, _ = find_run(project, "otas@mine")
    found, staged = (
        json.loads(run("audit", "mine", "--json")),
        Audit.read(project.audit(planned.data[0].table.key)),
    )
    assert (found["rows"], found["shared_images"]) == (staged.rows, 0)
    assert found["unseen_answers"] == staged.unseen_answers
    run("predictions", planned.id, "--output", "recorded.csv")
    expected = records(project)[planned.id].held_out_result("mine").metrics
    for against in ([], ["--against", "mine"]):
        found = json.loads(run("score", "recorded.csv", *against, "--json"))
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("row", ["cedo", "otas", "mevf_san", "frozen"])
def test_predict_equals_the_pipelines_own_predictions(project, run, row):
    """MEVF's weights were not kept, so they are trained again."""
    run("predictions", f"{row}@mine", "--output", "asked.csv")
    run("predict", f"{row}@mine", "asked.csv", "--images", "scans", "--output", "said.csv")
    asked, said = (pd.read_csv(project.root / name) for name in ("asked.csv", "said.csv"))
    assert said["prediction"].equals(asked["prediction"])
    assert ("pred_x1" in said) == (row in ("otas", "frozen"))
    for name in said.filter(like="pred_"):
        side = said["width" if "x" in name else "height"]
        assert (said[name] / side).to_numpy() == pytest.approx(asked[name], abs=1e-3)


@pytest.mark.parametrize(("row", "drawn"), [("otas", "box"), ("cedo", "attention")])
def test_one_image_gives_ranked_answers_and_a_picture(project, run, row, drawn):
    arguments = [f"{row}@mine", "scans/0.png", "这是什么?", "--top", "99", "--picture", "out.png"]
    found = json.loads(run("predict", *arguments, "--json"))
    chances = [chance for _, chance in found["answers"]]
    assert chances == sorted(chances, reverse=True) and sum(chances) == pytest.approx(1, abs=1e-5)
    assert found[drawn] and found["size"] == [80, 60]
    picture = np.asarray(Image.open(project.root / "out.png")).astype(int)
    assert picture.shape == (60, 80, 3) and (picture[..., 0] - picture[..., 2] > 100).any()
    model = Predictor.load(f"{row}@mine")
    assert model.predict("scans/0.png", "这是什么?").answer == found["answer"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cedo", "scans/0.png", "Q"], "could be main:cedo@mine, every:cedo@plain"),
        (["cdeo@mine", "scans/0.png", "Q"], "did you mean 'cedo@mine'"),
        (["cedo@mine#4", "scans/0.png", "Q"], "unknown run"),
        (["blind", "scans/0.png", "Q"], "sees no image"),
        (["prior", "scans/0.png", "Q"], "without a network"),
        (["cedo@mine", "scans/0.png"], "Give the question"),
        (["cedo@mine", "scans/0.png", " "], "1 to 2,000 characters"),
        (["cedo@mine", "plain.csv", "Q"], "not a readable image"),
        (["cedo@mine", "scans/0.png", "Q", "--picture", "scans/0.png"], "must be a new .png"),
        (["cedo@mine", "plain.csv", "--output", "plain.csv"], "other than the input"),
    ],
)
def test_predict_names_a_mistake(run, arguments, message):
    with pytest.raises(UserError, match=message):
        run("predict", *arguments)


def test_truncated_weights_are_trained_again_and_the_record_stays(project, run):
    planned, _ = find_run(project, "cedo@mine")
    weights, before = project.store / planned.id / "weights.safetensors", records(project)
    whole = run("predict", planned.id, "scans/0.png", "Where?", "--json")
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(UserError, match="is damaged"):
        Predictor.load(weights)
    assert run("predict", planned.id, "scans/0.png", "Where?", "--json") == whole
    assert records(project) == before


@pytest.fixture
def copy(project, tmp_path):
    return shutil.copytree(project.root, tmp_path / "copy")


def planned_ids(root):
    return {run.id for run in StudyPlan.read(plan.run(root).study_plan("main")).runs}


def test_runs_are_named_by_the_content_of_the_table_and_the_images(project, copy):
    original = planned_ids(project.root)
    table = pd.read_csv(copy / "boxes.csv")
    table.to_csv(copy / "boxes.csv", sep=";", index=False)
    assert planned_ids(copy) == original
    Image.new("L", (80, 60)).save(copy / "scans/0.png")
    assert not (changed := planned_ids(copy)) & original
    shutil.rmtree(copy / "scans")
    assert planned_ids(copy) == changed  # by its pinned hashes


def test_a_bad_table_stops_the_plan_with_status_2(copy):
    (copy / "scans/3.png").unlink()
    done = command(copy, "pipeline", "plan")
    assert done.returncode == 2 and "boxes.csv, rows 11, 12, 13: there is no PNG" in done.stdout


def test_clean_frees_only_what_left_the_plan(project, copy, encoder, monkeypatch):
    params = own_params(project.root, encoder)
    del params["studies"]["main"]["rows"]["frozen"]
    write_params(copy, params | {"keep_weights": [], "only": ["shifted"]})
    (copy / "data/demo/features/.cut.npy.99999999.medvqa.tmp").write_text("half")
    monkeypatch.chdir(copy)

    def clean(*flags):
        printed = (
            CliRunner().invoke(app, ["clean", "--json", *flags], catch_exceptions=False).stdout
        )
        return json.loads(printed), {
            path.relative_to(copy) for path in copy.rglob("*.*") if path.is_file()
        }

    (listed, before), (done, after) = clean(), clean("--yes")
    assert listed["freed"] == 0 and done["freed"] == listed["freeable"] > 0 == done["freeable"]
    frozen, _ = find_run(project, "frozen")
    keys = (frozen.data[0].grid.key, frozen.data[0].text.key)
    assert {str(path) for path in before - after if "corrupted" not in path.parts} == {
        f".store/{frozen.id}/weights.safetensors",
        "data/demo/features/.cut.npy.99999999.medvqa.tmp",
        *(f"data/demo/features/{key}.{suffix}" for key in keys for suffix in ("npy", "json")),
    }
    assert Record.read(copy / f"reports/demo/runs/{frozen.id}.json").state == "finished"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["predictions", "cedo@mine", "--output", "boxes.csv"],
            r"is an input \(datasets.mine.table",
        ),
        (["predict", "cedo@mine", "scans/0.png", "Q", "--picture", "scans/1.png"], "is an input"),
        (["predictions", "cedo@mine", "--output", "notes.csv"], "notes.csv is in the way"),
    ],
)
def test_an_output_replaces_neither_an_input_nor_another_file(project, run, arguments, message):
    (project.root / "notes.csv").write_text("mine")
    before = (project.root / arguments[-1]).read_bytes()
    with pytest.raises(UserError, match=message):
        run(*arguments)
    assert (project.root / arguments[-1]).read_bytes() == before


def test_predict_needs_no_write_to_the_store(project, run, monkeypatch):
    monkeypatch.setattr("pipeline.runs.weights.FileLock", lambda *_: pytest.fail("locked"))
    assert "%" in run("predict", "cedo@mine", "scans/0.png", "Where?")
