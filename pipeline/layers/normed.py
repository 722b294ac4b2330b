"""The weight-normalised layers of the bottom-up VQA models."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.layers.dropout import Dropout


class _ParameterGradients(torch.autograd.Function):
    """Gives each row the bias, and so receives the layer's gradient, for all its parameters.

    The norm's share is added in place, where autograd would make three weight-sized tensors. As a
    node apart from the product, it is skipped by a pass that wants only the input's gradient.
    """

    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, gain: Tensor, bias: Tensor, rows: Tensor, norm: float
    ) -> Tensor:
        ctx.save_for_backward(weight, gain, rows)
        ctx.norm = norm
        return bias.expand(len(rows), -1)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        weight, gain, rows = ctx.saved_tensors
        scale = gain.item() / ctx.norm
        d_weight = gradient.T @ rows
        d_gain = d_weight.flatten().dot(weight.flatten()) / ctx.norm
        d_weight.sub_(weight, alpha=d_gain.item() / ctx.norm).mul_(scale)
        return d_weight, d_gain, gradient.sum(0), None, None


class NormedLinear(nn.Linear):
    """A linear map whose weight is `gain · V / ‖V‖`, with one gain for the whole matrix.

    Attributes:
        first_order: No derivative of a gradient will be taken, which allows a quicker way on a CPU.
    """

    first_order = False

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.gain = nn.Parameter(self.weight.detach().norm())

    def forward(self, x: Tensor) -> Tensor:
        if self.first_order and x.device.type == "cpu":
            return self._on_cpu(x)
        scale = self.gain / torch.linalg.vector_norm(self.weight)
        # Scale whichever is smaller: the weight or the input.
        if x.numel() > self.weight.numel():
            return F.linear(x, self.weight * scale, self.bias)
        return F.linear(x * scale, self.weight, self.bias)

    def _on_cpu(self, x: Tensor) -> Tensor:
        """Read the scale as a number, which the matrix product then applies at no cost."""
        weight, rows = self.weight.detach(), x.flatten(0, -2) if x.dim() > 1 else x[None]
        norm = weight.flatten().dot(weight.flatten()).sqrt().item()
        bias = _ParameterGradients.apply(self.weight, self.gain, self.bias, rows.detach(), norm)
        y = torch.addmm(bias, rows, weight.T, alpha=self.gain.item() / norm)
        return y if x.dim() == 2 else y.view(*x.shape[:-1], -1)  # a view slows an in-place ReLU


def fc(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(NormedLinear(inputs, outputs), nn.ReLU(inplace=True))


def classifier(width: int, answers: int) -> nn.Sequential:
    return nn.Sequential(fc(width, 2 * width), Dropout(0.5), NormedLinear(2 * width, answers))
