"""Change any one input of a project and run again: the results are those of a fresh project."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from projects import git, tiny_params, write_encoder, write_own_data, write_params, write_vectors
from ruamel.yaml import YAML

from pipeline.config.plan_files import Status
from pipeline.config.revisions import SHARED
from pipeline.datasets.readers.word_vectors import LEADING_WORDS
from pipeline.runs.record import Record
from pipeline.store import fingerprints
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
LOSS = """import json
from pipeline.contracts import Term
class Loss(Term):
    files = ["declared.json"]
    def __init__(self, settings, counts, path: str):
        super().__init__(settings, counts)
        self.weight = len(("none",)) * sum(json.load(open(x)) for x in (path, *self.files))
    def forward(self, output, targets):
        return {"loss_size": self.weight * output.logits.square().mean()}
"""
TABLE_READER = """import csv, json
def read(path):
    renamed = json.loads(path.with_name("renamed.json").read_text())
    for row in csv.DictReader(path.read_text("utf-8").splitlines()):
        yield row | {"answer": renamed.get(row["answer"], row["answer"])}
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
        "outside": {"table": "outside.csv", "test_for": "mine", "images": "scans"},
        "read": {"table": "tables/read.csv", "reader": "my_table:read", **shared},
    }
    answers = {"table": "answers/said.jsonl", "reader": "my_reader:read"}
    updn = {"method": "updn", "losses": ["my_loss:Loss"], "options": {"path": "weight.json"}}
    rows = {"updn": updn, "file": {"predictions": {"mine": answers}}}
    params["studies"] = {
        "tiny": {"datasets": ["mine"], "rows": rows},
        "other": {"datasets": ["read"], "rows": {"prior": {"method": "prior"}}},
    }
    params["profiles"]["lab"] = params["profiles"]["demo"]  # the demo has no private report
    return params | {"profile": "lab", "keep_weights": ["updn"]}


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
    (root / "answers").mkdir()
    (root / "answers/said.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (root / "my_metric.py").write_text(METRIC.format(2))
    (root / "my_reader.py").write_text(READER.format("right"))
    (root / "my_loss.py").write_text(LOSS)
    (root / "my_table.py").write_text(TABLE_READER)
    (root / "tables").mkdir()
    shutil.copy(root / "mine.csv", root / "tables/read.csv")
    for name, text in {"weight": "0.1", "declared": "0.1", "tables/renamed": "{}"}.items():
        (root / f"{name}.json").write_text(text)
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


def a_rows_epochs(root):
    edit_params(root, lambda x: x["studies"]["tiny"]["rows"]["updn"].update(train={"epochs": 1}))


def a_file_that_an_option_names(root):
    (root / "weight.json").write_text("5")


def a_second_table_of_a_reader(root):
    (root / "tables/renamed.json").write_text('{"no": "yes"}')


def an_empty_string_in_a_loss(root):
    (root / "my_loss.py").write_text(LOSS.replace('("none",)', '("none", "")'))


def a_file_that_a_loss_declares(root):
    (root / "declared.json").write_text("5")


def results(root):
    """Both reports, MLflow's tables, and each run's losses, which show more than its scores."""
    with closing(sqlite3.connect(root / "mlruns/mlflow.db")) as database:
        superseded = database.execute(
            "SELECT run_uuid FROM tags WHERE key = 'superseded'"
        ).fetchall()
    files = root.glob("mlruns/artifacts/**/*.csv")
    tables = sorted((x.name, x.read_text()) for x in files if (x.parts[-3],) not in superseded)
    seen = {"MLflow": tables}
    assert "tiny.csv" in dict(tables)
    for project in (Project("lab", root), Project("lab", root, private=True)):
        table = pd.read_csv(project.reports / "results.csv", dtype={"run_id": str})
        seen[project.private] = table.to_csv()
        for path in filter(Path.exists, map(project.record, table["run_id"])):
            seen[path.name] = Record.read(path).history.get("train/loss")
    return seen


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
    forks.succeed(root, "dvc repro")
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
        a_rows_epochs,
        a_file_that_an_option_names,
        a_second_table_of_a_reader,
    ],
)
def test_a_change_gives_what_a_fresh_project_gives(inputs, project, tmp_path, forks, change):
    before, fresh = results(project), shutil.copytree(inputs, tmp_path / "fresh")
    for root in (project, fresh):
        change(root)
    edit_params(fresh, lambda params: params.update(only=[]))
    for root in (project, fresh):
        forks.succeed(root, "dvc repro")
    assert results(project) == results(fresh) != before


