"""GVLE-LViT and CAT-ViL (Bai et al. 2023): one gate between all the words and all the cells."""

import torch
from torch import Tensor, nn

from pipeline.contracts.network import Questions, Shapes
from pipeline.layers.attention import Coattention
from pipeline.layers.settings import PairedSettings
from pipeline.layers.tokens import beside_cells
from pipeline.methods.surgical.baseline import TrunkBaseline
from pipeline.methods.surgical.spec import CatVilSettings


class GatedEmbedding(nn.Module):
    """Each side is flattened and mapped whole; one scalar a sample mixes the two.

    The released code never initialises `balance`. At 0 it starts as the mean of both sides.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.text = nn.Linear(size, size, bias=False)
        self.image = nn.Linear(size, size, bias=False)
        self.balance = nn.Parameter(torch.zeros(2 * size))

    def forward(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        words = beside_cells(words, questions, cells.shape[1])
        text = self.text(words.flatten(1)).tanh().index_select(0, questions.rows)
        image = self.image(cells.flatten(1)).tanh()
        share = (torch.cat([text, image], 1) @ self.balance).sigmoid()[:, None]
        return (share * text + (1 - share) * image).view(cells.shape)


class GvleLvit(TrunkBaseline):
    def __init__(self, settings: PairedSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        self.gate = GatedEmbedding(shapes.cells * settings.width)

    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        return self.gate(cells, words, questions)


class CatVil(GvleLvit):
    """MCAN's co-attention comes before the gate, and attends to the padding too."""

    def __init__(self, settings: CatVilSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, stack = settings.width, settings.coattention
        self.stack = Coattention(stack.layers, width, stack.heads, width, settings.dropout)

    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        return self.gate(*self.stack(cells, words, questions), questions)
