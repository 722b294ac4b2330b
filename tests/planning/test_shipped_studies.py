"""The shipped studies, at full size."""

import pytest
import torch
from projects import REPOSITORY, shipped_params, short_params

from pipeline.config.loading import checked_params
from pipeline.planning.plan import ProjectPlan
from pipeline.training.dummy_data import dummy_batch
from pipeline.training.model import Model

pytestmark = pytest.mark.slow
STUDIES = shipped_params()["studies"]


def plans(profile, only=()):
    params = shipped_params() | {"profile": profile, "only": list(only)}
    params["profiles"][profile]["seeds"] = [0]
    return {x.name: x.whole() for x in ProjectPlan.of(checked_params(params), REPOSITORY).studies}


@pytest.fixture(scope="module")
def paper():
    return plans("paper")


def on_meta(settings):
    """A model at its own size and a batch for it, neither of which takes memory."""
    meta, channels = torch.device("meta"), 2048 if settings.features.regions else 512
    batch, shapes, _ = dummy_batch(settings, 4, 20, channels, meta)
    with meta:
        return Model(settings, shapes), batch


def test_every_paper_row_builds_and_predicts_at_full_size(paper):
    studies = [
        x for name, x in paper.items() if not name.endswith(("_search", "_tiny", "_settings"))
    ]
    assert {row for study in studies for row in study.absent} == {"without_glove"}
    trained = {run.settings for x in studies for run in x.runs if run.settings.trained}
    for settings in {(x.network, x.width, x.text.encoder): x for x in trained}.values():
        model, batch = on_meta(settings)
        with torch.no_grad():
            assert len(model(batch.image, batch.questions).logits) == 4


def test_full_sizes_are_the_published_ones(paper):
    rows = {run.row: run.settings for run in paper["otas_main"].runs}
    gate = on_meta(rows["cat_vil"])[0].network.gate
    assert sum(x.numel() for x in gate.parameters()) == 737_318_400
    swept = [run.settings for run in paper["otas_answer_size"].runs if run.dataset == "endovis18"]
    sizes = [on_meta(settings)[0].network.head.answers.shape[1] for settings in swept]
    assert sizes == [128, 384, 768, 1024, 2048]


def test_every_published_row_is_a_row_of_its_study(paper):
    for study, plan in paper.items():
        for dataset, rows in plan.published.datasets.items() if plan.published else ():
            assert (
                set(rows) <= set(paper[study].rows) or study == "cedo_regions"
            ) and dataset in paper[study].runs[0].scored + STUDIES[study]["datasets"]


@pytest.mark.parametrize("profile", ["demo", "cpu"])
def test_small_profiles_never_run_another_encoder_under_a_medical_name(profile):
    plan = plans(profile, ["otas_text_encoders"])["otas_text_encoders"]
    assert set(plan.absent) == {"clinicalbert", "pubmedbert"}
    assert {run.row for run in plan.runs} == {"none", "random", "minilm"}


def test_cedo_modules_switches_on_what_each_row_names(paper):
    modules = {"mho", "gms", "dlr"}
    for run in paper["cedo_modules"].runs:
        kind, _, module = run.row.partition("_")
        named = {
            "baseline": set(),
            "cedo": modules,
            "with": {module},
            "without": modules - {module},
        }
        assert {x for x in modules if getattr(run.settings, x).enabled} == named[kind]


def test_a_medical_encoder_comes_with_a_warning_of_leaked_test_images(paper):
    named = [x.split()[1] for x in paper["beyond"].warnings if "may include this test set's" in x]
    assert [name.partition("/")[2][:8] for name in named] == ["BiomedCL", "rad-dino"]
    assert not paper["cedo_standard"].warnings


def chosen(only, **changes):
    planned = ProjectPlan.of(
        checked_params(short_params(profile="paper", only=only, **changes)), REPOSITORY
    )
    return planned, {(x.name, run.row, run.dataset) for x in planned.studies for run in x.runs}


def test_paper_runs_only_the_papers_datasets_and_reports_the_others():
    planned, cells = chosen([])
    in_papers = {"endovis18", "slake", "slake-cp", "vqa-rad", "vqa-rad-cp"}
    assert {dataset for *_, dataset in cells} == in_papers
    assert {"m2cai-vqla", "vqa-ce"} < {run.dataset for run in planned.all_runs}


def test_a_stand_in_runs_when_it_is_named_or_in_a_users_study():
    assert chosen(["otas_main:otas@slake-vqla"])[1] == {("otas_main", "otas", "slake-vqla")}
    mine = {"datasets": ["slake-vqla"], "rows": {"otas": {"method": "otas"}}}
    assert chosen([], studies={"mine": mine})[1] == {("mine", "otas", "slake-vqla")}


def test_headline_is_the_rows_behind_the_main_claims():
    planned, cells = chosen(["headline"])
    claims = [(x.name, claim) for x in planned.studies for claim in x.claims.values() if claim.main]
    assert {cell[:2] for cell in cells} == {
        (x, row) for x, y in claims for row in (y.row, y.against)
    }


@pytest.mark.parametrize("paper", ["otas", "cedo"])
def test_a_papers_name_chooses_its_studies_and_cedos_brings_vqa_ce_with_its_vectors(paper):
    planned, cells = chosen([paper])
    assert {cell[0] for cell in cells} == {x for x in planned.params.listed if x.startswith(paper)}
    assert ({"vqa-ce", "glove-6b"} <= set(planned.data.sources)) == (paper == "cedo")
