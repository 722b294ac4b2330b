"""What a reviewer gets from `plan`, and from EndoVis-18's labels without its frames."""

import json

import pandas as pd
import pytest
from projects import prepare_project, short_params, write_params
from report.made_up import report_without_figures, text_of

from pipeline.config.plan_files import Status
from pipeline.planning.pins import Inputs
from pipeline.store.project import Project
from pipeline.workflow import stages

pytestmark = pytest.mark.slow


def test_plan_gives_each_studys_time_the_downloads_and_the_next_command(tmp_path, forks):
    rows = {"rows": {"otas": {"method": "otas", "width": 96}}}
    studies = {"cedo_released": {}, "mine": {"datasets": ["endovis18"]} | rows}
    write_params(tmp_path, short_params(studies=studies))
    *said, printed = forks.succeed(tmp_path, "plan --profile paper --json").splitlines()
    plan = json.loads(printed)
    assert {x: (y["runs"], len(y["to_train"])) for x, y in plan["studies"].items()} == {
        "cedo_released": (10, 10),
        "mine": (5, 5),
    }
    assert 0 < sum(x["minutes"] for x in plan["studies"].values()) < plan["minutes"]
    assert [x["name"] for x in plan["downloads"] if x["sign_up"]] == ["endovis18"]
    assert plan["megabytes"] > sum(x["megabytes"] for x in plan["downloads"]) > 200
    assert "`profile: paper`" in said[-1] and "dvc repro" in said[-1]


def with_labels_alone(root):
    only = ["otas_main:prior", "otas_main:vqa_deit#0"]
    params = short_params(profile="paper", download=False, only=only, studies={"otas_main": {}})
    return prepare_project(root, params)


def test_the_labels_alone_give_the_blind_prior_beside_the_published_table(
    tmp_path, endovis_sample, monkeypatch
):
    (tmp_path / "given").mkdir()
    (tmp_path / "given/endovis18").symlink_to(endovis_sample)
    monkeypatch.setenv("MEDVQA_DATA", str(tmp_path / "given"))
    inputs = Inputs(Project("paper", tmp_path))
    inputs.pin("source/endovis18", "with its frames")
    inputs.save()
    project = with_labels_alone(tmp_path)
    assert Inputs(project).source("endovis18") == "with its frames"
    stages.train(project, "otas_main")
    stages.measure(project)
    report_without_figures(project)
    status = Status.read(project.trained("otas_main"))
    assert "grand-challenge" in str(status.problems) and not status.failed
    cells = pd.read_csv(project.reports / "tables/otas_main.csv")
    accuracy = cells[cells["Scores"].str.startswith("Accuracy")].groupby("Column")["Mean"]
    assert accuracy.size().to_dict() == {"Published": 10, "Ours (oracle)": 1}
    assert accuracy.max()["Ours (oracle)"] == pytest.approx(57.8, abs=0.05)
    assert "2,686 test" in text_of(project, "tables/otas_main.md")
