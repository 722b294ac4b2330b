"""Claims, differences and the pages around them, from records that the tests make up."""

import shutil

import numpy as np
import pandas as pd
import pytest
from projects import write_params
from report.made_up import (
    ODD,
    TEST,
    first_paper,
    loaded,
    planned,
    report_without_figures,
    runs_of,
    shipped_study,
    table_of,
    text_of,
    write_run,
)

from pipeline.config.loading import read_yaml
from pipeline.config.plan_files import StudyPlan
from pipeline.report.claims import agreement, differences
from pipeline.report.csv_files import claims_frame
from pipeline.report.latex import table_latex
from pipeline.report.tables import robustness_table
from pipeline.runs.measurements import (
    RobustnessScores,
    StoredScore,
    Timing,
    runs_to_time,
    timed_from,
    trial_inputs,
)
from pipeline.scoring.intervals import clustered_score
from pipeline.scoring.metrics import Predicted
from pipeline.store.project import Project
from pipeline.workflow import plan

pytestmark = pytest.mark.slow
ACCURACIES = {"baseline": (70, 70), "with_mho": (40, 90), "with_gms": (70, 70), ODD: (50, 50)}
"""Held out, and the oracle's."""


def table_4(root, profile, **changes):
    """CEDO's Table 4, with no record for DLR and one more row with an odd name."""
    study = shipped_study("cedo_modules", "baseline", "with_mho", "with_gms", "with_dlr")
    study["rows"][ODD] = {"width": 8}
    study["claims"][ODD] = {"row": ODD, "against": "baseline"}
    project = planned(root, profile, {"cedo_modules": study}, **changes)
    for run in runs_of(project, "cedo_modules"):
        if run.row in ACCURACIES:
            write_run(project, run, *ACCURACIES[run.row])
    return project


def claims_of(project):
    return claims_frame([first_paper(project)]).set_index(["claim", "rule"]).sort_index()


@pytest.fixture(scope="module")
def cpu(tmp_path_factory):
    project = table_4(tmp_path_factory.mktemp("effects"), "cpu")
    report_without_figures(project)
    return project


@pytest.fixture(scope="module")
def claims(cpu):
    return pd.read_csv(cpu.reports / "claims.csv").set_index(["claim", "rule"]).sort_index()


@pytest.fixture
def copy(cpu, tmp_path):
    return Project("cpu", shutil.copytree(cpu.root, tmp_path / "project"))


def test_each_rule_gets_its_own_verdict_beside_the_published_effect(claims):
    found = claims[["effect", "verdict", "published", "seeds", "reproduced"]]
    assert found.loc["MHO helps", "held_out"].tolist() == [-30, "contradicted", 1.59, 5, False]
    assert found.loc["MHO helps", "test_best"].tolist() == [20, "supported", 1.59, 5, False]
    assert found.loc["GMS helps", "held_out"].tolist() == [0, "inconclusive", 1.91, 5, False]
    assert found.loc[("DLR helps", "held_out"), "verdict"] == "not run"


def test_holm_keeps_the_clear_verdicts_and_no_inconclusive_one(claims):
    firm = claims["survives_holm"]
    assert firm["MHO helps"].all() and not firm["GMS helps"].any()


def test_a_users_own_claim_has_its_p_value(cpu, claims):
    assert claims.loc[(f"'{ODD}", "held_out"), "p_value"] < 0.001
    assert claims.loc[("GMS helps", "held_out"), "p_value"] == 1
    assert text_of(cpu, "tables/cedo_modules.html").count("p &lt; 0.001") == 2


def test_claims_that_have_not_run_are_folded_below_the_others(cpu):
    shown, _, rest = text_of(cpu, "index.html").partition("Claims that have not run: 1")
    folded = rest.partition("</details>")[0]
    assert "MHO helps" in shown and "DLR helps" not in shown
    assert "DLR helps" in folded and "MHO helps" not in folded


def test_what_has_not_run_is_one_line_with_its_cost_and_its_command(cpu):
    (line,) = (x for x in text_of(cpu, "tables/cedo_modules.html").splitlines() if "+ DLR" in x)
    minutes = sum(run.minutes for run in runs_of(cpu, "cedo_modules") if run.row == "with_dlr")
    assert f" {minutes:.0f} min " in line
    assert "<code>profile: cpu</code> and <code>only: [cedo_modules]</code>" in line


