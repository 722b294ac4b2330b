"""RMLVQA's second classifier, which compares the joint feature with each answer by angle."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Output
from pipeline.layers.precision import without_autocast


class MarginHead(nn.Module):
    def __init__(self, width: int, answers: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(answers, width)))

    def forward(self, joint: Tensor) -> Tensor:
        """(batch, answers) cosines. In float32: bfloat16 is too coarse for angles."""
        with without_autocast():
            return F.linear(F.normalize(joint.float()), F.normalize(self.weight))

    def probabilities(self, output: Output, temperature: float) -> Tensor:
        """The mean of both heads' distributions, each from scores scaled to unit length."""
        assert output.cosine is not None
        plain = F.normalize(output.logits.float()) / temperature
        return (F.normalize(output.cosine).softmax(-1) + plain.softmax(-1)) / 2
