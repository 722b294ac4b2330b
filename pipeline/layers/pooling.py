"""Small operations that several baselines share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def power_norm(x: Tensor) -> Tensor:
    """Return the signed square root, scaled to unit length. Its slope stays finite at 0."""
    return F.normalize(x * (x.abs() + 1e-8).rsqrt(), dim=-1)


def sum_adjacent(x: Tensor, count: int) -> Tensor:
    return x.unflatten(-1, (-1, count)).sum(-1)


class Glimpses(nn.Module):
    """Softmax weights over tokens, from an MLP's scores; one set for each glimpse."""

    def __init__(self, width: int, hidden: int, glimpses: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, glimpses))

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        """Map (batch, tokens, width) to (batch, glimpses, tokens). `mask` is false at padding."""
        scores = self.score(tokens).mT
        if mask is not None:
            scores = scores.masked_fill(~mask[:, None], -torch.inf)
        return scores.softmax(2)
