"""`upgrade` shortens a params.yaml of format 1, which spells out every recipe."""

import copy

import pytest
from projects import REPOSITORY, short_params, write_params

from pipeline.config.loading import load_params, read_yaml, recipes
from pipeline.errors import UserError
from pipeline.migrations.upgrading import upgrade_files
from pipeline.planning.studies import plan_studies

pytestmark = pytest.mark.slow


@pytest.fixture
def old():
    params = copy.deepcopy(short_params() | recipes())
    del params["format"]
    for study in params["studies"].values():
        study.pop("paper", None)
        study.pop("published", None)
    return params


def upgraded(root, old):
    write_params(root, old)
    upgrade_files(root)
    return read_yaml(root / "params.yaml")


def runs(root, study):
    plans = plan_studies(load_params(root / "params.yaml"))
    return {run.row: run for plan in plans if plan.name == study for run in plan.runs}


def test_only_the_users_changes_are_left_and_a_second_upgrade_changes_nothing(tmp_path, old):
    old["reuse"] = "current"
    old["methods"]["rmlvqa"]["margin"]["scale"] = 8
    old["studies"]["cedo_cp"]["rows"]["mine"] = {"gms": False}
    write_params(tmp_path, old)
    before = (tmp_path / "params.yaml").read_text()
    with pytest.raises(UserError, match="medvqa-repro upgrade"):
        load_params(tmp_path / "params.yaml")
    assert upgraded(tmp_path, old) == short_params(
        methods={"rmlvqa": {"margin": {"scale": 8}}},
        studies={name: {} for name in old["studies"]}
        | {"cedo_cp": {"rows": {"mine": {"gms": False}}}},
    )
    once = (tmp_path / "params.yaml").read_text()
    upgrade_files(tmp_path)
    assert (tmp_path / "params.yaml").read_text() == once
    assert [x.read_text() for x in tmp_path.glob("params.yaml.*")] == [before]
    assert once.splitlines()[0] == (REPOSITORY / "params.yaml").read_text().splitlines()[0]


def test_what_the_user_deleted_stays_deleted(tmp_path, old):
    del old["studies"]["cedo_modules"]["rows"]["without_dlr"], old["studies"]["otas_order"]
    del old["methods"]["updn"]["train"]["clip"]
    new = upgraded(tmp_path, old)
    assert new["methods"] == {"updn": old["methods"]["updn"] | {"inherit": False}}
    assert "otas_order" not in new["studies"]
    planned = runs(tmp_path, "cedo_modules")
    assert "without_dlr" not in new["studies"]["cedo_modules"]["rows"]
    assert new["studies"]["cedo_modules"]["inherit"] is False
    assert not planned["cedo"].settings.train.clip


def test_a_users_profile_and_their_study_under_a_packaged_name_are_kept_whole(tmp_path, old):
    profile = {"datasets": ["slake"], "seeds": [7], "methods": {"updn": {"width": 24}}}
    study = {"method": "cedo", "datasets": ["slake"], "rows": {"cedo": {}}}
    old |= {"profile": "mine", "keep_weights": [], "studies": {"cedo_cp": study}}
    old["profiles"]["mine"] = profile
    assert upgraded(tmp_path, old)["profiles"] == {"mine": profile}
    (run,) = runs(tmp_path, "cedo_cp").values()
    assert (run.dataset, run.seed, run.settings.width) == ("slake", 7, 24)


def test_a_profile_that_won_over_an_edited_method_still_does(tmp_path, old):
    old["methods"]["updn"]["width"] = 520
    upgraded(tmp_path, old)
    scaled = old["profiles"]["demo"]["methods"]["updn"]["width"]
    assert runs(tmp_path, "cedo_cp")["cedo"].settings.width == scaled != 520
