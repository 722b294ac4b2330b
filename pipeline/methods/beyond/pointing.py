"""Teaching a map over the image's cells to cover the true box."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from pipeline.contracts.network import Output
from pipeline.contracts.term import Targets, Term


def box_shares(box: Tensor, cells: int) -> Tensor:
    """(batch, cells): the share of each (batch, 4) corner box that lies in each cell."""
    edges = torch.linspace(0, 1, math.isqrt(cells) + 1, device=box.device)
    across, down = edges.clamp(box[:, :2, None], box[:, 2:, None]).diff().unbind(1)
    return F.normalize((down[:, :, None] * across[:, None]).flatten(1), p=1)


class PointingLoss(Term):
    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        assert output.attention is not None and targets.box is not None
        shares = box_shares(targets.box, output.attention.shape[1])
        log_map = output.attention.float().clamp(min=1e-12).log()
        return {"loss_pointing": F.kl_div(log_map, shares, reduction="batchmean")}
