"""MUTAN, MFH and BlockTucker: a bilinear fusion of word i with cell i, before the trunk."""

import torch
from torch import Tensor, nn

from pipeline.contracts.network import Questions, Shapes
from pipeline.layers.pooling import power_norm, sum_adjacent
from pipeline.layers.tokens import beside_cells
from pipeline.methods.surgical.baseline import TrunkBaseline
from pipeline.methods.surgical.spec import BlockTuckerSettings, MfhSettings, MutanSettings


class _Bilinear(TrunkBaseline):
    """`text` and `image` map each side alone; `combine` joins them, and `out` gives the token."""

    text: nn.Module
    image: nn.Module
    out: nn.Module

    def combine(self, text: Tensor, image: Tensor) -> Tensor:
        raise NotImplementedError

    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        text = self.text(beside_cells(words, questions, cells.shape[1]))
        return self.out(self.combine(text.index_select(0, questions.rows), self.image(cells)))


class Mutan(_Bilinear):
    """Ben-Younes et al. 2017: a Tucker fusion whose core has rank `fusion.rank`."""

    settings: MutanSettings

    def __init__(self, settings: MutanSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, size, rank = settings.width, settings.fusion.size, settings.fusion.rank
        self.text, self.image = (
            nn.Sequential(nn.Linear(width, size), nn.Linear(size, rank * size)) for _ in range(2)
        )
        self.out = nn.Linear(size, width)

    def combine(self, text: Tensor, image: Tensor) -> Tensor:
        return (text * image).unflatten(-1, (self.settings.fusion.rank, -1)).sum(-2)


class Mfh(_Bilinear):
    """Yu et al. 2018: two factorised stages, the second multiplied by the first."""

    settings: MfhSettings

    def __init__(self, settings: MfhSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, size, rank = settings.width, settings.fusion.size, settings.fusion.rank
        self.text, self.image = (
            nn.Sequential(nn.Linear(width, 2 * rank * size), nn.ReLU()) for _ in range(2)
        )
        self.out = nn.Sequential(nn.Linear(2 * size, width), nn.ReLU())

    def combine(self, text: Tensor, image: Tensor) -> Tensor:
        first, second = (text * image).chunk(2, -1)
        fusion = self.settings.fusion
        stages = sum_adjacent(torch.stack([first, second * first], -2), fusion.rank)
        return (power_norm(stages) if fusion.normalise else stages).flatten(-2)


class BlockTucker(_Bilinear):
    """Ben-Younes et al. 2019: each of `fusion.chunks` chunks has its own full tensor."""

    def __init__(self, settings: BlockTuckerSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, size, chunks = settings.width, settings.fusion.size, settings.fusion.chunks
        side = size // chunks
        self.text, self.image = nn.Linear(width, size), nn.Linear(width, size)
        bound = side**-0.5  # as in `nn.Bilinear`
        self.cores = nn.Parameter(torch.empty(chunks, side, side, side).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(chunks, side).uniform_(-bound, bound))
        self.out = nn.Linear(size, width)

    def combine(self, text: Tensor, image: Tensor) -> Tensor:
        text, image = (x.unflatten(-1, self.bias.shape) for x in (text, image))
        halfway = torch.einsum("...ci,ckij->...ckj", text, self.cores)
        return power_norm((halfway * image[..., None, :]).sum(-1) + self.bias).flatten(-2)
