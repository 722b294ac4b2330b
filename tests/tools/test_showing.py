"""`medvqa-repro show`."""

import pytest
from projects import short_params, write_params
from ruamel.yaml import YAML

from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.planning.plan import plan_runs
from pipeline.tools.showing import show


@pytest.fixture
def root(tmp_path):
    studies = {"cedo_cp": {"rows": {"mine": {"gms": False}}}}
    methods = {"cedo": {"mho": {"question": 1e-5}}}
    write_params(tmp_path, short_params(studies=studies, methods=methods))
    return tmp_path


def sources(text):
    """By each line's key and value."""
    return dict(map(str.strip, x.split("  # ")) for x in text.splitlines() if "  # " in x)


@pytest.mark.slow
@pytest.mark.parametrize(
    "row",
    [
        "cedo_cp:mine@slake-cp",
        "otas_main:otas@endovis18",
        "cedo_cp:prior@slake-cp",
        "cedo_standard:mevf_ban@slake",
    ],
)
def test_a_row_is_shown_with_the_settings_of_its_runs(root, row):
    planned = plan_runs(root, "paper", only=[row])
    run = next(run for study in planned.studies for run in study.runs)
    assert Settings(**YAML(typ="safe").load(show(root, row, "paper"))) == run.settings


def test_each_value_has_its_source(root):
    shown = sources(show(root, "cedo_cp:mine"))
    assert shown["question: 1.0e-05"] == "params.yaml: methods.cedo"
    assert shown["clip: 0.25"] == "recipes/methods.yaml: updn"
    widths = {source for line, source in shown.items() if line.startswith("width")}
    assert widths == {"recipes/profiles.yaml: demo.methods.updn"}
    assert "default" in shown.values()


def test_a_study_is_shown_with_the_users_rows(root):
    text = show(root, "cedo_cp")
    assert {"cedo", "mine"} <= YAML(typ="safe").load(text)["rows"].keys()
    assert "params.yaml: studies.cedo_cp" in sources(text).values()


@pytest.mark.parametrize(("name", "hint"), [("cedoo", "cedo"), ("cedo_cp:mien", "mine")])
def test_an_unknown_name_gets_a_hint(root, name, hint):
    with pytest.raises(UserError, match=f"did you mean '{hint}'"):
        show(root, name)