def test_a_metric_that_now_raises_keeps_no_old_value(project, forks):
    raising = "def share(truth, predicted):\n    assert len(truth) not in (15, 30)\n    return 1\n"
    (project / "my_metric.py").write_text(raising)
    done = forks.run(project, "dvc repro")
    assert done.status != 0 and "AssertionError" in done.said
    assert "share" not in set(pd.read_csv(project / "reports/lab/results.csv")["metric"])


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
    package = shutil.copytree(fingerprints.PACKAGE, tmp_path / "package")
    monkeypatch.setattr(fingerprints, "PACKAGE", package)
    monkeypatch.setattr(plan, "code_digest", fingerprints.code_digest.__wrapped__)
    before = plan.run().report_plan.read_text()
    with (package / "scoring/intervals.py").open("a") as file:
        file.write("LEVEL = 0.9\n")
    assert plan.run().report_plan.read_text() != before


@pytest.mark.parametrize("change", [an_empty_string_in_a_loss, a_file_that_a_loss_declares])
def test_a_change_retrains_its_run(project, forks, change):
    change(project)
    assert " 1 to train" in forks.succeed(project, "plan")


def test_a_private_report_that_is_deleted_or_of_another_branch_is_rebuilt(project, forks):
    before, private = results(project), project / "reports/lab/private"
    (private / "index.html").unlink()
    forks.repro(project)
    assert (private / "index.html").exists()
    git(project, "add", ".")
    git(project, "commit", "-qm", "First")
    a_rows_epochs(project)
    forks.repro(project)
    git(project, "checkout", ".")
    forks.repro(project)
    assert results(project) == before


@pytest.mark.parametrize(
    ("change", "stage"),
    [
        (an_empty_string_in_a_loss, "train tiny"),
        (a_file_that_an_option_names, "train tiny"),
        (the_reader_of_predictions, "train tiny"),
        (a_training_answer, "prepare"),
        (two_images_of_equal_size_and_time, "features"),
        (the_word_vectors, "features"),
        (the_encoders_weights, "features"),
    ],
)
def test_an_edit_during_a_repro_is_not_stored_under_the_unedited_name(
    inputs, finished, tmp_path, forks, change, stage
):
    root = shutil.copytree(inputs, tmp_path / "project")
    for command in ("plan", "download", "prepare", "features", "train tiny"):
        if command == stage:
            break
        forks.succeed(root, command)
    change(root)
    forks.succeed(root, stage)
    shutil.copytree(inputs, root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git"))
    status = "trained/tiny.json" if "train" in stage else f"status/{stage}.json"
    problems = Status.read(root / "data/lab" / status).problems
    assert any("changed since `plan`" in cause for cause in problems.values())
    if change in (an_empty_string_in_a_loss, a_training_answer):  # one of each kind of job
        forks.repro(root)
        assert results(root) == results(finished)


def test_a_pin_stands_only_for_what_is_absent(project, forks):
    shutil.move(project / "scans", project / "unmounted")
    assert " 0 to train" in forks.succeed(project, "plan")
    text = (project / "mine.csv").read_text()
    a_training_answer(project)
    forks.run(project, "dvc repro")
    assert set(pd.read_csv(project / "reports/lab/results.csv")["study"]) == {"other"}
    (project / "mine.csv").write_text(text)
    assert " 0 to train" in forks.succeed(project, "plan")


def test_a_checkout_with_crlf_is_still_ours(project, forks):
    before = results(project)
    listing = ["git", "ls-files", "--others", "--exclude-standard", "reports"]
    for name in subprocess.check_output(listing, cwd=project, text=True).split():
        if (path := project / name).suffix != ".png":
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert " 0 to train" in forks.repro(project)
    assert results(project) == before


def test_weights_have_no_word_of_a_further_test_set_and_still_score_it(project, forks):
    write_vectors(
        project / "vectors.txt", [*WORDS, *map(str, range(LEADING_WORDS)), "zebrastripe"], 4
    )
    table = pd.read_csv(project / "outside.csv").assign(question="Where is zebrastripe?")
    table.to_csv(project / "outside.csv", index=False)
    edit_params(project, lambda x: x["studies"]["tiny"]["rows"].update(one={"ensemble": ["updn"]}))
    forks.repro(project)
    weights = list(project.glob(".store/*/weights.safetensors"))
    assert len(weights) == 2 and not any(b"zebrastripe" in x.read_bytes() for x in weights)
    scores = pd.read_csv(project / "reports/lab/private/results.csv")
    scores = scores.query("dataset == 'outside' and selection == 'last' and metric == 'accuracy'")
    assert len(scores) == 2 and scores["value"].nunique() == 1
