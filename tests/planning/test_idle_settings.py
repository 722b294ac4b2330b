"""Warnings about edits to params.yaml that do nothing."""

import pytest
from pipeline.reporting.results import StudyResults
from pipeline.reporting.tables.building import build_table
from projects import REPOSITORY, made_up_record, shipped_params, tiny_params, write_params

from pipeline.config.params import Params
from pipeline.config.plan_files import StudyPlan
from pipeline.planning.expand import plan_studies
from pipeline.planning.idle_settings import lost_edits, shipped_values, stated
from pipeline.stages import plan
from pipeline.training.outcome import Result


def planned(**study):
    params = tiny_params() | {"keep_weights": []}
    params["studies"]["tiny"] |= study
    return plan_studies(Params.model_validate(params))[0]


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ({"rows": {"x": {"glimpses": 4}}}, "x: cedo does not read glimpses"),
        ({"rows": {"x": {"trunk": {"layers": 2}}}}, "x: cedo does not read trunk.layers"),
        ({"rows": {"x": {"mho": {"enabled": False, "image": 1}}}}, "does not read mho.image"),
        ({"rows": {"x": {"cp_split": {"seed": 1}}}}, "does not read cp_split.seed"),
        ({"rows": {"x": {"method": "prior", "width": 8}}}, "x: prior does not read width"),
        ({"rows": {"x": {"per_dataset": {"slake": {"dropout": 0.5}}}}}, "does not read dropout"),
        ({"settings": {"dropout": 0.5}}, "rows: cedo: cedo does not read dropout"),
        ({"rows": {}, "sweeps": {"glimpses": [1, 2]}}, "glimpses=1, glimpses=2: cedo does not"),
    ],
)
def test_a_key_that_the_method_does_not_read_is_named_with_those_that_it_does(study, cause):
    (notice,) = planned(**study).notices
    assert cause in notice and ("It reads: prior." in notice or "text.embedding" in notice)


def test_plan_warns_and_the_table_says_that_the_row_equals_its_base(tmp_path, capfd):
    params = tiny_params()
    params["studies"]["tiny"]["rows"] |= {"x": {"glimpses": 4}, "y": {"glimpses": 4, "gms": False}}
    write_params(tmp_path, params)
    project = plan.run(tmp_path)
    assert "studies.tiny.rows: x, y: cedo does not read glimpses" in capfd.readouterr().err
    result = Result(metrics={"accuracy": 1}, answers=[], choices="", correct="")
    for run in StudyPlan.read(project.study_plan("tiny")).runs:
        made_up_record(project, run, 5, [result] * 2)
    assert build_table(StudyResults.load(project, "tiny")).blocks[0].remarks == [
        "x: equals its base, cedo, since cedo does not read glimpses",
        "y: cedo does not read glimpses, so that changes nothing",
    ]


@pytest.mark.parametrize("profile", ["demo", "cpu", "paper"])
def test_the_shipped_file_has_no_idle_setting(profile, monkeypatch):
    monkeypatch.chdir(REPOSITORY)
    params = Params.model_validate(shipped_params() | {"profile": profile})
    assert lost_edits(params) == [x for study in plan_studies(params) for x in study.notices] == []


def test_every_shipped_value_is_known_as_such():
    methods = Params.model_validate(shipped_params()).methods
    unknown = [
        (name, key, value)
        for name, method in methods.items()
        for key, value in stated(method).items()
        if value not in shipped_values().get(name, {}).get(key, ())
    ]
    assert not unknown, "add these to pipeline/planning/shipped_values.json, and keep the old ones"


@pytest.mark.parametrize(
    ("method", "edit", "profile", "lost"),
    [
        ("updn", {"width": 512}, "cpu", "methods.updn.width is 512, but profiles.cpu.methods.updn"),
        ("cedo", {"train": {"epochs": 5}}, "cpu", "methods.cedo.train.epochs is 5, but"),
        ("mine", {"extends": "cedo", "width": 32}, "demo", "methods.mine.width is 32, but"),
        ("updn", {"width": 512}, "paper", None),
        ("updn", {"width": 256}, "cpu", None),
        ("cedo", {"gms": False}, "cpu", None),
    ],
)
def test_an_edit_that_the_profile_overrides_is_named(method, edit, profile, lost):
    params = shipped_params() | {"profile": profile, "only": "cedo_modules"}
    params["methods"][method] = params["methods"].get(method, {}) | edit
    params["studies"]["cedo_modules"]["rows"]["x"] = {"method": method}
    found = lost_edits(Params.model_validate(params))
    assert [notice[: len(lost)] for notice in found] == ([lost] if lost else [])
