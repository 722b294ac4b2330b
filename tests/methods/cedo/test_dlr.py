"""DLR's weights, and the contrastive loss."""

import math

import pytest
import torch
from tiny import normal

from pipeline.methods.cedo.dlr import contrastive_loss, dlr_weights
from pipeline.methods.cedo.spec import Contrastive


def test_dlr_weights_follow_equations_14_and_15():
    expected = [math.log(1 + math.exp(1 / (4 * m))) for m in (3, 1)]
    assert dlr_weights(torch.tensor([[3.0, 1.0]]))[0].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("form", ["released", "paper"])
def test_a_batch_with_one_answer_has_no_contrastive_loss(form):
    joint = normal(0, 4, 3).requires_grad_()
    loss = contrastive_loss(joint, torch.zeros(4), torch.ones(4), Contrastive(form=form))
    loss.backward()
    assert loss == 0 and (joint.grad == 0).all()
