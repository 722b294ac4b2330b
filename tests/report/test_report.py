"""A report's files, from records that the tests make up."""

import json
import shutil

import pandas as pd
import pytest
from projects import command, git
from report.made_up import (
    ODD,
    planned,
    report_without_figures,
    runs_of,
    shipped_study,
    table_of,
    text_of,
    write_run,
)

from pipeline.errors import UserError
from pipeline.runs.files import RunFiles
from pipeline.runs.record import Record
from pipeline.store.project import Project
from pipeline.workflow import stages
from pipeline.workflow.summary import Summary

pytestmark = pytest.mark.slow
STUDY = {
    "inherit": False,
    "title": ODD,
    "paper": "CEDO",
    "published": shipped_study("cedo_standard")["published"],
    "method": "cedo",
    "datasets": ["slake"],
    "rows": {"cedo": {}, "rmlvqa": {"method": "rmlvqa"}, ODD: {"gms": False}},
    "claims": {"It wins": {"row": "cedo", "against": "rmlvqa", "main": True}},
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = planned(
        tmp_path_factory.mktemp("report"), "demo", {"cedo_standard": STUDY}, seeds=[0, 1, 2]
    )
    for run in runs_of(project, "cedo_standard"):
        write_run(project, run, 50 + 2 * run.seed, 60 + 2 * run.seed)
    report_without_figures(project)
    return project


@pytest.fixture
def project(built, tmp_path):
    return Project("demo", shutil.copytree(built.root, tmp_path / "project"))


def test_cells_hold_the_mean_and_deviation_and_no_gap_from_other_data(built):
    cells = pd.read_csv(built.reports / "tables/cedo_standard.csv").query("Row == 'CEDO'")
    found = cells.set_index(["Scores", "Column"])[["Mean", "Standard deviation", "Seeds"]]
    assert found.loc["Held out (best validation epoch)", "Accuracy"].tolist() == [52, 2, 3]
    assert found.loc["Accuracy, best test epoch", "Ours (oracle)"].tolist() == [62, 2, 3]
    assert "Published, other data" in set(cells["Column"])
    assert "minus published" not in set(cells["Column"])
    assert "| CEDO | 3 | 83.41 | 62.0 ± 2.0 | 52.0 ± 2.0 |" in text_of(
        built, "tables/cedo_standard.md"
    )


@pytest.mark.parametrize(
    ("kind", "escaped"),
    [
        ("csv", f",'{ODD},"),
        ("md", r"=a\&b\_%\<i\>\|\$x\$"),
        ("tex", r"=a\&b\_\%\textless{}i\textgreater{}\textbar{}\$x\$"),
        ("html", "=a&amp;b_%&lt;i&gt;|$x$"),
        ("runs.html", "=a&amp;b_%&lt;i&gt;|$x$"),
    ],
)
def test_names_stay_text_and_synthetic_data_is_marked(built, kind, escaped):
    text = text_of(built, f"tables/cedo_standard.{kind}")
    assert escaped in text and "synthetic data" in text


def test_each_run_comes_with_the_command_that_checks_it(built):
    page = text_of(built, "tables/cedo_standard.runs.html").replace("&#39;", "'")
    assert "medvqa-repro try 'cedo_standard:cedo@slake#2' --profile demo" in page
    assert page.count("medvqa-repro try ") == 9


def test_a_difference_is_taken_on_the_seeds_that_both_rows_have(project):
    for run in runs_of(project, "cedo_standard"):
        if run.row == "rmlvqa" and run.seed:
            project.record(run.id).unlink()
        elif run.row == "rmlvqa":
            write_run(project, run, 51, 60)
    (section,) = table_of(project, "cedo_standard").sections
    line, cell = section.lines[1], section.at["rmlvqa", "difference.accuracy"]
    assert (line.size, line.planned, cell["mean"], cell["low"], cell["seeds"]) == (1, 3, 1, None, 1)


@pytest.mark.parametrize(("now", "place"), [(53, "+3.00, within"), (45, "-5.00, outside")])
def test_a_changed_run_says_what_differs_and_how_that_compares_with_the_seeds(project, now, place):
    run = runs_of(project, "cedo_standard")[0]
    files = RunFiles.of(project, run)
    old = Record.read(files.record)
    old.hardware["instructions"], old.hashes = "AVX2", {"source": "a", "features": "b"}
    new = write_run(project, run, now, now + 10)
    new.hardware |= {"instructions": "AVX512", "cpu": "loom"}
    new.hashes, new.finished = {"source": "a", "features": "c"}, "2026-02-02T00:00:00+00:00"
    old.write(files.record)
    new.write(files.local_record)
    files.adopt(new)
    report_without_figures(project)
    (note,) = Summary.read(project.status("report")).lines[2:]
    assert note.count(f"{place} the spread of 4.00") == 2
    assert "(AVX2, now AVX512), features." in note and "CPU model" in note
    assert "AVX2, now AVX512" in text_of(project, "tables/cedo_standard.runs.html")


def test_a_removed_study_takes_its_tables_along_but_not_a_users_file(project):
    (project.reports / "tables/cedo_standard.tex").write_text("% edited")
    planned(project.root, "demo", {"renamed": STUDY}, seeds=[0, 1, 2])
    report_without_figures(project)
    left = [path.name for path in project.reports.glob("tables/cedo_standard.*")]
    assert left == ["cedo_standard.tex"] and (project.reports / "tables/renamed.html").exists()
    with pytest.raises(UserError, match="unknown study 'cedo_standard'"):
        stages.train(project, "cedo_standard")


def test_an_unchanged_report_rewrites_no_file(project):
    def files():
        return {path: path.stat().st_ino for path in project.reports.rglob("*.*")}

    before = files()
    report_without_figures(project)
    assert files() == before


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 99}', "newer medvqa-repro"), ('{"form', "is damaged")]
)
def test_an_unreadable_record_is_named(project, text, message):
    path = project.record(runs_of(project, "cedo_standard")[0].id)
    path.write_text(text)
    with pytest.raises(UserError, match=f"{path.name}.*{message}"):
        report_without_figures(project)


def test_dvc_compares_the_headline_metrics_with_a_commit_and_draws_the_curves(project):
    root = project.root
    assert command(root, "pipeline", "init", ".").returncode == 0
    git(root, "add", "--force", ".")
    git(root, "commit", "-qm", "First")
    write_run(project, runs_of(project, "cedo_standard")[0], 65, 70)
    report_without_figures(project)
    changes = json.loads(command(root, "dvc", "metrics", "diff", "--json").stdout.splitlines()[-1])
    assert changes["reports/demo/metrics.json"] == {
        "cedo_standard.cedo@slake.test": {"old": 52, "new": 57, "diff": 5}
    }
    assert command(root, "dvc", "plots", "show").returncode == 0
    assert '"row": "rmlvqa"' in (root / "dvc_plots/index.html").read_text()
