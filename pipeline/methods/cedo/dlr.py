"""DLR: a weight for each question type and answer, from training counts (CEDO Eq. 14-15)."""

from torch import Tensor
from torch.nn import functional as F


def dlr_weights(counts: Tensor) -> Tensor:
    """Eq. 14-15 for each question type and answer. Pairs absent from training are never used."""
    return F.softplus(1 / (counts.sum(1, keepdim=True) * counts).clamp(min=1))
