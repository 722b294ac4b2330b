"""What holds for every built-in network."""

import pytest
import torch
from tiny import EVERY_NETWORK, ROWS, build, gradients

from pipeline.config.registry import NETWORKS
from pipeline.training.step import Stepper


@pytest.mark.parametrize("name", NETWORKS)
def test_a_samples_output_does_not_depend_on_its_batch(name):
    _, data, model = build(EVERY_NETWORK[name])
    logits = [model.eval()(x.image, x.questions).logits for x in data.train.batches(ROWS, 1)]
    batch = data.train.batch(ROWS)
    torch.testing.assert_close(torch.cat(logits), model(batch.image, batch.questions).logits)


@pytest.mark.parametrize("name", EVERY_NETWORK)
@pytest.mark.slow
def test_every_network_learns_and_its_step_reads_nothing_back_from_the_device(name):
    settings, data, model = build(EVERY_NETWORK[name])
    stepper, batch = Stepper(model, settings, data.vocabulary.counts), data.train.batch(ROWS)
    losses = [stepper.step(batch)["loss"] for _ in range(5)]
    assert losses[-1] < losses[0]
    settings, data, model = build(EVERY_NETWORK[name], "meta")
    logged = Stepper(model, settings, data.vocabulary.counts).backward(data.train.batch(ROWS))
    assert logged["loss"].is_meta


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.slow
def test_a_network_trains_the_same_under_the_name_of_its_class(name):
    values = EVERY_NETWORK[name] | {"gms": NETWORKS[name].modalities}
    code, both = NETWORKS[name].code(), []
    for spelling in (name, f"{code.__module__}:{code.__name__}"):
        settings, data, model = build(values | {"network": spelling})
        Stepper(model, settings, data.vocabulary.counts).backward(data.train.batch(ROWS))
        both.append(gradients(model))
    torch.testing.assert_close(*both, rtol=1e-3, atol=1e-5)
