"""Edits to params.yaml that can have no effect are errors."""

import re

import pytest
from projects import tiny_params

from pipeline.config.loading import checked_params
from pipeline.errors import UserError
from pipeline.planning.studies import plan_studies


def plan(params):
    return plan_studies(checked_params(params))


def with_study(**study):
    params = tiny_params() | {"keep_weights": []}
    params["studies"]["tiny"] |= study
    return params


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ({"rows": {"x": {"glimpses": 4}}}, "x: cedo does not read glimpses"),
        ({"rows": {"x": {"trunk": {"layers": 2}}}}, "x: cedo does not read trunk.layers"),
        ({"rows": {"x": {"mho": {"enabled": False, "image": 1}}}}, "does not read mho.image"),
        ({"rows": {"x": {"cp_split": {"seed": 1}}}}, "does not read cp_split.seed"),
        ({"rows": {"x": {"train": {"encoder_rate": 1}}}}, "does not read train.encoder_rate"),
        ({"rows": {"x": {"method": "prior", "width": 8}}}, "x: prior does not read width"),
        ({"rows": {"x": {"per_dataset": {"slake": {"dropout": 0.5}}}}}, "does not read dropout"),
        ({"settings": {"dropout": 0.5}}, "settings: a row of this study does not read dropout"),
        ({"rows": {}, "sweeps": {"glimpses": [1, 2]}}, "glimpses=1: cedo does not read glimpses"),
    ],
)
def test_a_key_that_the_method_does_not_read_is_refused_with_those_that_it_does(study, cause):
    with pytest.raises(UserError, match=re.escape(cause)) as refused:
        plan(with_study(**study))
    assert str(refused.value).endswith("It reads: prior") or "text.embedding" in str(refused.value)


@pytest.mark.parametrize(
    "study",
    [
        {"rows": {"x": {"transport": False}}},
        {"rows": {"x": {"method": "mscd", "margin": {"scale": 8}}}},  # with `margin` turned off
        {"settings": {"glimpses": 3}, "rows": {"x": {}, "y": {"method": "san"}}},
        {"sweeps": {"width": [8, 16]}},  # it passes over the control
        {"datasets": ["slake", "slake-cp-built"], "rows": {"x": {"cp_split": {"seed": 1}}}},
    ],
)
def test_a_key_that_is_read_somewhere_or_turns_something_off_is_accepted(study):
    assert plan(with_study(**study))[0].runs


def test_an_edit_to_a_method_that_no_row_reads_is_refused():
    params = with_study()
    params["methods"]["cedo"]["glimpses"] = 3
    with pytest.raises(UserError, match=r"methods\.cedo\.glimpses: no row with that method reads"):
        plan(params)


def test_a_key_that_a_profile_gains_must_be_read():
    params = with_study()
    params["profiles"]["demo"]["methods"]["cedo"]["glimpses"] = 3
    with pytest.raises(UserError, match=r"profiles\.demo\.methods\.cedo\.glimpses: no row"):
        plan(params)


def test_deleting_the_rows_that_read_a_shipped_value_is_no_error():
    rows = {"x": {"method": "mcan"}}  # it reads neither its parents' `trunk` nor their `asam`
    assert plan(with_study(datasets=["endovis18"], rows=rows))[0].runs
