"""MEVF and its pre-training."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from tiny import MEVF, ROWS, inputs_of, stepper
from torch.nn import functional as F
from torch.testing import assert_close

from pipeline.errors import UserError
from pipeline.methods.radiology import mevf
from pipeline.methods.radiology.spec import MevfOptions, MevfPretraining


@pytest.mark.parametrize("name", ["mevf_san", "mevf_ban"])
def test_mevf_gives_one_token_and_keeps_its_two_losses_apart(name):
    step, batch = stepper(MEVF | {"network": name})
    net, token = step.model.network, inputs_of(step.model.network.reasoner)
    output = net(batch.image, batch.questions)
    assert token[0].shape == (len(ROWS), 1, 16)
    parts = [net.eyes.maml, net.eyes.auto_encoder.encoder, net.eyes.auto_encoder.decoder]

    def reached(loss):
        firsts = [next(part.parameters()) for part in parts]
        slopes = torch.autograd.grad(loss, firsts, retain_graph=True, materialize_grads=True)
        return [bool(slope.any()) for slope in slopes]

    loss = step.terms[-1](output, batch.targets)["loss_reconstruction"]
    assert reached(loss) == [False, True, True]
    assert reached(output.logits.square().sum()) == [True, True, False]
    restored = net.eyes.auto_encoder.decode(net.eyes.auto_encoder.encode(batch.image))
    assert_close(loss, 0.001 * F.mse_loss(restored, batch.image) / len(ROWS))


def test_the_auto_encoder_learns_the_same_from_a_few_images_at_a_time(monkeypatch):
    monkeypatch.setattr(mevf, "CPU_ACTIVATIONS", 2 * 8 * 16 * 16)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    torch.manual_seed(0)
    net, pixels, sizes = mevf.AutoEncoder(8).double(), torch.rand(5, 16, 16).double(), []
    whole = net.decoder(net.encoder(pixels[:, None])).squeeze(1)
    for layers in (net.encoder, net.decoder):
        layers.register_forward_hook(lambda _, given, __: sizes.append(len(given[0])))
    in_parts = net.decode(net.encode(pixels))
    assert sizes == [2, 2, 1] * 2
    assert_close(in_parts, whole)
    weights = list(net.parameters())
    assert_close(*(torch.autograd.grad(F.mse_loss(x, pixels), weights) for x in (in_parts, whole)))


def test_the_maml_gradient_goes_through_the_inner_step():
    torch.manual_seed(0)
    learner = torch.nn.Linear(4, 3).double()
    (support, query), labels = torch.randn(2, 6, 4).double(), torch.arange(6) % 3

    def after_one_step(shift):
        twin = copy.deepcopy(learner)
        twin.weight.data[0, 0] += shift
        F.cross_entropy(twin(support), labels).backward()
        torch.optim.SGD(twin.parameters(), mevf.INNER_RATE).step()
        return F.cross_entropy(twin(query), labels)

    (slope,) = torch.autograd.grad(mevf.task_loss(learner, support, query, labels), learner.weight)
    assert_close(slope[0, 0], (after_one_step(1e-5) - after_one_step(-1e-5)) / 2e-5)


@pytest.mark.slow
def test_pretraining_lowers_both_losses_and_needs_two_classes():
    kinds = np.arange(24) % 3
    train = pd.DataFrame({"image": np.arange(24).astype(str), "image_class": kinds.astype(str)})
    torch.manual_seed(0)
    pixels = (
        torch.tensor(kinds / 8, dtype=torch.float32)[:, None, None] + torch.rand(24, 32, 32) / 20
    )
    settings = MevfPretraining(mevf=MevfOptions(channels=8, denoising_steps=30, maml_steps=12))
    _, losses = mevf.pretrain(train, pixels, settings)
    assert all(np.mean(values[-3:]) < 0.95 * np.mean(values[:3]) for values in losses.values())
    with pytest.raises(UserError, match="two classes"):
        mevf.class_members(train.assign(image_class=["head"] * 19 + ["chest"] * 5))
