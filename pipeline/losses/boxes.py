"""The box loss of OTAS Eq. 14-15.

torchvision's `generalized_box_iou_loss` indexes with a mask, which makes a GPU wait for the host.
"""

import torch
from torch import Tensor

from pipeline.contracts.network import Output
from pipeline.contracts.term import Targets, Term

EPSILON = 1e-7


def corners(box: Tensor) -> Tensor:
    """Convert centre and size to x1, y1, x2, y2."""
    centre, size = box.chunk(2, -1)
    return torch.cat([centre - size / 2, centre + size / 2], -1)


def centred(box: Tensor) -> Tensor:
    low, high = box.chunk(2, -1)
    return torch.cat([(low + high) / 2, high - low], -1)


def _area(low: Tensor, high: Tensor) -> Tensor:
    width, height = (high - low).clamp(min=0).unbind(-1)
    return width * height


def giou_loss(first: Tensor, second: Tensor) -> Tensor:
    """Return 1 - GIoU for each pair of (batch, 4) corner boxes."""
    (low1, high1), (low2, high2) = first.chunk(2, -1), second.chunk(2, -1)
    shared = _area(low1.maximum(low2), high1.minimum(high2))
    union = _area(low1, high1) + _area(low2, high2) - shared
    hull = _area(low1.minimum(low2), high1.maximum(high2))
    return 1 - shared / (union + EPSILON) + (hull - union) / (hull + EPSILON)


class BoxLoss(Term):
    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        assert output.box is not None and targets.box is not None
        box = output.box.float()
        return {
            "loss_l1": (box - centred(targets.box)).abs().sum(-1).mean(),
            "loss_giou": giou_loss(corners(box), targets.box).mean(),
        }
