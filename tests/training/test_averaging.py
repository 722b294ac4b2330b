"""The running average of the weights."""

import pytest
import torch

from pipeline.training.step import Average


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
