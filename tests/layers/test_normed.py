"""The weight-normalised layer against its definition."""

import pytest
import torch
from torch import nn

from pipeline.layers.normed import NormedLinear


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
