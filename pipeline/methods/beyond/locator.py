"""A box read from attention: each cell proposes one, and a map over the cells averages them."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Shapes
from pipeline.layers.dropout import Dropout
from pipeline.layers.precision import without_autocast
from pipeline.methods.beyond.settings import PointerSettings


def cell_centres(cells: int) -> Tensor:
    """(cells, 2): x and y in 0..1, for a square grid that is listed row by row."""
    steps = (torch.arange(side := math.isqrt(cells)) + 0.5) / side
    return torch.cartesian_prod(steps, steps).flip(1)


class Locator(nn.Module):
    centres: Tensor

    def __init__(self, settings: PointerSettings, shapes: Shapes, codes: int) -> None:
        super().__init__()
        width, self.sharpness = settings.pointer.locator, settings.pointer.sharpness
        self.register_buffer("centres", cell_centres(shapes.cells), persistent=False)
        self.cell = nn.Linear(shapes.channels + codes, width)
        self.asked = nn.Linear(settings.width, 2 * width)
        self.dropout = Dropout(settings.dropout)
        self.around = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.mix = nn.Linear(width, width)
        self.out = nn.Linear(width, 5)

    def forward(self, cells: Tensor, question: Tensor) -> tuple[Tensor, Tensor]:
        """The (batch, 4) box as centre and size, and the (batch, cells) map."""
        gain, shift = self.asked(question)[:, None].chunk(2, -1)
        hidden = self.dropout(F.gelu(self.cell(cells) * gain + shift))
        grid = hidden.unflatten(1, (math.isqrt(cells.shape[1]), -1)).permute(0, 3, 1, 2)
        hidden = hidden + self.around(grid).permute(0, 2, 3, 1).flatten(1, 2)
        hidden = F.gelu(self.mix(hidden))
        with without_autocast():  # bfloat16 is too coarse for coordinates
            score, offset, size = self.out(hidden.float()).split([1, 2, 2], -1)
        attention = score.squeeze(-1).softmax(-1)
        proposals = torch.cat([self.centres + offset / 8, (size - 1.5).sigmoid()], -1)
        votes = (self.sharpness * score).softmax(1)
        return (votes * proposals).sum(1), attention
