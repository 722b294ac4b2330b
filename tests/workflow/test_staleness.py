"""Change any one input of a project and run again: the results are those of a fresh project."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest
from projects import tiny_params, write_encoder, write_own_data, write_params, write_vectors
from ruamel.yaml import YAML

from pipeline.config.revisions import SHARED
from pipeline.runs.record import Record
from pipeline.store import fingerprints as fingerprint
from pipeline.store.project import Project
from pipeline.tools.scaffold import init_project
from pipeline.workflow import plan

pytestmark = pytest.mark.slow
METRIC = "def share(truth, predicted):\n    return (truth['answer'].str.len() > {}).mean()\n"
READER = """import json
def read(path):
    for row in map(json.loads, path.read_text("utf-8").splitlines()):
        yield {{"id": row["id"], "prediction": row["{}"]}}
"""
WORDS = ["where", "is", "it", "bright"]


def small_params():
    params = tiny_params("./encoder")
    params["profiles"]["demo"]["methods"]["updn"].update(
        text={"embedding": 4, "length": 8, "vectors": "vectors.txt"}
    )
    del params["methods"]["updn"]["text"]["vectors"]
    params["metrics"] = ["my_metric:share"]
    shared = {"images": "scans", "share": True}
    params["datasets"] = {
        "mine": {"table": "mine.csv", "columns": {"id": "number"}, **shared},
        "outside": {"table": "outside.csv", "test_for": "mine", **shared},
    }
    answers = {"table": "answers.jsonl", "reader": "my_reader:read"}
    rows = {"updn": {"method": "updn"}, "file": {"predictions": {"mine": answers}}}
    params["studies"] = {
        "tiny": {"datasets": ["mine"], "rows": rows},
        "other": {"datasets": ["mine"], "rows": {"prior": {"method": "prior"}}},
    }
    return params | {"keep_weights": ["updn"]}


def write_inputs(root):
    write_own_data(root)
    write_encoder(root / "encoder")
    write_vectors(root / "vectors.txt", WORDS, 4)
    table = pd.read_csv(root / "plain.csv")
    table["number"] = range(len(table))
    table["split"] = np.where(table.index < 60, "train", "test")
    table["other_number"] = [*range(60), *reversed(range(60, 90))]
    table.to_csv(root / "mine.csv", index=False)
    table[["image", "question", "answer"]][75:].to_csv(root / "outside.csv", index=False)
    rows = [{"id": x.number, "right": x.answer, "wrong": "no"} for x in table[60:].itertuples()]
    (root / "answers.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (root / "my_metric.py").write_text(METRIC.format(2))
    (root / "my_reader.py").write_text(READER.format("right"))
    write_params(root, small_params())


def edit_params(root, change):
    params = YAML(typ="safe").load(root / "params.yaml")
    change(params)
    write_params(root, params)


def edit_table(path, row, answer):
    table = pd.read_csv(path)
    table.loc[row, "answer"] = answer
    table.to_csv(path, index=False)


def a_training_answer(root):
    edit_table(root / "mine.csv", slice(0, 20), "yes")


def a_second_test_set(root):
    edit_table(root / "outside.csv", slice(None), "left")


def the_encoders_weights(root):
    write_encoder(root / "encoder", seed=1)


def the_word_vectors(root):
    write_vectors(root / "vectors.txt", WORDS[::-1], 4)


def two_images_of_equal_size_and_time(root):
    paths = [root / "scans/0.png", root / "scans/1.png"]
    first, second = (path.read_bytes() for path in paths)
    for path, content in zip(paths, (second, first), strict=True):
        stamp = path.stat().st_mtime_ns
        path.write_bytes(content)
        os.utime(path, ns=(stamp, stamp))


def the_id_column(root):
    edit_params(root, lambda x: x["datasets"]["mine"]["columns"].update(id="other_number"))


def the_reader_of_predictions(root):
    (root / "my_reader.py").write_text(READER.format("wrong"))


def a_metric_while_only_names_another_study(root):
    (root / "my_metric.py").write_text(METRIC.format(3))
    edit_params(root, lambda params: params.update(only=["other"]))


def results(root):
    """With each run's losses, which show a change that no score does."""
    project = Project("demo", root)
    table = pd.read_csv(project.reports / "results.csv", dtype={"run_id": str})
    losses = {x: Record.read(project.record(x)).history.get("train/loss") for x in table["run_id"]}
    return table.to_csv(), losses


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    init_project(root)
    write_inputs(root)
    paths = [root / "scans/0.png", root / "scans/1.png"]
    size = max(path.stat().st_size for path in paths)
    for path in paths:
        path.write_bytes(path.read_bytes().ljust(size, b"\0"))
    return root


@pytest.fixture(scope="module")
def finished(inputs, tmp_path_factory, forks):
    root = shutil.copytree(inputs, tmp_path_factory.mktemp("finished") / "project")
    forks.succeed(root, "dvc repro report")
    return root


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "project")


@pytest.mark.parametrize(
    "change",
    [
        a_training_answer,
        a_second_test_set,
        the_encoders_weights,
        the_word_vectors,
        two_images_of_equal_size_and_time,
        the_id_column,
        the_reader_of_predictions,
        a_metric_while_only_names_another_study,
    ],
)
def test_a_change_gives_what_a_fresh_project_gives(inputs, project, tmp_path, forks, change):
    before, fresh = results(project), shutil.copytree(inputs, tmp_path / "fresh")
    for root in (project, fresh):
        change(root)
    edit_params(fresh, lambda params: params.update(only=[]))
    for root in (project, fresh):
        forks.succeed(root, "dvc repro report")
    assert results(project) == results(fresh) != before


def test_a_metric_that_now_raises_keeps_no_old_value(project, forks):
    raising = "def share(truth, predicted):\n    assert len(truth) not in (15, 30)\n    return 1\n"
    (project / "my_metric.py").write_text(raising)
    done = forks.run(project, "dvc repro")
    assert done.status != 0 and "AssertionError" in done.said
    assert "share" not in set(pd.read_csv(project / "reports/demo/results.csv")["metric"])


def test_two_projects_with_one_store_and_other_encoders_share_no_run(project, tmp_path, forks):
    other = shutil.copytree(project, tmp_path / "other")
    the_encoders_weights(other)
    log = forks.succeed(other, "dvc repro train", MEDVQA_STORE=str(project / ".store"))
    assert "tiny: 1 runs read from records, 1 to train" in log


@pytest.mark.parametrize(
    ("component", "stale"), [("loop", 1), ("encoder/timm", 1), ("metrics", 3), ("reader/own", 3)]
)
def test_a_raised_shared_revision_makes_its_runs_stale(project, monkeypatch, component, stale):
    monkeypatch.chdir(project)
    assert not plan.write_plans().to_train
    monkeypatch.setitem(SHARED, component, SHARED[component] + 1)
    assert len(plan.write_plans().to_train) == stale


def test_an_edit_to_any_source_file_rebuilds_the_report(project, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    package = shutil.copytree(fingerprint.PACKAGE, tmp_path / "package")
    monkeypatch.setattr(fingerprint, "PACKAGE", package)
    monkeypatch.setattr(plan, "code_digest", fingerprint.code_digest.__wrapped__)
    before = plan.run().report_plan.read_text()
    with (package / "scoring/intervals.py").open("a") as file:
        file.write("LEVEL = 0.9\n")
    assert plan.run().report_plan.read_text() != before
