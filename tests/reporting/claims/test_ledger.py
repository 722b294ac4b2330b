"""The ledger and the pages around it, from records that the tests make up."""

import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from projects import REPOSITORY, command, git, made_up_record, shipped_params, write_params

from pipeline.config.plan_files import StudyPlan
from pipeline.evaluation.metrics import Predicted
from pipeline.measurement.evidence import Evidence, stored_score, wanted_scores
from pipeline.stages import plan, report
from pipeline.training.outcome import Result

ODD = "=a&b_%<i>"
TEST = pd.DataFrame({"image": np.arange(400) // 4, "answer": "yes", "answer_type": "closed"})
# The share of right answers under the validation rule, and at the best test epoch.
SHARES = {"baseline": (0.7, 0.7), "with_mho": (0.4, 0.9), "with_gms": (0.7, 0.7)}


def write_run(project, run):
    random = np.random.default_rng([run.seed, *run.row.encode()])
    results = []
    for share in SHARES.get(run.row, (0.5, 0.5)):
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


def test_the_summary_says_how_the_runs_differ_from_the_papers(cpu):
    text = (cpu[0].reports / "README.md").read_text(encoding="utf-8")
    assert "| Width | 1024 | 256, 8 |" in text and "| Epochs | 40 | 20 |" in text
    assert "| Image features | detector regions | timm/resnet18.a1_in1k |" in text
    assert text.count("the published effect lies outside") == 1


@pytest.mark.parametrize(("regions", "reproduced"), [(None, False), ("theirs", True)])
def test_reproduced_needs_the_papers_data_features_and_size(tmp_path, regions, reproduced):
    claims = reported(tmp_path, "paper", regions)[1]
    assert claims.loc[("MHO helps", "test_best"), "reproduced"] == reproduced
    assert not claims.loc[("GMS helps", "test_best"), "reproduced"]


@pytest.mark.parametrize(
    ("profile", "seeds", "reason"), [("cpu", [], "one seed"), ("demo", [1, 2], "synthetic data")]
)
def test_one_seed_and_synthetic_data_give_no_verdict(tmp_path, profile, seeds, reason):
    found = reported(tmp_path, profile, claim_seeds=seeds)[1].loc["MHO helps", "test_best"]
    assert found[["effect", "verdict", "reason"]].tolist() == [20, "no verdict", reason]


def test_a_table_gives_each_rows_differences_from_the_first(cpu):
    tables = cpu[0].reports / "tables"
    cells = pd.read_csv(tables / "cedo_modules.csv").query("selection == 'change'")
    assert dict(zip(cells["row"], cells["mean"], strict=True)) == {
        "with_mho": -30,
        "with_gms": 0,
        f"'{ODD}": -20,
    }
    assert (
        "with_mho, against baseline: mho.enabled = true\n"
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

    def values(self, attribute):
        return {value for _, name, value in self.found if name == attribute}


def test_odd_names_stay_text_everywhere(cpu):
    folder = cpu[0].reports
    page = Page(folder / "index.html")
    assert f"{ODD} minus baseline" in page.text and ("i", "", "") not in page.found
    assert r"[=a\&b\_%\<i\>](" in (folder / "README.md").read_text(encoding="utf-8")
    assert ODD in json.loads((folder / "metrics.json").read_text())["cedo_modules"]["slake-cp"]
    for path in folder.rglob("*.csv"):
        cells = pd.read_csv(path, dtype=str).fillna("").to_numpy().flatten()
        assert not [cell for cell in cells if cell.startswith("=")], path


def test_the_committed_page_is_self_contained_and_its_links_lead_somewhere():
    folder = REPOSITORY / "reports/cpu"
    page = Page(folder / "index.html")
    links = page.values("href") - {"cases.html"}
    assert all(source.startswith("data:") for source in page.values("src"))
    assert {x[1:] for x in links if x.startswith("#")} <= page.values("id")
    for path in (folder / "README.md", *folder.glob("tables/*.md")):
        targets = re.findall(r"(?<!\\)\]\((.+?)\)", path.read_text(encoding="utf-8"))
        assert [x for x in targets if not (path.parent / x).exists()] == []
    assert {x for x in links if not x.startswith("#") and not (folder / x).exists()} == set()
    assert {f"runs/{path.name}" for path in folder.glob("runs/*")} <= links


def test_every_claim_that_ran_in_the_committed_report_has_its_seeds():
    claims = pd.read_csv(REPOSITORY / "reports/cpu/claims.csv").query("verdict != 'not run'")
    expected = np.where(claims["study"].str.startswith("cedo"), 5, 3)
    assert len(claims) and (claims["seeds"] == expected).all() and claims["low"].notna().all()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_compile(cpu, tmp_path):
    tables = [*cpu[0].reports.glob("tables/*.tex"), *REPOSITORY.glob("reports/cpu/tables/*.tex")]
    body = "\\clearpage\n".join(path.read_text(encoding="utf-8") for path in tables)
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    arguments = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]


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
