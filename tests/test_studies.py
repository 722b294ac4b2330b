"""The shipped studies: every row builds at full size, and every switch does what it names."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from projects import shipped_params
from tiny import EVERY_NETWORK, OTAS, ROWS, WORKLOAD, build, gradients, inputs_of, outputs_of

from pipeline.bench.workloads import make_data
from pipeline.config.params import Params
from pipeline.config.settings import PIXELS
from pipeline.models.assemble import Model
from pipeline.planning.expand import plan_studies
from pipeline.planning.merge import merged
from pipeline.reporting.published import published
from pipeline.training.step import Stepper

STUDIES = shipped_params()["studies"]


def plans(profile):
    params = shipped_params() | {"profile": profile}
    params["profiles"][profile]["seeds"] = [0]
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


@pytest.mark.parametrize("study", STUDIES)
def test_every_paper_row_builds_and_predicts_at_full_size(paper, study):
    trained = {run.row: run.settings for run in paper[study].runs if not run.settings.prior}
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
                set(rows) <= set(paper[study].rows)
                and dataset in paper[study].runs[0].scored + STUDIES[study]["datasets"]
            )


@pytest.mark.parametrize("profile", ["demo", "cpu"])
def test_small_profiles_never_run_another_encoder_under_a_medical_name(profile):
    plan = plans(profile)["otas_text_encoders"]
    assert set(plan.absent) == {"clinicalbert", "pubmedbert"}
    assert {run.row for run in plan.runs} == {"none", "random", "minilm"}


@pytest.mark.parametrize("name", EVERY_NETWORK)
def test_every_network_learns_and_its_step_reads_nothing_back_from_the_device(name):
    settings, data, model = build(EVERY_NETWORK[name])
    stepper, batch = Stepper(model, settings, data.vocabulary.counts), data.train.batch(ROWS)
    losses = [stepper.step(batch)["loss"] for _ in range(5)]
    assert losses[-1] < losses[0]
    settings, data, model = build(EVERY_NETWORK[name], "meta")
    logged = Stepper(model, settings, data.vocabulary.counts).backward(data.train.batch(ROWS))
    assert logged["loss"].is_meta


class Ablated:
    """One backward pass of a tiny OTAS, changed as a row of params.yaml changes the real one."""

    def __init__(self, study, row):
        base = OTAS | {"transport": {"enabled": True}, "coattention": {"layers": 3, "heads": 2}}
        settings, data, model = build(merged(base, STUDIES[study]["rows"][row]))
        self.net, self.calls = model.network, []
        for name, part in self.net.named_children():
            part.register_forward_hook(lambda *_, name=name: self.calls.append(name))
        tokens, gate, head = (
            outputs_of(self.net.tokens),
            inputs_of(self.net.gate),
            inputs_of(self.net.head),
        )
        outputs = outputs_of(self.net)
        self.logged = Stepper(model, settings, data.vocabulary.counts).backward(
            data.train.batch(ROWS)
        )
        self.cells, self.gated, self.head, self.aligned = (
            tokens[0][0],
            gate[0],
            head[0],
            outputs[0].aligned,
        )
        self.gradients = gradients(self.net)
        self.parameters = sum(x.numel() for x in self.net.parameters())


@pytest.fixture(scope="module")
def whole():
    return Ablated("otas_modules", "otas")


def test_without_otam_has_neither_its_maps_nor_its_loss(whole):
    plain, more = (Ablated("otas_modules", f"without_otam{x}") for x in ("", "_more_parameters"))
    assert "otam" in whole.calls and whole.logged["loss_transport"] > 0
    for ablated in (plain, more):
        assert "otam" not in ablated.calls and "loss_transport" not in ablated.logged
    assert whole.parameters - plain.parameters == 2 * (16 * 16 + 16)
    assert more.parameters > whole.parameters
    assert more.gradients["cam.image.5.guide.query.weight"].any()


def test_without_the_transport_loss_only_the_gradient_changes(whole):
    ablated = Ablated("otas_modules", "without_transport_loss")
    assert ablated.logged["transport_cost"] == whole.logged["transport_cost"]
    assert not torch.allclose(*(x.gradients["otam.image.weight"] for x in (whole, ablated)))
    assert torch.equal(*(x.gradients["box.0.weight"] for x in (whole, ablated)))


def test_without_cam_the_cells_reach_otam_unchanged(whole):
    for ablated, unchanged in ((Ablated("otas_modules", "without_cam"), True), (whole, False)):
        direct = ablated.cells + ablated.net.otam.image(ablated.cells)
        assert torch.equal(ablated.gated, direct) == unchanged


def test_without_asam_a_linear_head_reads_the_mean_token(whole):
    ablated = Ablated("otas_modules", "without_asam")
    assert type(ablated.net.head) is torch.nn.Linear and torch.equal(
        ablated.head, whole.head.mean(1)
    )
    assert whole.gradients["head.answers"].any()


def test_otam_before_cam_swaps_the_two(whole):
    assert whole.calls[1:3] == ["cam", "otam"]
    assert Ablated("otas_order", "otam_before_cam").calls[1:3] == ["otam", "cam"]


def test_each_direction_keeps_its_own_equation(whole):
    cells, words, mask = vars(whole.aligned).values()
    cost = 1 - torch.cosine_similarity(cells[:, :, None], words[:, None], -1)
    real = [x[:, words] for x, words in zip(cost, mask, strict=True)]
    for row, nearest in (("without_q_to_v", 1), ("without_v_to_q", 0)):  # Eq. 7 and Eq. 8 are left
        expected = torch.stack([x.amin(nearest).mean() for x in real]).mean()
        torch.testing.assert_close(Ablated("otas_order", row).logged["transport_cost"], expected)


def test_the_solvers_bound_the_exact_cost_from_both_sides():
    rows = ("relaxed", "ipot", "sinkhorn")
    relaxed, ipot, sinkhorn = (Ablated("otas_solvers", x).logged["transport_cost"] for x in rows)
    assert relaxed < ipot < sinkhorn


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
