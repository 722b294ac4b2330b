"""The localisation head of DETR, as OTAS (section 3.5) and its baselines use it."""

from torch import nn


def box_head(width: int) -> nn.Sequential:
    """A pooled vector to centre x, centre y, width and height, in 0..1."""
    return nn.Sequential(
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, 4),
        nn.Sigmoid(),
    )
