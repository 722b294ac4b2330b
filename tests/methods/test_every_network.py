"""What holds for every built-in network."""

import pytest
import torch
from tiny import EVERY_NETWORK, ROWS, build

from pipeline.config.registry import NETWORKS
from pipeline.training.step import Stepper


@pytest.mark.parametrize("name", NETWORKS)
def test_a_samples_output_does_not_depend_on_its_batch(name):
    _, data, model = build(EVERY_NETWORK[name])
    logits = [model.eval()(x.image, x.questions).logits for x in data.train.batches(ROWS, 1)]
    batch = data.train.batch(ROWS)
    torch.testing.assert_close(torch.cat(logits), model(batch.image, batch.questions).logits)


@pytest.mark.parametrize("name", EVERY_NETWORK)
def test_every_network_learns_and_its_step_reads_nothing_back_from_the_device(name):
    settings, data, model = build(EVERY_NETWORK[name])
    stepper, batch = Stepper(model, settings, data.vocabulary.counts), data.train.batch(ROWS)
    losses = [stepper.step(batch)["loss"] for _ in range(5)]
    assert losses[-1] < losses[0]
    settings, data, model = build(EVERY_NETWORK[name], "meta")
    logged = Stepper(model, settings, data.vocabulary.counts).backward(data.train.batch(ROWS))
    assert logged["loss"].is_meta
