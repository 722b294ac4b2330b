"""The package as users install and extend it, outside the checkout."""

import os
import shutil
import site
import subprocess
import sys
import venv

import pandas as pd
import pytest
from projects import REPOSITORY, git, manual_example, tiny_params, write_own_data, write_params
from ruamel.yaml import YAML

pytestmark = pytest.mark.slow


def call(*arguments, **options):
    done = subprocess.run(arguments, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def without_checkout(folder):
    kept = {name: x for name, x in os.environ.items() if name != "PYTHONPATH"}
    return kept | {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def source(tmp_path):
    """What a ZIP download holds, without the committed reports."""
    folder = tmp_path / "source"
    shutil.copytree(REPOSITORY / "pipeline", folder / "pipeline", ignore=lambda *_: ["__pycache__"])
    names = "pyproject.toml README.md LICENSE Makefile requirements.lock params.yaml dvc.yaml"
    for name in (
        *names.split(),
        ".dvcignore",
        ".gitignore",
        ".gitattributes",
        ".dvc/config",
        "data/README.md",
    ):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(REPOSITORY / name, folder / name)
    return folder


def environment_with(folder, *requirement):
    """A virtual environment that sees our dependencies, but not our editable install."""
    venv.create(folder, symlinks=True)
    next(folder.glob("lib/*/site-packages")).joinpath("ours.pth").write_text(
        site.getsitepackages()[0]
    )
    python = folder / "bin/python"
    call(
        python, "-m", "pip", "install", "--no-deps", "--ignore-installed", *requirement, cwd=folder
    )
    (folder / "bin/dvc").write_text(f'#!/bin/sh\nexec "{python}" -m dvc "$@"\n')
    (folder / "bin/dvc").chmod(0o755)
    return folder


def run_tiny(project, encoder, *command, **options):
    write_params(project, tiny_params(encoder))
    assert "2 runs: 2 trained here" in call(*command, cwd=project, **options)
    assert "synthetic data" in (project / "reports/demo/index.html").read_text(encoding="utf-8")


def test_init_and_repro_from_a_package_installed_with_git(tmp_path, source, encoder):
    for arguments in (["init"], ["add", "."], ["commit", "-qm", "First"]):
        git(source, *arguments)
    installed = environment_with(tmp_path / "venv", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    options, project = {"env": without_checkout(installed)}, tmp_path / "my project"
    call("medvqa-repro", "init", project, cwd=tmp_path, **options)
    for name in ("params.yaml", "dvc.yaml"):
        assert (project / name).read_bytes() == (REPOSITORY / name).read_bytes()
    where = call(
        "python", "-c", "import pipeline; print(pipeline.__file__)", cwd=project, **options
    )
    assert where.startswith(str(installed))
    run_tiny(project, encoder, "dvc", "repro", **options)
    assert "Kept your" in call("medvqa-repro", "init", project, cwd=tmp_path, **options)


def test_a_zip_download_runs_with_make(source, encoder):
    installed = environment_with(source / ".venv", "--editable", source)
    (installed / "installed").write_text(f"{source}\n")
    run_tiny(source, encoder, "make", "repro", env=without_checkout(installed))


def test_make_rebuilds_an_environment_that_was_moved(source):
    (source / ".venv").mkdir()
    for place, rebuilt in ((source, False), ("/elsewhere", True)):
        (source / ".venv/installed").write_text(f"{place}\n")
        assert ("pip install" in call("make", "--dry-run", "install", cwd=source)) == rebuilt


def test_the_manuals_example_runs_from_a_wheel_with_no_edit_to_the_package(
    tmp_path, source, encoder
):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    installed = environment_with(tmp_path / "venv", next(tmp_path.glob("*.whl")))
    shutil.rmtree(source)
    options, project = {"env": without_checkout(installed)}, tmp_path / "project"
    call("medvqa-repro", "init", project, cwd=tmp_path, **options)
    files = manual_example()
    (project / "my_lab.py").write_text(files["my_lab.py"], encoding="utf-8")
    write_own_data(project)
    rows = pd.read_csv(project / "plain.csv").agg(" :: ".join, axis=1)
    (project / "questions.txt").write_text("\n".join(rows), encoding="utf-8")
    params = tiny_params(encoder) | YAML(typ="safe").load(files["params.yaml"])
    params["execution"]["workers"] = 2
    write_params(project, params | {"keep_weights": ["mine"]})
    assert "3 runs: 3 trained here" in call("dvc", "repro", cwd=project, **options)
    results = pd.read_csv(project / "reports/demo/results.csv")
    scores = results.query("row == 'mine' and selection == 'validation'").set_index("metric")[
        "value"
    ]
    assert 0 < scores["accuracy"] <= scores["word_recall"] <= 100
    assert pd.read_csv(project / "reports/demo/claims.csv")["effect"].notna().all()
    asked = ["mine", "scans/0.png", "Where is it?"]
    assert "%" in call("medvqa-repro", "predict", *asked, cwd=project, **options)


def test_make_refuses_an_old_python_and_falls_back_from_a_lock_that_does_not_fit(source, tmp_path):
    def script(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    script(tmp_path / "old", "exit 1")
    refused = subprocess.run(["make", f"PYTHON={tmp_path}/old"], cwd=source, capture_output=True)
    assert b"needs Python 3.11" in refused.stdout and not (source / ".venv").exists()
    script(source / ".venv/bin/activate", f"{source}/.venv")
    script(source / ".venv/bin/python", "exit 1")
    script(source / ".venv/bin/uv", "exit 1")
    script(source / ".venv/bin/pip", "exit 0")
    script(tmp_path / "new", f'echo "$*" >> {tmp_path}/calls')
    assert "ranges are used. Results" in call(
        "make", "--silent", f"PYTHON={tmp_path}/new", cwd=source
    )
    assert "-m venv --clear" in (tmp_path / "calls").read_text()
    chosen = subprocess.run(
        ["make", "TORCH=cpu", f"PYTHON={tmp_path}/new"], cwd=source, capture_output=True, text=True
    )
    assert chosen.returncode and "--torch-backend cpu" in chosen.stdout  # pip would take another


def test_init_works_after_pip_install_with_a_target(source, tmp_path):
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", source)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    call(sys.executable, "-m", "pipeline", "init", "made", **options)
    assert (tmp_path / "made/params.yaml").read_bytes() == (source / "params.yaml").read_bytes()