def test_a_table_and_its_claim_give_one_difference_when_a_row_lacks_seeds(copy):
    for run in runs_of(copy, "cedo_modules"):
        if run.row == "baseline":
            write_run(copy, run, 40 + 10 * run.seed, 80)
        elif run.row == "with_gms" and run.seed > 1:
            copy.record(run.id).unlink()
    claim = claims_of(copy).loc["GMS helps", "held_out"]
    cell = table_of(copy, "cedo_modules").sections[0].at["with_gms", "difference.accuracy"]
    assert cell["mean"] == claim["effect"] == 70 - 45 and cell["seeds"] == claim["seeds"] == 2
    assert (cell["low"], cell["high"]) == pytest.approx((claim["low"], claim["high"]), abs=1e-4)
    assert -100 <= claim["low"] < claim["high"] <= 100


def test_a_claim_knows_how_its_runs_differ_from_the_papers(cpu):
    lines = [held_out for held_out, _ in first_paper(cpu).claims()]
    differing = {x.what: (x.paper, x.here) for x in differences(lines)}
    assert differing["Width"] == ("1024", "256, 8") and differing["Epochs"] == ("40", "20")
    assert differing["Image features"] == ("detector regions", "timm/resnet18.a1_in1k")
    assert "Padding" in differing and "Word vectors" not in differing
    assert "| Width | 1024 | its code | 256, 8 |" in text_of(cpu, "README.md")


def test_the_summary_counts_the_numbers_that_come_back(cpu):
    numbers = pd.read_csv(cpu.reports / "numbers.csv").query("metric == 'accuracy'")
    found = numbers.set_index("row")[["published", "ours", "difference", "held_out"]]
    assert found.loc["with_mho"].tolist() == [78.01, 90, 11.99, 40]
    assert agreement(first_paper(cpu)).startswith("1 of the 6 ")
    assert "1 of the 6 published numbers" in text_of(cpu, "../README.md")


def test_a_table_says_how_each_row_differs_from_the_base(cpu):
    change = "RMLVQA + MHO, against RMLVQA: mho.enabled = true\n"
    assert change in text_of(cpu, "tables/cedo_modules.md")


def test_odd_names_stay_text_everywhere(cpu):
    for page in cpu.reports.rglob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert "<i>" not in text and "=a&amp;b_%&lt;i&gt;" in text, page
    assert r"[=a\&b\_%\<i\>\|\$x\$](" in text_of(cpu, "README.md")
    for path in cpu.reports.rglob("*.csv"):
        cells = pd.read_csv(path, dtype=str).fillna("").to_numpy().flatten()
        assert not [cell for cell in cells if cell.startswith("=")], path


def test_a_users_own_page_in_the_reports_folder_stays(copy):
    (copy.root / "reports/README.md").write_text("# Mine")
    (copy.root / "reports/index.html").unlink()
    report_without_figures(copy)
    assert (copy.root / "reports/README.md").read_text() == "# Mine"
    assert (copy.root / "reports/index.html").exists()


@pytest.mark.parametrize(
    ("profile", "seeds", "reason"), [("cpu", [], "one seed"), ("demo", [1, 2], "synthetic data")]
)
def test_one_seed_and_synthetic_data_give_no_verdict(tmp_path, profile, seeds, reason):
    found = claims_of(table_4(tmp_path, profile, claim_seeds=seeds)).loc["MHO helps", "test_best"]
    assert found[["effect", "verdict", "reason"]].tolist() == [20, "no verdict", reason]


def on_surgery(root, dataset):
    study = shipped_study("otas_order", "otas", "without_q_to_v")
    study |= {"datasets": ["m2cai-vqla"], "claim_datasets": [dataset]}
    project = planned(root, "cpu", {"otas_order": study})
    return project, [run for run in runs_of(project, "otas_order") if run.dataset == dataset]


def test_on_the_surgical_folds_each_fold_is_one_unit_of_the_interval(tmp_path):
    project, runs = on_surgery(tmp_path, "m2cai-vqla-cv")
    assert [(run.seed, run.fold) for run in runs] == 2 * [(n, n) for n in range(5)]
    gains = [0, 25, 5, 30, -10]
    for run in runs:
        accuracy = 50 + (gains[run.fold] if run.row == "otas" else 0)
        write_run(project, run, accuracy, accuracy, patients=1)
    found = claims_of(project).iloc[0]
    margin = 2.776 * np.std(gains, ddof=1) / np.sqrt(5)  # Student's t, with 4 degrees of freedom
    assert [found["low"], found["high"]] == pytest.approx([10 - margin, 10 + margin], abs=0.01)
    assert table_of(project, "otas_order").sections[0].counted == "Folds"


