"""docs/tuning.md, from its loss to a compiled table."""

import re
import shlex
import shutil
import subprocess

import pandas as pd
import pytest
from projects import REPOSITORY, manual_example, tiny_params, write_params
from ruamel.yaml import YAML
from safetensors import safe_open
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.errors import UserError
from pipeline.tools.exporting import export_study, export_weights
from pipeline.tools.scaffold import init_project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def root(tmp_path_factory, encoder, forks):
    init_project(root := tmp_path_factory.mktemp("tuning"))
    files = manual_example("tuning")
    (root / "debias.py").write_text(files["debias.py"])
    write_params(root, tiny_params(encoder) | YAML(typ="safe").load(files["params.yaml"]))
    assert "is chosen" in forks.repro(root)
    page = (REPOSITORY / "docs/tuning.md").read_text(encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        for line in re.findall(r"(?m)^medvqa-repro (export .*)", page):
            assert CliRunner().invoke(app, shlex.split(line), catch_exceptions=False).exit_code == 0
    return root


def test_the_table_has_the_final_runs_and_a_second_one_the_trials(root, forks):
    results, trials = (
        pd.read_csv(root / x) for x in ("reports/demo/results.csv", "paper/mine.trials.csv")
    )
    results = results[results["study"] == "mine"]
    assert results.groupby("row")["run_id"].nunique().to_dict() == {"updn": 3, "adjusted": 3}
    assert len(trials) == 8 and not set(trials["Runs"]) & set(results["run_id"])
    assert trials["Row"].str.contains("options.strength").sum() == 4
    latex = (root / "paper/mine.tex").read_text()
    assert latex.count(r"\begin{table") == 1 and "from 4 trials each for UpDn and" in latex
    assert "DLR" not in latex and "MFLOPs" in latex
    assert "95\\% interval; 3 seeds" in (root / "paper/mine.claims.tex").read_text()
    assert "Running stage 'train" not in forks.repro(root)


def test_a_forward_pass_has_at_least_its_image_projections_flops(root):
    results = pd.read_csv(root / "reports/demo/results.csv").query("metric == 'megaflops'")
    with safe_open(root / "adjusted.safetensors", "np") as weights:
        (name,) = (x for x in weights.keys() if "key_fc" in x and x.endswith("weight"))  # noqa: SIM118
        projection = 2 * 3 * 3 * weights.get_tensor(name).size
    assert len(results) == 2 and (results["value"] * 1e6 > projection).all()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_exported_files_compile_with_vector_figures(root):
    folder = root / "paper"
    inputs = "".join(rf"\input{{{path.name}}}" for path in folder.glob("mine*.tex"))
    start = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}"
    (folder / "main.tex").write_text(rf"{start}{inputs}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "main.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0 and "mine_search.pdf" in done.stdout, done.stdout
    assert b"/Subtype /Image" not in (folder / "mine_search.pdf").read_bytes()
    assert b"/Subtype /Image" in (folder / "mine_questions.pdf").read_bytes()


def test_export_keeps_images_out_of_git_and_spares_an_edited_file(root):
    with pytest.raises(UserError, match="outside reports/"):
        export_study(root, None, "mine", root / "reports/paper", [1])
    with pytest.raises(UserError, match="test questions"):
        export_study(root, None, "mine", root / "other", [10**6])
    (edited := root / "adjusted-by-hand.safetensors").write_text("mine")
    with pytest.raises(UserError, match="in the way"):
        export_weights(root, None, "mine:adjusted", edited)
    assert edited.read_text() == "mine"
