"""params.yaml is merged over the packaged recipes."""

import pytest
from projects import short_params

from pipeline.config.layers import row_settings
from pipeline.config.loading import RECIPES, checked_params, recipes
from pipeline.config.selectors import Selector
from pipeline.errors import UserError
from pipeline.planning.studies import plan_studies

WIDE = {"cedo": {"width": 40}}


def settings(study="cedo_cp", row="cedo", **changes):
    params = checked_params(short_params(**changes))
    return row_settings(params, params.studies[study], params.studies[study].rows[row])


def test_every_study_file_has_a_place_in_the_report():
    assert {path.stem for path in (RECIPES / "studies").iterdir()} == set(recipes()["studies"])


def test_the_shipped_file_lists_the_studies_that_have_a_paper():
    params = checked_params(short_params())
    assert params.listed == [name for name, study in params.studies.items() if study.paper]


def test_a_users_value_of_a_method_wins_over_a_packaged_profile():
    encoder = "timm/resnet18.tv_in1k"
    edited = settings(methods={"updn": {"features": {"encoder": encoder}}})
    assert edited.features.encoder == encoder != settings().features.encoder
    assert edited.width == settings().width < settings(profile="paper").width


@pytest.mark.parametrize(
    ("changes", "width"),
    [
        ({}, 40),
        ({"profiles": {"demo": {"methods": {"cedo": {"width": 48}}}}}, 48),
        ({"studies": {"cedo_cp": {"settings": {"width": 56}}}}, 56),
        ({"studies": {"cedo_cp": {"settings": {"width": 56}, "rows": WIDE}}}, 40),
    ],
)
def test_the_users_profile_study_and_row_win_over_their_method(changes, width):
    assert settings(methods=WIDE, **changes).width == width


def test_a_row_joins_a_packaged_study_unless_that_inherits_nothing():
    mine = {"method": "cedo", "datasets": ["slake"], "rows": {"mine": {"gms": False}}}
    joined, alone = (
        checked_params(short_params(studies={"cedo_cp": study})).studies["cedo_cp"]
        for study in ({"rows": mine["rows"]}, mine | {"inherit": False})
    )
    assert list(joined.rows) == [*recipes()["studies"]["cedo_cp"]["rows"], "mine"]
    assert joined.claims and joined.published
    assert list(alone.rows) == ["mine"] and not alone.claims and not alone.published


def test_turning_a_module_on_keeps_its_packaged_settings():
    assert settings(methods={"cedo": {"mho": True}}) == settings()


def test_only_prints_the_line_that_lists_a_study():
    with pytest.raises(UserError, match=r"\n  lpf_settings: \{\}$"):
        plan_studies(checked_params(short_params(only=["lpf_settings"])))


@pytest.mark.slow
def test_an_unlisted_study_keeps_its_results_and_trains_nothing():
    def plans(recorded=(), **changes):
        params = checked_params(short_params(profile="cpu", **changes))
        return {plan.name: plan for plan in plan_studies(params, recorded=recorded)}

    runs = plans(studies={"lpf_settings": {}})["lpf_settings"].runs
    assert "lpf_settings" not in plans()
    unlisted = plans([run.id for run in runs])["lpf_settings"]
    assert not unlisted.runs
    assert {run.id for run in runs} <= {run.id for run in unlisted.whole().runs}


@pytest.mark.parametrize(
    ("text", "selects"),
    [
        ("a", True),
        ("a:b@c", True),
        ("a#0", True),
        ("a:b@c#0", True),
        ("a:b#1", False),
        ("b", False),
    ],
)
def test_a_selector_names_the_runs_that_have_each_of_its_parts(text, selects):
    selector = Selector.parse(text)
    assert str(selector) == text
    assert selector.selects(Selector("a", "b", "c", 0)) == selects
