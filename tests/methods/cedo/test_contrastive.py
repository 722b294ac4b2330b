"""The contrastive loss."""

import pytest
import torch
from tiny import normal

from pipeline.methods.cedo.contrastive import contrastive_loss
from pipeline.methods.cedo.spec import Contrastive


@pytest.mark.parametrize("form", ["released", "paper"])
def test_a_batch_with_one_answer_has_no_contrastive_loss(form):
    joint = normal(0, 4, 3).requires_grad_()
    loss = contrastive_loss(joint, torch.zeros(4), torch.ones(4), Contrastive(form=form))
    loss.backward()
    assert loss == 0 and (joint.grad == 0).all()
