"""A user's dataset through every stage and method, and the commands that use its runs."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from projects import (
    prepare_project,
    records,
    tiny_params,
    write_own_data,
    write_params,
    write_text_encoder,
    write_transformer,
)
from ruamel.yaml import YAML
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.config.plan_files import Status, StudyPlan
from pipeline.errors import UserError
from pipeline.runs.record import Record
from pipeline.runs.worker import bring_to_record
from pipeline.scoring.audit import Audit
from pipeline.store.files import LIST
from pipeline.tools.finding import find_run
from pipeline.tools.predictor import Predictor
from pipeline.workflow import plan, stages

pytestmark = pytest.mark.slow


def planned_run(project, name):
    return find_run(project.root, None, name).run


def edit_params(root, **changes):
    write_params(root, YAML(typ="safe").load(root / "params.yaml") | changes)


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
            "alternatives": "|",
        },
        "plain": {"table": "plain.csv", "images": "scans"},
    }
    every = {name: {"method": name, "train": {"epochs": 1}} for name in params["methods"]}
    every |= {name: {"method": name} for name in ("prior", "rarer_prior")}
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
    table = pd.read_csv(root / "boxes.csv")
    table["answer"] = table["answer"].replace({"left": "left|right", "no": "no|yes"})
    table.to_csv(root / "boxes.csv", index=False)
    write_text_encoder(root / "bert")
    write_transformer(root / "vit")
    project = prepare_project(root, own_params(root, encoder))
    for name in ("main", "every", "shifted"):
        study = StudyPlan.read(project.study_plan(name))
        for run in study.runs:  # in this process, which is quicker than a worker for each
            bring_to_record(project, run, study.execution)
        stages.train(project, name)
    for stage in (stages.measure, stages.robustness, stages.report):
        stage(project)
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
    assert "My scans" in cases and "synthetic" not in cases


def test_audit_and_score_agree_with_the_pipeline(project, run):
    """Some of the run's answers are right only as accepted alternatives."""
    planned = planned_run(project, "otas@mine")
    found, staged = (
        json.loads(run("audit", "mine", "--json")),
        Audit.read(project.audit(planned.data[0].table.key)),
    )
    assert (found["rows"], found["shared_images"]) == (staged.rows, 0)
    assert found["shared_patients"] == staged.shared_patients == 0
    assert found["unseen_answers"] == staged.unseen_answers
    run("predictions", planned.id, "--output", "recorded.csv")
    expected = records(project)[planned.id].held_out_result("mine").metrics
    for against in ([], ["--against", "mine"]):
        found = json.loads(run("score", "recorded.csv", *against, "--json"))
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.01)
    recorded = pd.read_csv(project.root / "recorded.csv")
    assert 100 * (recorded["prediction"] == recorded["answer"]).mean() < expected["accuracy"] - 1


@pytest.mark.parametrize("row", ["cedo", "otas", "mevf_san", "frozen"])
def test_predict_equals_the_pipelines_own_predictions(project, run, row):
    """MEVF's weights were not kept, so they are trained again."""
    run("predictions", f"{row}@mine", "--output", "asked.csv")
    run("predict", f"{row}@mine", "asked.csv", "--images", "scans", "--output", "said.csv")
    asked, said = (pd.read_csv(project.root / name) for name in ("asked.csv", "said.csv"))
    for name in ("prediction", "accepted_answers"):
        assert said[name].equals(asked[name])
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
        (["cedo", "scans/0.png", "Q"], "could be main:cedo@mine#0, every:cedo@plain#0"),
        (["cdeo@mine", "scans/0.png", "Q"], "did you mean 'cedo@mine'"),
        (["cedo@mine#4", "scans/0.png", "Q"], "unknown run"),
        (["blind", "scans/0.png", "Q"], "sees no image"),
        (["prior", "scans/0.png", "Q"], "without a network"),
        (["cedo@mine", "scans/0.png"], "Give the question"),
        (["cedo@mine", "scans/0.png", " "], "1 to 2,000 characters"),
        (["cedo@mine", "plain.csv", "Q"], "not a readable image"),
        (["cedo@mine", "scans/0.png", "Q", "--picture", "scans/0.png"], "other than the input"),
        (["cedo@mine", "plain.csv", "--output", "plain.csv"], "other than the input"),
    ],
)
def test_predict_names_a_mistake(run, arguments, message):
    with pytest.raises(UserError, match=message):
        run("predict", *arguments)


def test_truncated_weights_are_trained_again_and_the_record_stays(project, run):
    planned = planned_run(project, "cedo@mine")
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


def test_a_bad_table_stops_the_plan(copy):
    (copy / "scans/3.png").unlink()
    with pytest.raises(UserError, match=r"boxes\.csv, rows 11, 12, 13: there is no PNG"):
        plan.run(copy)


