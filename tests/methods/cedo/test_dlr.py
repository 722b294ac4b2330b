"""DLR's weights."""

import math

import pytest
import torch

from pipeline.methods.cedo.dlr import dlr_weights


def test_dlr_weights_follow_equations_14_and_15():
    expected = [math.log(1 + math.exp(1 / (4 * m))) for m in (3, 1)]
    assert dlr_weights(torch.tensor([[3.0, 1.0]]))[0].tolist() == pytest.approx(expected)
