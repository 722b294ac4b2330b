"""The quick dropout."""

import pytest
import torch

from pipeline.layers.dropout import Dropout


def test_the_dropout_dot_draws_the_same_mask_as_dropout():
    rows, vector = torch.randn(3, 5, 7, requires_grad=True), torch.randn(3, 7, requires_grad=True)
    dropout, results = Dropout(0.2), []
    dropout.first_order = True
    for dot in (dropout.dot, lambda a, b: (dropout(a) * b[:, None]).sum(-1)):
        torch.manual_seed(0)
        y = dot(rows, vector)
        results.append([y, *torch.autograd.grad(y.sin().sum(), [rows, vector]), torch.rand(1)])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    ones = torch.ones(50_001, 4)
    dropped = Dropout(rate)(ones)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    assert dropped.max().item() == pytest.approx(1 / (1 - rate))
    assert Dropout(rate).eval()(ones).equal(ones)
