"""Reports on a user's data: what they show, and that git gets none of what is not shared."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from projects import git, prepare_project, tiny_params, write_own_data
from report.made_up import latex_faults, report_without_figures, text_of

from pipeline.config.plan_files import Status, whole_plans
from pipeline.errors import UserError
from pipeline.workflow import stages
from pipeline.workflow.summary import Summary

pytestmark = pytest.mark.slow
SECRET = "zebra"
METRIC = """
def says_yes(truth, predicted):
    return 100 * float((predicted.answers == "yes").mean())
"""


def write_tables(root):
    """Images 19 to 29 are tested on, and patient P9 has one image on each side."""
    write_own_data(root)
    table = pd.read_csv(root / "boxes.csv")[["image", "question", "answer", "patient"]]
    table["split"] = np.where(table.index >= 3 * 19, "test", "train")
    table.to_csv(root / "open.csv", index=False)
    table["answer"] = table["answer"].replace("left", f"{SECRET} left")
    table["ward"] = np.where(table.index % 3, f"{SECRET} ward", "north")
    table.to_csv(root / "closed.csv", index=False)
    test = table[table["split"] == "test"]
    test.drop(columns=["split", "ward"]).to_csv(root / "further.csv", index=False)
    is_north = test["ward"] == "north"
    answers = test[["image", "question"]].assign(
        prediction=test["answer"].where(is_north, "neither"), probability=np.where(is_north, 1, 0.3)
    )
    answers.to_csv(root / "answers.csv", index=False)
    (root / "my_metrics.py").write_text(METRIC)


def built(root, share=False):
    params = tiny_params() | {"profile": "cpu", "keep_weights": []}
    params["datasets"] = {
        "open": {"table": "open.csv", "images": "scans", "share": True},
        "closed": {"table": "closed.csv", "images": "scans", "share": share},
        "further": {"table": "further.csv", "images": "scans", "test_for": "open", "share": share},
    }
    prior = {"prior": {"method": "prior"}}
    params["studies"] = {
        "mixed": {"datasets": ["open", "closed"], "rows": prior},
        "mine": {
            "datasets": ["closed"],
            "rows": prior | {"model": {"predictions": {"closed": "answers.csv"}}},
            "by": ["ward"],
            "metrics": ["my_metrics:says_yes"],
            "columns": ["calibration"],
            "figures": {"calibration": ["model"]},
            "claims": {"It loses": {"row": "prior", "against": "model"}},
        },
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.syspath_prepend(root)
        project = prepare_project(root, params)
        for plan in whole_plans(project):
            stages.train(project, plan.name)
        stages.measure(project)
    return project


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("private")
    write_tables(root)
    git(root, "init", "-q")
    project = built(root)
    stages.report(project)
    return project


def tracked_texts(project):
    """What git would add under reports/, even with no .gitignore of the project's."""
    listing = ["git", "ls-files", "--others", "--exclude-standard", "reports"]
    names = subprocess.check_output(listing, cwd=project.root, text=True).splitlines()
    return {name: (project.root / name).read_text("utf-8", "replace") for name in names}


def test_git_gets_the_shared_datasets_results_and_nothing_of_the_others(project):
    texts = tracked_texts(project)
    assert [name for name, text in texts.items() if SECRET in text or "mine" in name] == []
    assert set(pd.read_csv(project.reports / "results.csv")["dataset"]) == {"open"}
    assert "reports/cpu/tables/mixed.html" in texts and "reports/index.html" in texts
    assert not [name for name in texts if name.endswith((".jpg", ".js"))]
    private = project.with_visibility(private=True)
    assert set(pd.read_csv(private.reports / "results.csv")["dataset"]) == {
        "open",
        "closed",
        "further",
    }
    assert SECRET in text_of(private, "tables/mine.by.html")
    assert Summary.read(project.status("report")).page.endswith("private/index.html")


def test_a_failures_cause_is_in_the_summary_and_in_no_page(project, tmp_path):
    copy = type(project)("cpu", shutil.copytree(project.root, tmp_path / "copy"))
    status = Status()
    for run in whole_plans(copy)[0].runs:
        if run.dataset == "open":
            for private in (False, True):
                copy.with_visibility(private).record(run.id).unlink()
            status.note(run.id, UserError(f"could not read {SECRET}.png"))
    status.write(copy.trained("mixed"))
    report_without_figures(copy)
    summary = Summary.read(copy.status("report"))
    assert summary.has_faults and f"could not read {SECRET}.png" in summary.lines[-1]
    texts = tracked_texts(copy)
    assert "seed 0, failed; “dvc repro” says why" in texts["reports/cpu/index.html"]
    assert [name for name, text in texts.items() if SECRET in text] == []


def test_once_all_is_shared_no_stale_private_report_is_left(project, tmp_path):
    shared = built(shutil.copytree(project.root, tmp_path / "copy"), share=True)
    report_without_figures(shared)
    assert SECRET in tracked_texts(shared)["reports/cpu/tables/mine.by.html"]
    left = shared.with_visibility(private=True).reports.rglob("*.*")
    assert [x for x in left if x.suffix in (".html", ".md", ".csv", ".tex", ".png")] == []


def test_patients_in_both_splits_are_counted(project):
    private = project.with_visibility(private=True)
    assert "1 of the test set's patients is in train too" in text_of(private, "tables/mine.md")
    assert 'data-label="Test patients that are in train">1 of 6<' in text_of(private, "index.html")


def test_a_studys_by_gives_each_values_accuracy_count_and_interval(project, tmp_path):
    private = project.with_visibility(private=True)
    cells = pd.read_csv(private.reports / "tables/mine.by.csv").query("Column == 'model'")
    found = cells.set_index("Row")
    assert found.loc["north", ["Mean", "Questions", "Interval to"]].tolist() == [100, 11, 100]
    assert found.loc[f"{SECRET} ward", ["Mean", "Questions"]].tolist() == [0, 22]
    assert 0 < found.loc["north", "Interval from"] < 100
    texts = [path.read_text("utf-8") for path in private.reports.glob("tables/*.tex")]
    assert len(texts) == 3 and latex_faults(texts, tmp_path) == []


def test_a_studys_own_metric_is_in_its_table_alone(project):
    results = pd.read_csv(project.with_visibility(private=True).reports / "results.csv")
    own = results.query("metric == 'says_yes'")
    assert set(own["study"]) == {"mine"} and set(own.query("row == 'model'")["value"]) == {0}
    assert "says_yes" in text_of(project.with_visibility(private=True), "tables/mine.html")


def test_probabilities_give_the_calibration_and_its_figure(project):
    private = project.with_visibility(private=True)
    results = pd.read_csv(private.reports / "results.csv").query("row == 'model'")
    values = results.set_index("metric")["value"]
    assert values["calibration_error"] == pytest.approx(30 * 22 / 33, abs=0.01)
    assert values["accuracy_confident_half"] == pytest.approx(100 * 11 / 16.5, abs=2.5)
    files = json.loads(text_of(private, "contents.json"))["studies"]["mine"]["files"]
    assert "figures/mine_calibration.png" in files


def test_a_claim_on_a_file_of_answers_has_an_interval_and_a_p_value(project):
    claim = pd.read_csv(project.with_visibility(private=True).reports / "claims.csv").iloc[0]
    assert claim["low"] < claim["effect"] < claim["high"] and 0 < claim["p_value"] <= 1
    assert (claim["p_value"] < 0.05) == (claim["verdict"] != "inconclusive")
