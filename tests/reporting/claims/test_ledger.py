"""The ledger and the pages around it, from records that the tests make up."""

import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from pipeline.reporting.results import StudyResults
from projects import REPOSITORY, command, git, made_up_record, shipped_params, write_params

from pipeline.config.plan_files import StudyPlan
from pipeline.evaluation.metrics import Predicted
from pipeline.measurement.evidence import Evidence, stored_score, wanted_scores
from pipeline.measurement.timings import Timing
from pipeline.planning.merge import at_full_size
from pipeline.reporting.claims.verdicts import judge
from pipeline.reporting.published import papers
from pipeline.stages import plan, report
from pipeline.training.outcome import Result

ODD = "=a&b_%<i>"
TEST = pd.DataFrame({"image": np.arange(400) // 4, "answer": "yes", "answer_type": "closed"})
# The share of right answers under the validation rule, and at the best test epoch.
SHARES = {"baseline": (0.7, 0.7), "with_mho": (0.4, 0.9), "with_gms": (0.7, 0.7)}


def write_run(project, run, shares=SHARES):
    random = np.random.default_rng([run.seed, *run.row.encode()])
    results = []
    for share in shares.get(run.row, (0.5, 0.5)):
        right = random.permutation(len(TEST)) < share * len(TEST)
        results.append(Result.of(TEST, Predicted(np.where(right, "yes", "no").astype(object))))
    record = made_up_record(project, run, len(TEST), results)
    scores = {
        x: stored_score(record, x, TEST) for x in wanted_scores(record, run.dataset, ["accuracy"])
    }
    Evidence(finished=record.finished, scores=scores).write(project.evidence(run.id))


def reported(root, profile, regions=None, **changes):
    """CEDO's Table 4, with no record for DLR and one more row with an odd name."""
    params = shipped_params() | {"profile": profile, "keep_weights": []}
    study = params["studies"]["cedo_modules"]
    study["rows"] = {x: study["rows"][x] for x in (*SHARES, "with_dlr")} | {ODD: {"width": 8}}
    study["claims"] = {x: y for x, y in study["claims"].items() if "metric" not in y}
    study["claims"][ODD] = {"row": ODD, "against": "baseline"}
    params["profiles"][profile] |= changes
    params["methods"]["updn"]["features"]["regions"] = regions
    write_params(root, params | {"studies": {"cedo_modules": study}})
    project = plan.run(root)
    for run in StudyPlan.read(project.study_plan("cedo_modules")).runs:
        if run.row != "with_dlr":
            write_run(project, run)
    report.run(project)
    return project, pd.read_csv(project.reports / "claims.csv").set_index(["claim", "rule"])


@pytest.fixture(scope="module")
def cpu(tmp_path_factory):
    return reported(tmp_path_factory.mktemp("ledger"), "cpu")


def test_each_rule_gets_its_own_verdict_beside_the_published_effect(cpu):
    found = cpu[1][["effect", "verdict", "published", "seeds", "reproduced"]]
    assert found.loc["MHO helps", "held_out"].tolist() == [-30, "contradicted", 1.59, 5, False]
    assert found.loc["MHO helps", "test_best"].tolist() == [20, "supported", 1.59, 5, False]
    assert found.loc["GMS helps", "held_out"].tolist() == [0, "inconclusive", 1.91, 5, False]
    assert found.loc[("DLR helps", "held_out"), "verdict"] == "not run"


@pytest.mark.parametrize("name", ["README.md", "index.html"])
def test_claims_that_have_not_run_are_folded_below_the_others(cpu, name):
    text = (cpu[0].reports / name).read_text(encoding="utf-8")
    shown, _, rest = text.partition("Claims that have not run (1)")
    folded = rest.partition("</details>")[0]
    assert "MHO helps" in shown and "DLR helps" not in shown
    assert "DLR helps" in folded and "MHO helps" not in folded


def test_a_row_that_lacks_one_seed_is_not_called_unrun_and_its_claim_is_judged(tmp_path):
    project, _ = reported(tmp_path, "cpu")
    runs = StudyPlan.read(project.study_plan("cedo_modules")).runs
    lost = next(run for run in runs if run.row == "with_gms")
    (project.reports / "runs" / f"{lost.id}.json").unlink()
    report.run(project)
    table = (project.reports / "tables/cedo_modules.md").read_text(encoding="utf-8")
    assert "RMLVQA + GMS: some seeds not run" in table and "RMLVQA + DLR: not run" in table
    claims = pd.read_csv(project.reports / "claims.csv").query("claim == 'GMS helps'")
    assert claims["seeds"].tolist() == [4, 4]


def test_the_summary_says_how_the_runs_differ_from_the_papers(cpu):
    text = (cpu[0].reports / "README.md").read_text(encoding="utf-8")
    assert "| Width | 1024 | 256, 8 |" in text and "| Epochs | 40 | 20 |" in text
    assert "| Image features | detector regions | timm/resnet18.a1_in1k |" in text
    assert "| Padding | on the left | skipped |" in text and "| What GMS projects |" in text
    assert "| Word vectors |" not in text and text.count("the published effect lies outside") == 1


def test_the_summary_counts_the_numbers_that_come_back(cpu):
    numbers = pd.read_csv(cpu[0].reports / "numbers.csv").query("metric == 'accuracy'")
    found = numbers.set_index("row")[["published", "ours", "difference", "held_out"]]
    assert found.loc["with_mho"].tolist() == [78.01, 90, 11.99, 40]
    text = (cpu[0].reports / "README.md").read_text(encoding="utf-8")
    assert "1 of the 6 published numbers that we ran come back within 2 points" in text
    assert "| RMLVQA + MHO on SLAKE-CP | 78.01 | 90.0 | +12.0 | 40.0 |" in (
        cpu[0].reports.parent / "README.md"
    ).read_text(encoding="utf-8")


def test_holm_keeps_the_clear_verdicts_and_no_inconclusive_one(cpu):
    firm = cpu[1]["survives_holm"]
    assert firm["MHO helps"].all() and not firm["GMS helps"].any()


def test_a_cell_that_has_not_run_says_what_it_would_cost(cpu):
    cells = pd.read_csv(cpu[0].reports / "tables/cedo_modules.csv").query("selection == 'cost'")
    assert cells["row"].tolist() == ["with_dlr"] and 2 < cells["mean"].item() < 30


def test_a_users_own_page_in_the_reports_folder_stays(tmp_path):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports/README.md").write_text("# Mine")
    reported(tmp_path, "cpu", claim_seeds=[])
    assert (tmp_path / "reports/README.md").read_text() == "# Mine"
    assert (tmp_path / "reports/index.html").exists()


def test_claims_are_judged_on_folds_that_only_their_rows_run_on(tmp_path):
    params = shipped_params() | {"profile": "cpu", "keep_weights": []}
    study = params["studies"]["otas_order"]
    study["claims"] = {"It helps": {"row": "otas", "against": "without_q_to_v"}}
    write_params(tmp_path, params | {"studies": {"otas_order": study}})
    project = plan.run(tmp_path)
    runs = StudyPlan.read(project.study_plan("otas_order")).runs
    folded = [run for run in runs if run.dataset == "slake-vqla-cv"]
    assert [(x.row, x.seed, x.fold) for x in folded] == [
        (row, n, n) for row in ("otas", "without_q_to_v") for n in range(5)
    ]
    assert len({x.data[0].table.key for x in folded}) == 5 and len(runs) == 10 + 4
    for run in folded:
        write_run(project, run, {"otas": (0.6, 0.6)})
    report.run(project)
    found = pd.read_csv(project.reports / "claims.csv").iloc[0]
    assert found[["dataset", "effect", "verdict", "seeds"]].tolist() == [
        "slake-vqla-cv",
        10,
        "supported",
        5,
    ]
    assert found["high"] - 10 == pytest.approx(1.96 * 100 * np.sqrt(0.49 / 2000), rel=0.1)


@pytest.mark.parametrize(
    ("full_size", "hardware", "expected"),
    [
        (False, {"kernels": ""}, "no verdict"),
        (True, {}, "no verdict"),
        (True, {"kernels": ""}, "contradicted"),
    ],
)
def test_only_a_gpu_at_full_size_can_contradict_a_step_time(
    tmp_path, full_size, hardware, expected
):
    params = shipped_params() | {"profile": "cpu", "keep_weights": []}
    write_params(
        tmp_path, params | {"studies": {"otas_solvers": params["studies"]["otas_solvers"]}}
    )
    project = plan.run(tmp_path)
    study = StudyPlan.read(project.study_plan("otas_solvers"))
    runs = study.figure_runs(["relaxed", "ipot"])
    for run in runs:
        write_run(project, run)
        assert at_full_size(run.settings, study.scaled[run.id]).width == 768
    steps = {run.id: [100 + n, 101, 99] for n, run in enumerate(runs)}
    Timing(
        runs={},
        milliseconds={},
        rounds=3,
        hardware=hardware | {"device": "x"},
        steps=steps,
        full_size=full_size,
    ).write(project.timing("otas_solvers", "slake-vqla"))
    lines = judge(StudyResults.load(project, "otas_solvers"))
    assert [x.oracle.verdict for x in lines if x.claim.metric == "step_ms"] == [expected]


@pytest.mark.parametrize(
    ("regions", "quirks", "reproduced"),
    [(None, False, False), ("theirs", True, False), ("theirs", False, True)],
)
def test_reproduced_needs_every_one_of_the_papers_conditions(
    tmp_path, monkeypatch, regions, quirks, reproduced
):
    kept = tuple(x for x in papers()["CEDO"].conditions if x.setting or quirks)
    monkeypatch.setitem(papers(), "CEDO", papers()["CEDO"].model_copy(update={"conditions": kept}))
    claims = reported(tmp_path, "paper", regions)[1]
    assert claims.loc[("MHO helps", "test_best"), "reproduced"] == reproduced
    assert not claims.loc[("GMS helps", "test_best"), "reproduced"]


@pytest.mark.parametrize(
    ("profile", "seeds", "reason"), [("cpu", [], "one seed"), ("demo", [1, 2], "synthetic data")]
)
def test_one_seed_and_synthetic_data_give_no_verdict(tmp_path, profile, seeds, reason):
    found = reported(tmp_path, profile, claim_seeds=seeds)[1].loc["MHO helps", "test_best"]
    assert found[["effect", "verdict", "reason"]].tolist() == [20, "no verdict", reason]


def test_a_table_gives_each_rows_differences_from_the_base(cpu):
    tables = cpu[0].reports / "tables"
    cells = pd.read_csv(tables / "cedo_modules.csv").query("selection == 'change'")
    assert dict(zip(cells["row"], cells["mean"], strict=True)) == {
        "with_mho": -30,
        "with_gms": 0,
        f"'{ODD}": -20,
    }
    assert (
        "RMLVQA + MHO, against RMLVQA: mho.enabled = true\n"
        in (tables / "cedo_modules.md").read_text()
    )


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.found, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.found += [(tag, "", ""), *((tag, *pair) for pair in attributes)]

    def handle_data(self, data):
        self.text += data


def test_odd_names_stay_text_everywhere(cpu):
    folder = cpu[0].reports
    page = Page(folder / "index.html")
    assert f"{ODD} minus RMLVQA" in page.text and ("i", "", "") not in page.found
    assert r"[=a\&b\_%\<i\>](" in (folder / "README.md").read_text(encoding="utf-8")
    assert ODD in json.loads((folder / "metrics.json").read_text())["cedo_modules"]["slake-cp"]
    for path in folder.rglob("*.csv"):
        cells = pd.read_csv(path, dtype=str).fillna("").to_numpy().flatten()
        assert not [cell for cell in cells if cell.startswith("=")], path


def test_every_claim_that_ran_in_the_committed_report_has_its_seeds():
    claims = pd.read_csv(REPOSITORY / "reports/cpu/claims.csv").query("verdict != 'not run'")
    five = claims["study"].str.startswith("cedo") | (claims["dataset"] == "slake-vqla-cv")
    assert len(claims) and (claims["seeds"] == np.where(five, 5, 3)).all()
    assert claims["low"].notna().all()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_compile_and_fit_16_cm_with_the_best_in_bold(cpu, tmp_path):
    tables = [*cpu[0].reports.glob("tables/*.tex"), *REPOSITORY.glob("reports/*/tables/*.tex")]
    body = "\\clearpage\n".join(path.read_text(encoding="utf-8") for path in tables)
    start = r"\documentclass{article}\usepackage{booktabs}\textwidth=16cm\begin{document}"
    (tmp_path / "all.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    arguments = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert re.findall(r"Overfull \\hbox.*", done.stdout) == []
    assert r"RMLVQA + MHO & 5 & 78.01 & \textbf{90.0 $\pm$ 0.0} & +12.0" in body


def test_dvc_compares_metrics_with_a_commit_and_draws_the_curves(cpu, tmp_path):
    root = shutil.copytree(cpu[0].root, tmp_path / "project")
    assert command(root, "pipeline", "init", ".").returncode == 0
    chosen = (root / "params.yaml").read_text()
    (root / "params.yaml").write_text(chosen.replace("profile: cpu", "profile: demo"))
    git(root, "add", ".")
    git(root, "commit", "-qm", "First")
    (root / "params.yaml").write_text(chosen)
    path = root / "reports/cpu/metrics.json"
    path.write_text(path.read_text().replace("40.0", "45.0"))
    changes = json.loads(command(root, "dvc", "metrics", "diff", "--json").stdout.splitlines()[-1])
    key = "cedo_modules.slake-cp.with_mho.accuracy"
    assert changes["reports/cpu/metrics.json"] == {key: {"old": 40, "new": 45, "diff": 5}}
    assert command(root, "dvc", "plots", "show").returncode == 0
    assert '"row": "with_mho"' in (root / "dvc_plots/index.html").read_text()
