"""The shipped studies, at full size."""

from contextlib import chdir
from dataclasses import replace

import numpy as np
import pytest
import torch
from projects import REPOSITORY, shipped_params
from tiny import WORKLOAD

from pipeline.config.common import PIXELS
from pipeline.config.params import Params
from pipeline.planning.expand import plan_studies
from pipeline.reporting.published import published
from pipeline.training.made_up import make_data
from pipeline.training.model import Model

STUDIES = shipped_params()["studies"]


def plans(profile):
    params = shipped_params() | {"profile": profile}
    params["profiles"][profile]["seeds"] = [0]
    with chdir(REPOSITORY):
        return {plan.name: plan for plan in plan_studies(Params.model_validate(params))}


@pytest.fixture(scope="module")
def paper():
    return plans("paper")


def on_meta(settings):
    """A model at its own size and a batch for it, neither of which takes memory."""
    features = settings.features
    cells, channels = features.grid**2, 2048 if features.regions else 512
    if features.encoder == PIXELS:
        cells, channels = features.size
    meta = torch.device("meta")
    data = make_data(settings, replace(WORKLOAD, cells=cells, channels=channels, images=2), meta)
    batch, shapes = data.train.batch(np.arange(4)), data.shapes
    if settings.text.encoder:
        shapes = replace(shapes, text_channels=768)
        batch.questions.states = torch.empty(len(batch.questions.words), 768, device=meta)
    with meta:
        return Model(settings, shapes), batch


@pytest.mark.parametrize("study", [x for x in STUDIES if not x.endswith("_search")])
def test_every_paper_row_builds_and_predicts_at_full_size(paper, study):
    trained = {run.row: run.settings for run in paper[study].runs if run.settings.trained}
    assert set(paper[study].absent) <= {"without_glove"} and len(trained) >= 3
    for settings in trained.values():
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
    for study, table in published().items():
        for dataset, rows in table.datasets.items():
            assert (
                set(rows) <= set(paper[study].rows) or study == "cedo_regions"
            ) and dataset in paper[study].runs[0].scored + STUDIES[study]["datasets"]


@pytest.mark.parametrize("profile", ["demo", "cpu"])
def test_small_profiles_never_run_another_encoder_under_a_medical_name(profile):
    plan = plans(profile)["otas_text_encoders"]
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
