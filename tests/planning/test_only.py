"""Asking for one cell: `only`, a study's own seeds, and what `plan` says is left."""

import re
import shutil

import pytest
from projects import REPOSITORY, shipped_params, tiny_params, write_params

from pipeline.config.loading import checked_params
from pipeline.errors import UserError
from pipeline.planning.studies import plan_data, plan_studies
from pipeline.store.project import Project
from pipeline.workflow import plan, stages

ODD = "a:b@c#1"


STUDIES = ("otas_main", "otas_text_encoders", "cedo_cp", "cedo_modules", "cedo_learning_rates")


def params_with(only, profile="cpu", studies=STUDIES):
    params = shipped_params() | {"profile": profile, "only": only, "keep_weights": []}
    params["studies"] = {name: params["studies"][name] for name in studies}
    return params


def chosen(only, change=lambda studies: None, profile="cpu"):
    params = params_with(only, profile)
    params["studies"]["cedo_cp"]["rows"][ODD] = {"gms": False}
    change(params["studies"])
    plans = plan_studies(checked_params(params))
    return [(x.name, run.row, run.dataset, run.seed) for x in plans for run in x.runs]


@pytest.mark.parametrize(
    ("entry", "count"),
    [
        ("cedo_cp:cedo@slake-cp#3", 1),
        ("cedo_cp:cedo@slake-cp", 5),
        ("cedo_cp:cedo#0", 2),
        ("cedo_cp:updn", 2),
        ("cedo_cp@vqa-rad-cp#4", 2),
        ("cedo_modules#1", 5),
        (f"cedo_cp:{ODD}@vqa-rad-cp#0", 1),
        ("cedo_learning_rates:mho.image=0.001", 1),
    ],
)
def test_an_entry_chooses_its_cells(entry, count):
    assert len(chosen([entry])) == count


def test_entries_add_up():
    assert chosen(["otas_main:otas#2", "cedo_cp:updn@slake-cp"]) == [
        ("otas_main", "otas", "m2cai-vqla", 2),
        ("otas_main", "otas", "slake-vqla", 2),
        ("otas_main", "otas", "m2cai-vqla-cv", 2),
        ("otas_main", "otas", "slake-vqla-cv", 2),
        ("cedo_cp", "updn", "slake-cp", 0),
    ]
    assert chosen(["cedo_cp:updn", "cedo_cp"]) == chosen(["cedo_cp"])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("cedo_pc:cedo", "unknown study 'cedo_pc'; did you mean 'cedo_cp'?"),
        ("cedo_cp:cdeo#0", "unknown row 'cdeo'; did you mean 'cedo'?"),
        ("cedo_cp:cedo@slake", "unknown dataset 'slake'; did you mean 'slake-cp'?"),
        ("cedo_cp:updn#2", "no seed '2', only 0; for others, set studies.cedo_cp.seeds"),
        ("otas_main@endovis18", "the cpu profile leaves out endovis18"),
        ("otas_text_encoders:pubmedbert", "it belongs to the paper profile"),
        ("cedo_cp#0#1", "unknown study 'cedo_cp#0'"),
    ],
)
def test_an_entry_that_chooses_nothing_says_why(entry, message):
    with pytest.raises(UserError, match=re.escape(message)):
        chosen([entry])


def test_one_cell_needs_only_its_own_data():
    params = checked_params(params_with("cedo_cp:cedo@vqa-rad-cp#0"))
    data = plan_data(params, [run for study in plan_studies(params) for run in study.runs])
    assert "slake" not in data.sources and len(data.grids) == 1 and not data.pretrainings


def test_a_study_or_a_row_with_its_own_seeds_has_those_alone():
    def change(studies):
        studies["cedo_modules"]["seeds"] = [0, 7]
        studies["cedo_modules"]["rows"]["with_gms"]["seeds"] = 1

    seeds = {}
    for study, row, _, seed in chosen(["cedo_modules", "cedo_cp@slake-cp"], change):
        seeds.setdefault((study, row), []).append(seed)
    assert seeds["cedo_modules", "cedo"] == seeds["cedo_modules", "without_dlr"] == [0, 7]
    assert seeds["cedo_modules", "with_gms"] == [1]
    assert seeds["cedo_cp", "cedo"] == [0, 1, 2, 3, 4] and seeds["cedo_cp", "prior"] == [0]


@pytest.mark.parametrize(
    ("only", "rows"),
    [
        ([], set()),
        (["cedo_cp:cedo"], set()),
        (["cedo_cp:san@slake-cp#0"], {"san"}),
        (["cedo_cp"], {"san"}),
        (["cedo_learning_rates"], {"mho.image=0.001"}),
    ],
)
def test_only_brings_back_what_the_profile_leaves_out(only, rows):
    planned = {row for _, row, _, _ in chosen(only, profile="demo")}
    assert planned & {"san", "mho.image=0.001"} == rows


def test_a_row_that_the_profile_leaves_out_says_so():
    params = checked_params(params_with([], "demo", ["cedo_cp"]))
    assert plan_studies(params)[0].absent["san"].reason == "other profile"


@pytest.mark.slow
def test_plan_names_what_a_profile_leaves_out_in_vain(tmp_path, capfd):
    params = tiny_params()
    params["profiles"]["demo"]["leaves_out"] = ["tiny:prior", "tiny:cdeo", "gone"]
    write_params(tmp_path, params)
    plan.run(tmp_path)
    assert "leaves_out: no study or row is tiny:cdeo, gone." in capfd.readouterr().err


@pytest.mark.slow
def test_a_cell_with_some_of_its_seeds_shows_them_and_plan_names_the_others(tmp_path):
    shutil.copytree(REPOSITORY / "reports/cpu", tmp_path / "reports/cpu")
    params = params_with(["cedo_modules:with_mho"], studies=["cedo_modules"])
    params["studies"]["cedo_modules"]["rows"]["with_mho"]["seeds"] = [0, 1, 98, 99]
    write_params(tmp_path, params)
    outlook = plan.write_plans(tmp_path)
    assert len(outlook.to_train) == 2 and outlook.runs == 4 and outlook.minutes > 0
    project = Project("cpu", tmp_path)
    stages.report(project)
    table = (project.reports / "tables/cedo_modules.md").read_text(encoding="utf-8")
    assert re.search(r"\| RMLVQA \+ MHO \| 2 of 4 \| 78.01 \| \d\d\.\d ± ", table)
    assert re.search(r"\| RMLVQA \+ GMS \| 5 \| ", table)  # `only` does not narrow the report
