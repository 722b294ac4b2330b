"""The tuned training step against its line-by-line version, and the average of the weights."""

import numpy as np
import pytest
import torch
from tiny import CEDO, EVERY_NETWORK, OTAS, RMLVQA, ROWS, UPDN, build, gradients, outputs_of

from pipeline.bench import plain_cedo, plain_otas
from pipeline.config.registry import NETWORKS
from pipeline.training.step import Average, GraphedStepper, Stepper

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

VARIANTS = {
    "updn": UPDN,
    "rmlvqa": RMLVQA,
    "no_priors": RMLVQA | {"margin": {"enabled": True, "noise": 0, "entropy_limit": 0}},
    "paper_contrastive": RMLVQA | {"contrastive": {"enabled": True, "form": "paper"}, "dlr": True},
    "dlr": RMLVQA | {"dlr": True},
    "cedo": CEDO,
    "cedo_all_losses": CEDO | {"gms": {"enabled": True, "others": "all"}},
    "otas": OTAS,
    "otam_first": OTAS | {"transport": {"enabled": True, "position": "before"}},
    "eq_7": OTAS | {"transport": {"enabled": True, "direction": "image_to_question"}},
    "eq_8": OTAS | {"transport": {"enabled": True, "direction": "question_to_image"}},
    "no_otam": OTAS | {"transport": False},
    "no_cam": OTAS | {"coattention": {"layers": 0}},
    "no_asam": OTAS | {"asam": False},
    "wide_answers": OTAS | {"asam": {"enabled": True, "heads": 2, "size": 1.5}},
    "own_logits": OTAS | {"asam": {"enabled": True, "heads": 2, "logits": "per_answer"}},
    "side_branch": OTAS | {"transport": {"enabled": True, "side_branch": True}},
    "one_position": OTAS | {"positions": "shared"},
}

METHODS = ("updn", "rmlvqa", "cedo", "otas")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=cuda)])
@pytest.mark.parametrize("fixed_shapes", [False, True])
@pytest.mark.parametrize("name", VARIANTS)
def test_gradients_equal_the_plain_versions(name, fixed_shapes, device):
    settings, data, model = build(VARIANTS[name], device, fixed_shapes)
    counts, batch = data.vocabulary.counts, data.train.batch(ROWS)
    stepper = Stepper(model, settings, counts)
    stepper.start_epoch(31)  # the learned margins are in play
    plain = plain_otas if settings.network == "otas" else plain_cedo
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        loss = stepper.backward(batch)["loss"]
        tuned = gradients(model)
        torch.testing.assert_close(loss, plain.backward(model, settings, counts, batch, epoch=31))
    assert max(x.abs().max() for x in tuned.values()) > 1e-3
    torch.testing.assert_close(tuned, gradients(model), rtol=1e-3, atol=2e-6)


@pytest.mark.parametrize("name", METHODS)
def test_a_step_reads_nothing_back_from_the_device(name):
    """Meta tensors have no values, so `.item()`, `if tensor` or a boolean index would raise."""
    settings, data, model = build(VARIANTS[name], "meta")
    logged = Stepper(model, settings, data.vocabulary.counts).backward(data.train.batch(ROWS))
    assert logged["loss"].is_meta


@cuda
@pytest.mark.parametrize("name", METHODS)
def test_a_bfloat16_cuda_step_is_close_to_float32_and_never_waits_for_the_host(name):
    settings, data, model = build(VARIANTS[name], "cuda")
    exact = Stepper(model, settings, data.vocabulary.counts).backward(data.train.batch(ROWS))
    stepper = Stepper(model, settings, data.vocabulary.counts, bfloat16=True)
    torch.cuda.set_sync_debug_mode("error")
    try:
        mixed = stepper.step(data.train.batch(ROWS))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(mixed["loss"], exact["loss"], rtol=0.03, atol=0)


GRAPHED = EVERY_NETWORK | {name: VARIANTS[name] for name in ("rmlvqa", "otam_first", "no_cam")}
GRAPHED |= {
    "plain updn": UPDN,
    "adamax": UPDN | {"train": {"batch_size": 16, "optimizer": "adamax"}},
    "ipot": OTAS | {"transport": {"enabled": True, "solver": "ipot"}},
    "sinkhorn": OTAS | {"transport": {"enabled": True, "solver": "sinkhorn"}},
    "left padding": RMLVQA | {"text": {"embedding": 8, "length": 8, "padding": "left"}},
}
GRAPHED |= {
    method: UPDN | {"network": "updn_with_branch", "debias": {"method": method}}
    for method in ("rubi", "lpf", "gge_iter")
}


@cuda
@pytest.mark.parametrize("name", GRAPHED)
def test_a_cuda_graph_trains_like_the_ordinary_step(name):
    losses = []
    for kind in (Stepper, GraphedStepper):
        settings, data, model = build(GRAPHED[name], "cuda", fixed_shapes=True)
        stepper = kind(model, settings, data.vocabulary.counts, False)
        losses.append([])
        for epoch in (0, 31):  # each ends on a smaller batch
            stepper.start_epoch(epoch)
            stepper.scale_rates(1 / (1 + epoch))
            batches = data.train.batches(torch.arange(len(data.train)).numpy(), 16)
            losses[-1] += [stepper.step(batch)["loss"].item() for batch in batches]
    assert losses[1] == pytest.approx(losses[0], rel=1e-2)


TRANSFORMERS = [name for name, spec in NETWORKS.items() if spec.code().transformer]


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_a_bfloat16_step_on_a_cpu_follows_the_float32_one(name):
    settings, data, model = build(EVERY_NETWORK[name] | {"dropout": 0})
    counts, batch = data.vocabulary.counts, data.train.batch(ROWS)
    products = outputs_of(model.network.tokens.cell)
    boxes = outputs_of(model.network.box)
    losses, directions = [], []
    for bfloat16 in (False, True):
        losses.append(Stepper(model, settings, counts, bfloat16).backward(batch)["loss"])
        directions.append(torch.cat([x.flatten() for x in gradients(model).values()]))
    assert [x.dtype for x in products] == [torch.float32, torch.bfloat16]
    assert [x.dtype for x in boxes] == [torch.float32, torch.float32]
    torch.testing.assert_close(*losses, rtol=0.01, atol=0)
    assert torch.cosine_similarity(*directions, dim=0) > 0.95


def test_it_is_the_recurrence_and_stands_in_only_while_in_use():
    layer = torch.nn.Linear(1, 1, bias=False)
    average, expected = Average(layer, 0.5), 0.0
    for step in range(15):
        torch.nn.init.constant_(layer.weight, step**2)
        average.update(step)
        kept = min(0.5, step / (step + 9))
        expected = kept * expected + (1 - kept) * step**2
    with average.in_use():
        assert layer.weight.item() == pytest.approx(expected)
    assert layer.weight.item() == 14**2


@cuda
def test_features_that_the_cuda_card_does_not_hold_are_read_ahead():
    split, order = build(CEDO, "cuda")[1].train, np.arange(50)
    held = [batch.image.cpu() for batch in split.batches(order, 16)]
    split.images.resident = None
    torch.testing.assert_close([batch.image.cpu() for batch in split.batches(order, 16)], held)
