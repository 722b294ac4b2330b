"""What the baselines of OTAS's Table 1 share, and the two simplest: VQA-DeiT and MCAN."""

import torch
from torch import Tensor, nn

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.layers.attention import Coattention
from pipeline.layers.box_head import box_head
from pipeline.layers.pooling import Glimpses
from pipeline.layers.settings import TokenSettings, TrunkSettings
from pipeline.layers.tokens import Tokens, with_padding
from pipeline.layers.trunk import Trunk
from pipeline.methods.surgical.spec import McanSettings


class Baseline(Network):
    """A subclass pools the tokens to one vector, `pooled` wide, from which both heads read."""

    transformer = True

    def __init__(self, settings: TokenSettings, shapes: Shapes, pooled: int) -> None:
        super().__init__(settings, shapes)
        self.tokens = Tokens(settings, shapes)
        self.head = nn.Linear(pooled, shapes.answers)
        self.box = box_head(pooled)

    def pool(self, image: Tensor, questions: Questions) -> Tensor:
        raise NotImplementedError

    def forward(self, image: Tensor, questions: Questions) -> Output:
        pooled = self.pool(image, questions)
        return Output(self.head(pooled), pooled, box=self.box(pooled))


class TrunkBaseline(Baseline):
    """A subclass fuses cells and words, padding included; the trunk's mean token is pooled."""

    settings: TrunkSettings

    def __init__(self, settings: TrunkSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes, settings.width)
        self.trunk = Trunk(settings)

    def load_pretrained(self) -> None:
        self.trunk.load_pretrained()

    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        """(batch, cells, width) and packed words to the trunk's (batch, tokens, width)."""
        raise NotImplementedError

    def pool(self, image: Tensor, questions: Questions) -> Tensor:
        questions = with_padding(questions, self.settings.text.length)
        cells, words = self.tokens(image, questions)
        return self.trunk(self.fuse(cells, words, questions)).mean(1)


class VqaDeit(TrunkBaseline):
    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        return torch.cat([questions.per_sample(words), cells], 1)


class _Reduction(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weights = Glimpses(width, width, 1)
        self.out = nn.Linear(width, 2 * width)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.out((self.weights(tokens, mask) @ tokens).squeeze(1))


class Mcan(Baseline):
    def __init__(self, settings: McanSettings, shapes: Shapes) -> None:
        width, stack = settings.width, settings.coattention
        super().__init__(settings, shapes, 2 * width)
        self.stack = Coattention(stack.layers, width, stack.heads, 4 * width, settings.dropout)
        self.text, self.image = _Reduction(width), _Reduction(width)
        self.norm = nn.LayerNorm(2 * width)

    def pool(self, image: Tensor, questions: Questions) -> Tensor:
        cells, words = self.stack(*self.tokens(image, questions), questions)
        text = self.text(questions.padded(words), questions.mask).index_select(0, questions.rows)
        return self.norm(text + self.image(cells))
