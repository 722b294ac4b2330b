"""MCAN (Yu et al. 2019): deep co-attention, then each stream pooled by its own attention."""

from torch import Tensor, nn

from pipeline.contracts.network import Questions, Shapes
from pipeline.layers.coattention import Coattention
from pipeline.layers.pooling import Glimpses
from pipeline.methods.surgical.baseline import Baseline
from pipeline.methods.surgical.settings import McanSettings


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