@pytest.mark.parametrize("only", ["shifted", "main:otas", "every", "misspelt"])
def test_a_predictor_is_loaded_whatever_only_says(project, copy, only):
    """The table of `every` and `shifted` is broken."""
    expected = Predictor.load("cedo@mine", root=project.root)
    edit_params(copy, only=[only])
    (copy / "plain.csv").write_text("image,question,answer\ngone.png,Where?,left")
    asked = copy / "scans/0.png", "Where is it?"
    assert Predictor.load("cedo@mine", root=copy).predict(*asked) == expected.predict(*asked)


def test_a_predictor_is_trained_only_when_asked(project, copy):
    weights = copy / ".store" / planned_run(project, "cedo@mine").id / "weights.safetensors"
    asked = copy / "scans/0.png", "Where is it?"
    expected = Predictor(weights).predict(*asked)
    weights.unlink()
    with pytest.raises(UserError, match=r"are not here.*train=True"):
        Predictor.load("cedo@mine", root=copy)
    assert not weights.exists()
    assert Predictor.load("cedo@mine", root=copy, train=True).predict(*asked) == expected


def test_weights_refuse_an_encoder_that_has_changed_since(project):
    weights = project.store / planned_run(project, "frozen").id / "weights.safetensors"
    content = (settings := project.root / "vit/preprocessor_config.json").read_text()
    try:
        settings.write_text(content.replace("0.5", "0.6"))
        with pytest.raises(UserError, match="vit' has changed since"):
            Predictor(weights)
    finally:
        settings.write_text(content)


def test_a_question_that_the_model_would_cut_is_refused(project):
    model = Predictor.load("cedo@mine", root=project.root)
    question = "Is it " + "very " * model.settings.text.length + "left?"
    with pytest.raises(UserError, match="this model reads only"):
        model.predict(project.root / "scans/0.png", question)


def test_clean_frees_only_what_left_the_plan(project, copy, encoder, monkeypatch):
    params = own_params(project.root, encoder)
    del params["studies"]["main"]["rows"]["frozen"]
    write_params(copy, params | {"keep_weights": [], "only": ["shifted"]})
    (copy / "data/demo/private/features/.cut.npy.99999999.medvqa.tmp").write_text("half")
    monkeypatch.chdir(copy)

    def clean(*flags):
        done = CliRunner().invoke(app, ["clean", "--json", *flags], catch_exceptions=False)
        files = {path.relative_to(copy) for path in copy.rglob("*.*") if path.is_file()}
        return json.loads(done.stdout), files

    (listed, before), (done, after) = clean(), clean("--yes")
    assert listed["freed"] == 0 and done["freed"] == listed["freeable"] > 0 == done["freeable"]
    frozen = planned_run(project, "frozen")
    keys = (frozen.data[0].grid.key, frozen.data[0].text.key)
    gone = [x for x in before - after if "corrupted" not in x.parts and x.name != LIST]
    assert set(map(str, gone)) == {
        f".store/{frozen.id}/weights.safetensors",
        "data/demo/private/features/.cut.npy.99999999.medvqa.tmp",
        *(
            f"data/demo/private/features/{key}.{suffix}"
            for key in keys
            for suffix in ("npy", "json")
        ),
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
    monkeypatch.setattr("pipeline.runs.worker.FileLock", lambda *_: pytest.fail("locked"))
    assert "%" in run("predict", "cedo@mine", "scans/0.png", "Where?")


@pytest.mark.parametrize(
    "arguments",
    [
        ("predict", "cedo@mine", "plain.csv", "--images", "scans", "--output", "answers.csv"),
        ("predictions", "cedo@mine", "--output", "record.csv"),
        ("questions", "mine", "--output", "questions.csv"),
        ("questions", "mine", "--output", "questions.jsonl"),
    ],
)
def test_an_output_is_replaced_until_the_user_has_edited_it(project, run, arguments):
    path = project.root / arguments[-1]
    run("questions", "plain", "--output", path.name)
    earlier = path.read_bytes()
    run(*arguments)
    assert path.read_bytes() != earlier
    lines = path.read_text("utf-8").splitlines()
    path.write_text(edited := "".join(f"{line},checked\n" for line in lines), "utf-8")
    with pytest.raises(UserError, match="is in the way"):
        run(*arguments)
    assert path.read_text("utf-8") == edited


def test_questions_are_a_datasets_test_rows_and_blind_ones_need_no_images(project, run):
    asked = json.loads(run("questions", "mine", "--json"))["rows"]
    recorded = json.loads(run("predictions", "cedo@mine", "--json"))["rows"]
    assert [(row["image"], row["question"]) for row in asked] == [
        (str(project.root / "scans" / row["image"]), row["question"]) for row in recorded
    ]
    blind = json.loads(run("questions", "plain.csv", "--blind", "--json"))["rows"]
    (image,) = {row["image"] for row in blind}
    assert len(blind) == 90 and not np.asarray(Image.open(image)).any()