def test_elsewhere_an_interval_is_said_to_hold_for_those_videos_only(tmp_path):
    project, runs = on_surgery(tmp_path, "m2cai-vqla")
    for run in runs:
        write_run(project, run, 50, 50, patients=3)
    table = table_of(project, "otas_order")
    scope = "3 videos"
    assert scope in " ".join(table.sections[0].lead) and scope in table_latex(table)
    assert first_paper(project).claims(ran=True)[0][0].few_patients == "3 videos"


def test_the_robustness_table_is_said_to_hold_for_its_videos_only(tmp_path):
    study = {"method": "otas", "datasets": ["m2cai-vqla"], "rows": {"otas": {}}}
    project = planned(tmp_path, "cpu", {"trial": study | {"robustness": {"rows": ["otas"]}}})
    study = StudyPlan.read(project.study_plan("trial"))
    (run,), trial = study.runs, study.corruptions
    conditions = [*trial.corruptions, "clean", "shuffled", "blank"]
    said = Predicted(TEST["answer"].to_numpy())
    RobustnessScores(
        made_from=trial_inputs(run, write_run(project, run, 50, 50, patients=3)),
        corruptions=trial,
        images=100,
        questions=400,
        commit="unknown",
        hardware={},
        scores={name: {level: {"accuracy": 50} for level in range(6)} for name in conditions},
        corrupted={"accuracy": StoredScore.of(clustered_score(TEST, said, "accuracy"))},
    ).write(project.robustness(run.id))
    table = robustness_table(loaded(project, "trial"))
    scope = "3 videos"
    assert scope in " ".join(table.sections[0].lead) and scope in table_latex(table)


@pytest.fixture(scope="module")
def solvers(tmp_path_factory):
    claim = {"row": "relaxed", "against": "ipot", "metric": "step_ms", "at_most": -40}
    study = shipped_study("otas_solvers") | {"claim_datasets": [], "claims": {"Faster": claim}}
    return planned(tmp_path_factory.mktemp("solvers"), "cpu", {"otas_solvers": study})


@pytest.mark.parametrize(
    ("full_size", "hardware", "expected"),
    [
        (False, {"kernels": ""}, "no verdict"),
        (True, {}, "no verdict"),
        (True, {"kernels": ""}, "contradicted"),
    ],
)
def test_only_a_gpu_at_full_size_can_contradict_a_step_time(solvers, full_size, hardware, expected):
    write_times(solvers, full_size, hardware)
    claims = first_paper(solvers).claims(ran=True, metric="step_ms")
    assert [oracle.verdict for _, oracle in claims] == [expected]


def write_times(solvers, full_size, hardware):
    study = StudyPlan.read(solvers.study_plan("otas_solvers"))
    study.timed_at_full_size = full_size
    study.write(solvers.study_plan("otas_solvers"))
    timed = [run for run in study.timed_runs if run.dataset == "m2cai-vqla"]
    assert {run.settings.width for run in timed} == {768}
    for run in study.runs:
        if run.id in {x.id for x in timed}:
            write_run(solvers, run, 50, 50)
    Timing(
        made_from=timed_from(timed),
        milliseconds={run.id: {"step_ms": 100} for run in timed},
        rounds=3,
        hardware=hardware | {"device": "x"},
        steps={run.id: [100 + n, 101, 99] for n, run in enumerate(timed)},
        full_size=full_size,
    ).write(solvers.timing("otas_solvers", "m2cai-vqla"))


def test_a_new_row_leaves_the_other_rows_times_and_their_verdict(solvers, tmp_path):
    write_times(solvers, True, {"kernels": ""})
    root = shutil.copytree(solvers.root, tmp_path / "copy")
    params = read_yaml(root / "params.yaml")
    params["studies"]["otas_solvers"]["rows"]["mine"] = {"transport": {"weight": 2}}
    write_params(root, params)
    project = plan.run(root)
    ((_, claim),) = first_paper(project).claims(ran=True, metric="step_ms")
    assert claim.verdict == "contradicted"
    study = StudyPlan.read(project.study_plan("otas_solvers"))
    assert {run.row for run in runs_to_time(project, study, "m2cai-vqla")} == {"mine", study.base}
