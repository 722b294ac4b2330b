"""The weight-normalised layers of the bottom-up VQA models."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.models.dropout import Dropout


class NormedLinear(nn.Linear):
    """A linear map whose weight is `gain · V / ‖V‖`, with one gain for the whole matrix."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.gain = nn.Parameter(self.weight.detach().norm())

    def forward(self, x: Tensor) -> Tensor:
        scale = self.gain / torch.linalg.vector_norm(self.weight)
        # Scale whichever is smaller: the weight or the input.
        if x.numel() > self.weight.numel():
            return F.linear(x, self.weight * scale, self.bias)
        return F.linear(x * scale, self.weight, self.bias)


def fc(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(NormedLinear(inputs, outputs), nn.ReLU(inplace=True))


def classifier(width: int, answers: int) -> nn.Sequential:
    return nn.Sequential(fc(width, 2 * width), Dropout(0.5), NormedLinear(2 * width, answers))
