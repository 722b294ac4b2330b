"""The released variants, against one step of the CEDO authors' own code."""

import pytest
import torch
from hypothesis import given
from safetensors.torch import load_file
from tiny import gradients, normal, seeds

from pipeline.config.settings import Settings
from pipeline.contracts import Batch, Questions, Shapes, Targets
from pipeline.layers.dropout import Dropout
from pipeline.methods.cedo import gms
from pipeline.methods.cedo.gms import iterated_pareto_weights, pareto_weights
from pipeline.training.model import Model
from pipeline.training.step import Stepper

RMLVQA = {
    "width": 8,
    "text": {"padding": "left"},
    "margin": {"enabled": True, "noise": 0},
    "contrastive": True,
}
AS_RELEASED = {"solver": "iterative", "projected": "released", "order": "shuffled", "total": "mean"}
CEDO = RMLVQA | {"mho": True, "dlr": True, "gms": {"enabled": True, **AS_RELEASED}}
THEIR_PADDING = 12


@pytest.fixture(scope="module")
def step(real_data):
    path = real_data.parent / "samples" / "cedo-step.safetensors"
    if not path.exists():
        pytest.skip("needs samples/cedo-step.safetensors beside the MEDVQA_DATA folder")
    return load_file(path)


def by_our_names(step, group):
    """Their padding is the last token, and ours the first."""
    tensors = {}
    for key, tensor in step.items():
        if not key.startswith(f"{group}/"):
            continue
        name = key.partition("/")[2].replace("_fc.", "_fc.0.")
        name = name.replace("head.hidden", "head.0.0").replace("head.out", "head.2")
        if name == "embedding":
            tensors["network.embedding.weight"] = tensor.roll(1, 0)
        elif name == "margin_head":
            tensors["margin_head.weight"] = tensor
        else:
            tensors[f"network.{name}_l0" if name.startswith("gru") else f"network.{name}"] = tensor
    return tensors


def our_step(step, values):
    settings = Settings.model_validate(values)
    model = Model(settings, Shapes(vocabulary=13, answers=5, cells=4, channels=6))
    model.load_state_dict(by_our_names(step, "weights"))
    for module in model.modules():
        if isinstance(module, Dropout):
            module.rate = 0
    rows = [row[row != THEIR_PADDING] + 1 for row in step["tokens"]]
    tokens = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    questions = Questions(tokens, tokens > 0, tokens.flatten().nonzero()[:, 0], torch.arange(10))
    stepper = Stepper(model, settings, step["counts"])
    stepper.start_epoch(15)
    targets = Targets(step["answer"], step["question_type"])
    logged = stepper.backward(Batch(step["image"], questions, targets))
    return gradients(model), logged


@pytest.fixture
def their_order(monkeypatch):
    monkeypatch.setattr(gms, "random_orders", lambda: [[2, 1, 0]] * 3)


def test_rmlvqas_gradients_are_the_releases(step):
    actual, _ = our_step(step, RMLVQA)
    torch.testing.assert_close(actual, by_our_names(step, "rmlvqa"), rtol=1e-4, atol=2e-6)


def test_cedos_weights_and_gradients_are_the_releases(step, their_order):
    actual, logged = our_step(step, CEDO)
    weights = torch.stack([logged[f"gms_weight_{x}"] for x in ("joint", "question", "image")])
    torch.testing.assert_close(weights, step["pareto_weights"], rtol=0, atol=1e-4)
    torch.testing.assert_close(actual, by_our_names(step, "cedo"), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "ours",
    [
        {"text": {"padding": "skipped"}},
        {"gms": CEDO["gms"] | {"projected": "question"}},
        {"gms": CEDO["gms"] | {"total": "sum"}},
        {"gms": CEDO["gms"] | {"blank_length": 2}},
    ],
)
def test_each_of_our_own_choices_alone_departs_from_the_release(step, their_order, ours):
    actual, _ = our_step(step, CEDO | ours)
    with pytest.raises(AssertionError, match="not close"):
        torch.testing.assert_close(actual, by_our_names(step, "cedo"), rtol=1e-3, atol=1e-5)


@given(seeds)
def test_the_iterative_solver_comes_close_to_the_exact_one(seed):
    vectors = normal(seed, 3, 6)
    gram = vectors @ vectors.T
    exact, iterated = pareto_weights(gram), iterated_pareto_weights(gram)
    assert iterated.min() >= 0 and iterated.sum().item() == pytest.approx(1)
    assert (iterated @ gram @ iterated).item() == pytest.approx(
        float(exact @ gram @ exact), abs=1e-2
    )


def test_the_iterative_solver_returns_on_a_nan():
    assert iterated_pareto_weights(torch.full((3, 3), torch.nan).double()).shape == (3,)


@given(seeds)
def test_the_shuffled_projection_is_that_of_the_vectors_themselves(seed):
    vectors, weights = normal(seed, 3, 3), normal(seed + 1, 3).softmax(0)
    torch.manual_seed(seed)
    orders, weighted, total = gms.random_orders(), weights[:, None] * vectors, 0
    for gradient, order in zip(weighted, orders, strict=True):
        for other in weighted[order]:
            gradient = gradient - (gradient @ other).clamp(max=0) / (other @ other) * other
        total = total + gradient
    mix = gms.without_conflicts_shuffled(vectors @ vectors.T, weights, orders)
    torch.testing.assert_close(mix @ vectors, total)
