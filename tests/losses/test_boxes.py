"""The box loss against torchvision's."""

import torch
from hypothesis import given
from tiny import normal, seeds
from torchvision.ops import box_convert, generalized_box_iou_loss

from pipeline.losses.boxes import centred, corners, giou_loss


@given(seeds)
def test_the_box_loss_and_its_gradient_agree_with_torchvision(seed):
    predicted, true = normal(seed, 2, 8, 4).sigmoid().requires_grad_()
    ours = giou_loss(corners(predicted), corners(true))
    theirs = generalized_box_iou_loss(
        *(box_convert(x, "cxcywh", "xyxy") for x in (predicted, true))
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), predicted) for x in (ours, theirs)))
    torch.testing.assert_close(centred(corners(true)), true)
