"""Projects whose records the tests make up, and the reports that are built from them."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from projects import made_up_record, shipped_params, write_params

from pipeline.config.plan_files import StudyPlan, whole_plans
from pipeline.report.figures.files import Drawn, FigureFiles
from pipeline.report.tables import score_table
from pipeline.results.effects import effects_frame
from pipeline.results.papers import by_paper
from pipeline.results.study import StudyResults, load_studies
from pipeline.runs.measurements import Evidence, StoredScore, score_key
from pipeline.scoring.intervals import clustered_score
from pipeline.scoring.metrics import Predicted
from pipeline.training.outcome import Result
from pipeline.workflow import plan, stages

ODD = "=a&b_%<i>|$x$"
TEST = pd.DataFrame({"image": np.arange(400) // 4, "answer": "yes", "answer_type": "closed"})


def planned(root, profile, studies, **changes):
    """`changes` are to the profile."""
    params = shipped_params() | {"profile": profile, "keep_weights": [], "studies": studies}
    params["profiles"]["demo"]["leaves_out"] = []
    params["profiles"][profile] |= changes
    write_params(root, params)
    return plan.run(root)


def shipped_study(name, *rows):
    """With only `rows`, if any are named, and only the claims on their accuracy."""
    study = shipped_params()["studies"][name]
    if rows:
        study["rows"] = {row: study["rows"][row] for row in rows}
        study["claims"] = {
            text: claim
            for text, claim in study["claims"].items()
            if {claim["row"], claim["against"]} <= set(rows) and "metric" not in claim
        }
        study.pop("figures", None)
        study.pop("robustness", None)
    return study


def runs_of(project, study):
    return StudyPlan.read(project.study_plan(study)).runs


def loaded(project, study):
    return StudyResults.load(project, StudyPlan.read(project.study_plan(study)))


def first_paper(project):
    return by_paper(load_studies(project, whole_plans(project)))[0]


def table_of(project, study):
    results = loaded(project, study)
    return score_table(results, effects_frame([results]))


def write_run(project, run, held_out, oracle, patients=None):
    """A record with these accuracies, in percent, and what `measure` would add to it."""
    random = np.random.default_rng([run.seed, *run.row.encode()])
    results, scores = [], {}
    for rule, accuracy in (("validation", held_out), ("test_best", oracle)):
        right = random.permutation(len(TEST)) < round(accuracy * len(TEST) / 100)
        predicted = Predicted(np.where(right, "yes", "no").astype(object))
        results.append(Result.of(TEST, predicted))
        score = StoredScore.of(clustered_score(TEST, predicted, "accuracy"))
        scores[score_key(run.dataset, rule, "accuracy")] = score
    record = made_up_record(project, run, len(TEST), results)
    evidence = Evidence(made_from=Evidence.of(project, run, record).made_from, scores=scores)
    evidence.patients = {run.dataset: patients} if patients else {}
    evidence.write(project.evidence(run.id))
    return record


def report_without_figures(project):
    """Drawing takes most of a report's time."""
    with patch.object(FigureFiles, "_drawn", return_value=Drawn(made_from={})):
        stages.report(project)


def text_of(project, file):
    return (project.reports / file).read_text(encoding="utf-8")


def latex_faults(texts, folder):
    """What pdflatex says runs off a page that is 16 cm wide."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\textwidth=16cm\begin{document}"
    body = "\\clearpage\n".join(texts)
    (folder / "all.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    arguments = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(arguments, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return re.findall(r"Overfull .*|Float too large.*", done.stdout)


@contextmanager
def browser_tab():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
