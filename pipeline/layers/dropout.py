"""Dropout that is quick on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def keep_mask(like: Tensor, rate: float) -> Tensor:
    """Return ones, with zeros at a share `rate` of the elements (to within 2⁻¹⁶).

    PyTorch's CPU generator is serial and makes one draw for each element. This cuts each 64-bit
    draw into four.
    """
    count = like.numel()
    draws = torch.empty((count + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    pieces = draws.view(torch.int16)[:count].view(like.shape)
    return pieces.ge_(min(round(rate * 2**16), 2**16 - 1) - 2**15).to(like.dtype)


class _RowGradients(torch.autograd.Function):
    """Zeros, which have the gradient of `(rows * mask) · vector` with respect to the rows.

    BLAS is slow at that outer product, and lays it out transposed. As a node apart from the
    product, this is skipped by a pass that wants only the vector's gradient.
    """

    @staticmethod
    def forward(ctx: Any, rows: Tensor, mask: Tensor, vector: Tensor) -> Tensor:
        ctx.save_for_backward(mask, vector)
        return rows.new_zeros(rows.shape[:2])

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        mask, vector = ctx.saved_tensors
        return (mask * vector).mul_(gradient[..., None]), None, None


class Dropout(nn.Module):
    """Dropout with a quicker mask on a CPU. `first_order` is as in `NormedLinear`."""

    first_order = False

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.rate == 0 or x.device.type != "cpu":
            return F.dropout(x, self.rate, self.training)
        return x * keep_mask(x, self.rate).mul_(1 / (1 - self.rate))

    def dot(self, rows: Tensor, vector: Tensor) -> Tensor:
        """Return `self(rows) · vector`, from (batch, count, width) and (batch, width)."""
        if not (self.first_order and self.training and self.rate and rows.device.type == "cpu"):
            return (vector[:, None] @ self(rows).mT).squeeze(1)
        mask, vector = keep_mask(rows, self.rate), vector[:, None] / (1 - self.rate)
        products = (vector @ (rows.detach() * mask).mT).squeeze(1)
        return products + _RowGradients.apply(rows, mask, vector.detach())
