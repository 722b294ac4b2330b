"""The localisation head of DETR, as OTAS (section 3.5) and its baselines use it."""

from torch import Tensor, nn

from pipeline.layers.precision import without_autocast


class _InFloat32(nn.Sequential):
    """In bfloat16, a coordinate's steps are up to 5 pixels of 1280."""

    def forward(self, pooled: Tensor) -> Tensor:
        with without_autocast():
            return super().forward(pooled.float())


def box_head(width: int) -> nn.Sequential:
    """A pooled vector to centre x, centre y, width and height, in 0..1."""
    return _InFloat32(
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, 4),
        nn.Sigmoid(),
    )
