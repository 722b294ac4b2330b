"""The README and the pages under docs/."""

import re
import shutil
import subprocess
import sys
from typing import get_args

import pytest
from projects import REPOSITORY, environment, tiny_params, write_params
from ruamel.yaml import YAML

from pipeline.config.base import flat
from pipeline.config.params import Execution, Params, Profile
from pipeline.config.settings import Settings
from pipeline.config.studies import Extra, FigureRows, Row, Study

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        path = page.parent / target if target else page
        assert path.exists() and (not anchor or anchor in anchors(path)), f"{target}#{anchor}"


def test_the_manual_lists_every_key():
    manual = (REPOSITORY / "docs/settings.md").read_text(encoding="utf-8")
    names = [*flat(Settings().model_dump()), *flat(Execution().model_dump()), "slurm.extra"]
    for model in (Params, Profile, Study, FigureRows):
        names += model.model_fields
    names += [*get_args(Extra), *(Row.model_fields.keys() - Settings.model_fields.keys())]
    names.remove("made_elsewhere")  # `plan` sets it, for a row from a file
    assert [name for name in names if not re.search(f"`{name}[`:]", manual)] == []


def test_the_manual_gives_the_real_defaults():
    manual = (REPOSITORY / "docs/settings.md").read_text(encoding="utf-8")
    defaults = flat(Settings().model_dump(mode="json")) | flat(Execution().model_dump())
    stated = {}
    for keys, values in re.findall(r"(?m)^\| (`.*?`) \| (.*?) \|", manual.split("## Run sett")[1]):
        if values != "None":
            read = YAML(typ="safe").load(f"[{values.replace('`', '')}]")
            stated |= zip(re.findall("`(.*?)`", keys), read, strict=True)
    assert len(stated) > 100
    assert stated == {key: defaults.get(key, {}) for key in stated}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_targets_and_source_files_that_a_page_names_exist(page):
    from typer.main import get_command

    from pipeline.cli import app

    text, makefile = page.read_text(encoding="utf-8"), (REPOSITORY / "Makefile").read_text()
    code = "\n".join(re.findall(r"(?s)```.*?```|`.*?`", text))
    assert set(re.findall(r"medvqa-repro ([a-z_]+)\b", code)) <= set(get_command(app).commands)
    assert set(re.findall(r"\bmake ([a-z]+)\b", code)) <= set(re.findall(r"(?m)^(\w+):", makefile))
    paths = re.findall(r"`((?:pipeline|tests)/[\w/.]*)`", text)
    assert [path for path in paths if not (REPOSITORY / path).exists()] == []


@pytest.mark.slow
def test_a_built_in_method_is_its_folder_and_one_line(tmp_path, encoder):
    package = shutil.copytree(REPOSITORY / "pipeline", tmp_path / "pipeline")
    page = (REPOSITORY / "docs/extending.md").read_text(encoding="utf-8")
    (package / "methods/centred").mkdir()
    for source, name in re.findall(r'(?s)```python\n("""(centred/\S+)""".*?)```', page):
        (package / "methods" / name).write_text(source, encoding="utf-8")
    registry = package / "config/registry.py"
    added = ')\nFOLDERS += ("pipeline.methods.centred",)\nMETHODS:'
    registry.write_text(registry.read_text("utf-8").replace(")\nMETHODS:", added), "utf-8")
    params = tiny_params(encoder)
    params["methods"]["mine"] = {"extends": "updn", "network": "centred"}
    params["studies"]["tiny"]["rows"] = {"half": {"method": "mine", "centring": {"share": 0.5}}}
    write_params(tmp_path, params)
    done = subprocess.run(
        [sys.executable, "-m", "pipeline", "try", "tiny:half"],
        cwd=tmp_path,
        env=environment() | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "epoch 2 of 2" in done.stderr, done.stderr
    assert list((tmp_path / "data/demo/pretrained").glob("*.safetensors"))


@pytest.mark.parametrize(("paper", "count"), [("OTAS", 15), ("CEDO", 16)])
def test_every_equation_leads_to_its_code_and_its_test(paper, count):
    page = (REPOSITORY / "docs/methods.md").read_text(encoding="utf-8")
    table = page.partition(f"### {paper}'s equations\n\n")[2].partition("\n\n")[0]
    numbers = []
    for line in table.splitlines()[2:]:
        equations, _, code, test = line.strip("| ").split(" | ")
        first, _, last = equations.partition("-")
        numbers += range(int(first), int(last or first) + 1)
        for cell, folder in ((code, "pipeline"), (test, "tests")):
            name, path = re.fullmatch(rf"\[`(\w+)`\]\(\.\./({folder}/\S+)\)", cell).groups()
            source = (REPOSITORY / path).read_text(encoding="utf-8")
            assert re.search(rf"(?m)^(def|class) {name}\b", source), cell
    assert numbers == list(range(1, count + 1))
