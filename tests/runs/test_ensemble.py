"""Rows that average other rows, or their own seeds."""

import numpy as np
import pandas as pd
import pytest
from projects import prepare_project, records, tiny_params, write_params

from pipeline.config.plan_files import SourceStatus, StudyPlan
from pipeline.datasets.table import part
from pipeline.errors import UserError
from pipeline.runs.files import RunFiles, scored_table
from pipeline.tools.predictor import Predictor
from pipeline.workflow import plan, stages

pytestmark = pytest.mark.slow
ROWS = {
    "cedo": {},
    "few_answers": {"method": "updn", "answers": {"least_rows": 5}, "features": {"grid": 2}},
    "both": {"ensemble": ["cedo", "few_answers"]},
    "seeds": {"ensemble": 2},
}


def params_with(rows, encoder="encoder", **study):
    params = tiny_params(encoder)
    params["studies"]["tiny"] |= {"rows": ROWS | rows, **study}
    return params


@pytest.fixture(scope="module")
def trained(tmp_path_factory, encoder):
    claims = {"Two beat one": {"row": "both", "against": "cedo"}}
    params = params_with({}, encoder, columns=["parameters", "flips"], claims=claims, seeds=[0, 1])
    project = prepare_project(tmp_path_factory.mktemp("ensembles"), params)
    stages.train(project, "tiny")
    return project, {(x.row, x.seed): x for x in StudyPlan.read(project.study_plan("tiny")).runs}


@pytest.mark.parametrize("row", ["both", "seeds"])
def test_its_answer_has_the_highest_mean_of_its_members_probabilities(trained, row):
    project, run = trained[0], trained[1][row, 0]
    record = records(project)[run.id]
    members = [Predictor(RunFiles.of(project, x).weights, "cpu") for x in run.members]
    whole = Predictor.load(f"tiny:{row}#0", root=project.root)
    folder = project.root / SourceStatus.read(project.sources).folders["slake"]
    stored = record.result("validation", "slake").predicted().answers
    for answer, x in zip(
        stored, part(scored_table(project, run, "slake"), "test").itertuples(), strict=True
    ):
        chances = [dict(one.predict(folder / x.image, x.question, 999).answers) for one in members]
        mean = pd.DataFrame(chances).fillna(0).mean()
        best, chance = whole.predict(folder / x.image, x.question).answers[0]
        assert answer == best == mean.idxmax() and chance == pytest.approx(mean.max())


def test_it_has_a_held_out_figure_only_and_costs_all_its_members(trained):
    project, runs = trained
    found, run = records(project), runs["both", 0]
    assert [*found[run.id].selected] == ["validation"]
    members = [found[x.id].cpu_seconds for x in run.members]
    assert found[run.id].cpu_seconds == pytest.approx(np.sum(members), abs=0.01)
    for stage in (stages.measure, stages.robustness, stages.report):
        stage(project)
    assert "ensemble of 2" in (project.reports / "tables/tiny.md").read_text("utf-8")


def test_its_seeds_share_no_member_and_reuse_the_rows_runs(trained):
    runs = trained[1]
    first, second = ([x.id for x in runs["seeds", seed].members] for seed in (0, 1))
    assert first == [runs["cedo", 0].id, runs["cedo", 1].id] and not {*first} & {*second}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({"x": {"ensemble": ["cedo", "cedoo"]}}, "cedoo"),
        ({"x": {"ensemble": ["y"]}, "y": {"ensemble": ["x"]}}, "averages itself"),
        ({"x": {"ensemble": ["cedo", "p"]}, "p": {"method": "prior"}}, "'p' has none"),
        ({"x": {"ensemble": True}}, "a number of seeds, or a list of rows"),
        ({"x": {"ensemble": 101}}, "100"),
    ],
)
def test_a_mistake_is_refused_in_the_plan(tmp_path, rows, cause):
    write_params(tmp_path, params_with(rows))
    with pytest.raises(UserError, match=cause):
        plan.run(tmp_path)
