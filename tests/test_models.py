"""Layers against their library equivalents, and OTAS at published size."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from projects import shipped_params
from safetensors.torch import save_file
from tiny import CEDO, EVERY_NETWORK, ROWS, build, gradients
from torch import nn

from pipeline.bench.workloads import ENDOVIS, make_data
from pipeline.config.params import Params
from pipeline.config.registry import NETWORKS
from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.models.assemble import Model
from pipeline.models.dropout import Dropout
from pipeline.models.gru import last_state, prefix_tree, read
from pipeline.models.normed import NormedLinear
from pipeline.models.trunk import Trunk
from pipeline.planning.expand import plan_studies
from pipeline.training.step import Stepper

VIT = "google/vit-base-patch16-224"  # DeiT-Base's shape
questions = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=5), min_size=1, max_size=8)


def pad(rows):
    return torch.tensor([row + [0] * (6 - len(row)) for row in rows])


@given(questions)
def test_the_tree_gru_equals_pytorchs_in_any_order(rows):
    torch.manual_seed(0)
    gru, embedding = nn.GRU(3, 4, batch_first=True).double(), nn.Embedding(4, 3).double()
    ours = last_state(gru, embedding, pad(rows), pad(rows) > 0)
    theirs = torch.cat([gru(embedding(torch.tensor(row)))[1] for row in rows])
    torch.testing.assert_close(ours, theirs)
    parameters, direction = [*gru.parameters(), embedding.weight], torch.randn_like(ours)
    torch.testing.assert_close(
        *(torch.autograd.grad(x, parameters, direction) for x in (ours, theirs))
    )


@pytest.mark.parametrize("threads", [1, 2])
@given(rows=questions, length=st.integers(1, 8), to_inputs=st.booleans())
def test_deferred_gru_passes_equal_separate_ones(threads, rows, length, to_inputs):
    torch.manual_seed(0)
    gru, embedding = nn.GRU(3, 4, batch_first=True).double(), nn.Embedding(4, 3).double()
    parameters = list(gru.parameters())

    def losses(states, blank):
        return [states.sin().sum(), blank.cos().sum(), (states * blank).sum(), states.exp().sum()]

    plain = torch.cat([gru(embedding(torch.tensor(row)))[1] for row in [*rows, [0] * length]])
    expected = [
        torch.autograd.grad(loss, [*parameters, embedding.weight], retain_graph=True)
        for loss in losses(plain[:-1], plain[-1:])
    ]
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        reading = read(gru, embedding, pad(rows), pad(rows) > 0, length)
        *held, last = losses(reading.states, reading.blank)
        deferral = reading.deferral
        deferral.to_inputs = to_inputs
        for key, loss in enumerate(held):
            deferral.holding = key
            torch.autograd.grad(loss, parameters, retain_graph=True, allow_unused=True)
        deferral.holding = None
        *own, d_embedding = torch.autograd.grad(last, [*parameters, embedding.weight])
    finally:
        torch.set_num_threads(before)
    found = [[deferral.gradients[key][p] for p in parameters] for key in range(len(held))]
    torch.testing.assert_close([*found, own], [x[:-1] for x in expected])
    reaching = expected if to_inputs else expected[-1:]
    torch.testing.assert_close(d_embedding, sum(x[-1] for x in reaching))


def test_a_normed_layer_has_second_derivatives():
    layer, x = NormedLinear(3, 4), torch.randn(5, 3, requires_grad=True)
    (slope,) = torch.autograd.grad(layer(x).sum(), x, create_graph=True)
    assert torch.autograd.grad(slope.square().sum(), layer.weight)[0].any()


@pytest.mark.parametrize("first_order", [False, True])
@pytest.mark.parametrize("shape", [(3,), (5, 3), (2, 5, 3)])
def test_a_normed_layer_equals_its_definition(shape, first_order):
    layer, x = NormedLinear(3, 4).double(), torch.randn(shape).double().requires_grad_()
    layer.first_order = first_order
    nn.init.constant_(layer.gain, -0.7)
    ours = layer(x)
    theirs = x @ (layer.gain * layer.weight / layer.weight.norm()).T + layer.bias
    torch.testing.assert_close(ours, theirs)
    inputs, direction = [x, *layer.parameters()], torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(y, inputs, direction) for y in (ours, theirs)))


def test_the_dropout_dot_draws_the_same_mask_as_dropout():
    rows, vector = torch.randn(3, 5, 7, requires_grad=True), torch.randn(3, 7, requires_grad=True)
    dropout, results = Dropout(0.2), []
    dropout.first_order = True
    for dot in (dropout.dot, lambda a, b: (dropout(a) * b[:, None]).sum(-1)):
        torch.manual_seed(0)
        y = dot(rows, vector)
        results.append([y, *torch.autograd.grad(y.sin().sum(), [rows, vector]), torch.rand(1)])
    torch.testing.assert_close(*results)


def test_updn_gives_the_images_gradient_and_then_the_parameters_from_one_batch():
    _, data, model = build(CEDO)
    batch, results = data.train.batch(ROWS), []
    for probe in (False, True):
        model.zero_grad()
        loss = model(batch.image.requires_grad_(), batch.questions).logits.square().sum()
        if probe:
            assert torch.autograd.grad(loss, batch.image, retain_graph=True)[0].any()
        loss.backward()
        results.append(gradients(model))
    torch.testing.assert_close(*results)


@given(questions)
def test_sorted_questions_compute_each_prefix_once(rows):
    tokens = pad(sorted(rows))
    prefixes = {tuple(row[: end + 1]) for row in rows for end in range(len(row))}
    assert len(prefix_tree(tokens, tokens > 0)[1]) == len(prefixes)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    ones = torch.ones(50_001, 4)
    dropped = Dropout(rate)(ones)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    assert dropped.max().item() == pytest.approx(1 / (1 - rate))
    assert Dropout(rate).eval()(ones).equal(ones)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_samples_output_does_not_depend_on_its_batch(name):
    _, data, model = build(EVERY_NETWORK[name])
    logits = [model.eval()(x.image, x.questions).logits for x in data.train.batches(ROWS, 1)]
    batch = data.train.batch(ROWS)
    torch.testing.assert_close(torch.cat(logits), model(batch.image, batch.questions).logits)


def test_rmlvqa_predicts_from_both_heads():
    _, data, model = build(CEDO)
    batch = data.train.batch(ROWS)
    output = model(batch.image, batch.questions)
    cosine, plain = (x / x.norm(dim=1, keepdim=True) for x in (output.cosine, output.logits))
    torch.testing.assert_close(
        2 * model.probabilities(output), cosine.softmax(1) + (plain / 0.2).softmax(1)
    )


def trunk(weights, width, layers, heads):
    made = Trunk(
        Settings(width=width, trunk={"layers": layers, "heads": heads, "weights": str(weights)})
    )
    made.load_pretrained()
    return made.eval()


def test_the_trunk_loads_timms_layout(tmp_path):
    from timm.models.vision_transformer import VisionTransformer

    vit = VisionTransformer(img_size=16, embed_dim=12, depth=2, num_heads=3).eval()
    for parameter in vit.parameters():
        nn.init.normal_(parameter, std=0.3)
    save_file(vit.state_dict(), tmp_path / "model.safetensors")
    ours, tokens = trunk(tmp_path, 12, 2, 3), torch.randn(2, 5, 12)
    torch.testing.assert_close(ours(tokens), vit.norm(vit.blocks(ours.entry(tokens))))
    with pytest.raises(UserError, match="not a ViT of this `width`"):
        trunk(tmp_path, 24, 2, 3)


@torch.no_grad()
def test_the_trunk_computes_what_the_pretrained_vit_does():
    from transformers import ViTModel

    torch.manual_seed(0)
    vit = ViTModel.from_pretrained(VIT, add_pooling_layer=False, layer_norm_eps=1e-6).eval()
    pixels, ours = torch.randn(1, 3, 48, 48), trunk(VIT, 768, 12, 12)
    tokens = vit.embeddings(pixels, interpolate_pos_encoding=True)
    expected = vit(pixels, interpolate_pos_encoding=True).last_hidden_state
    torch.testing.assert_close(ours.norm(ours.blocks(tokens)), expected, atol=1e-3, rtol=1e-3)


def test_the_paper_profiles_otas_takes_a_step_from_pretrained_weights():
    params = shipped_params() | {"profile": "paper"}
    params["methods"]["otas"]["trunk"]["weights"] = VIT
    runs = plan_studies(Params.model_validate(params))[0].runs
    settings = next(run.settings for run in runs if run.row == "otas")
    data = make_data(settings, ENDOVIS, torch.device("cpu"))
    torch.manual_seed(0)
    model = Model(settings, data.shapes)
    model.network.load_pretrained()
    assert model.network.trunk.blocks[11].fc1.weight.shape == (3072, 768)

    stepper, batch = (
        Stepper(model.eval(), settings, data.vocabulary.counts),
        data.train.batch(np.arange(2)),
    )
    before = stepper.step(batch)["loss"]
    assert all(parameter.grad is not None for parameter in model.parameters())
    assert stepper.backward(batch)["loss"] < before
