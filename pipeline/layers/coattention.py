"""One-way co-attention (MCAN, Yu et al. 2019), which OTAS calls CAM (section 3.2)."""

from torch import Tensor, nn

from pipeline.contracts.network import Questions
from pipeline.layers.attention import CrossAttention, FeedForward, SelfAttention


class _TextLayer(nn.Module):
    def __init__(self, width: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads, dropout)
        self.feed_forward = FeedForward(width, inner, dropout)

    def forward(self, words: Tensor, questions: Questions) -> Tensor:
        return self.feed_forward(self.attention(words, questions))


class _ImageLayer(nn.Module):
    def __init__(self, width: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(width, heads, dropout)
        self.guide = CrossAttention(width, width, heads, dropout)
        self.feed_forward = FeedForward(width, inner, dropout)

    def forward(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        return self.feed_forward(self.guide(self.attention(cells), words, questions))


class Coattention(nn.Module):
    """Words attend to each other; then cells attend to each other and to the final words."""

    def __init__(self, layers: int, width: int, heads: int, inner: int, dropout: float) -> None:
        super().__init__()
        self.text = nn.ModuleList(_TextLayer(width, heads, inner, dropout) for _ in range(layers))
        self.image = nn.ModuleList(_ImageLayer(width, heads, inner, dropout) for _ in range(layers))

    def forward(self, cells: Tensor, words: Tensor, questions: Questions) -> tuple[Tensor, Tensor]:
        for layer in self.text:
            words = layer(words, questions)
        for layer in self.image:
            cells = layer(cells, words, questions)
        return cells, words
