"""Multi-head attention, residual sub-layers, and the co-attention that OTAS calls CAM.

They are not Transformers' BERT layers, which take no packed words and lack stored weights' names.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Questions
from pipeline.layers.dropout import Dropout


def _unfused(query: Tensor, key: Tensor, value: Tensor, visible: Tensor | None) -> Tensor:
    scores = (query * query.shape[-1] ** -0.5) @ key.mT
    if visible is not None:
        scores = scores.masked_fill(~visible, -torch.inf)
    return scores.softmax(-1) @ value


def attend(
    query: Tensor, key: Tensor, value: Tensor, heads: int, mask: Tensor | None = None
) -> Tensor:
    """Attend over (batch, tokens, width) inputs. `mask` is (batch, keys), false at padding."""
    query, key, value = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (query, key, value))
    visible = None if mask is None else mask[:, None, None]
    if query.is_cpu and query.dtype == torch.bfloat16:  # the fused kernel is four times slower
        attended = _unfused(query, key, value, visible)
    else:
        attended = F.scaled_dot_product_attention(query, key, value, visible)
    return attended.transpose(1, 2).flatten(2)


class _SubLayer(nn.Module):
    def __init__(self, inner: int, width: int, dropout: float) -> None:
        super().__init__()
        self.out = nn.Linear(inner, width)
        self.dropout = Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def finish(self, x: Tensor, inner: Tensor) -> Tensor:
        return self.norm(x + self.dropout(self.out(inner)))


class SelfAttention(_SubLayer):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, width, dropout)
        self.heads = heads
        self.qkv = nn.Linear(width, 3 * width)

    def forward(
        self, x: Tensor, questions: Questions | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """`x` is (batch, tokens, width) with `mask` or, with `questions`, their packed words."""
        if questions is None:
            query, key, value = self.qkv(x).chunk(3, -1)
            return self.finish(x, attend(query, key, value, self.heads, mask))
        query, key, value = questions.padded(self.qkv(x)).chunk(3, -1)
        return self.finish(
            x, questions.packed(attend(query, key, value, self.heads, questions.mask))
        )


class CrossAttention(_SubLayer):
    def __init__(self, width: int, context_width: int, heads: int, dropout: float) -> None:
        super().__init__(width, width, dropout)
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(context_width, 2 * width)

    def forward(self, x: Tensor, context: Tensor, questions: Questions | None = None) -> Tensor:
        """With `questions`, `context` is their packed words. One `x` may serve the whole batch."""
        pairs, mask = self.key_value(context), None
        if questions is not None:
            pairs, mask = questions.per_sample(pairs), questions.sample_mask
        key, value = pairs.chunk(2, -1)
        query = self.query(x).expand(len(pairs), -1, -1)
        return self.finish(x, attend(query, key, value, self.heads, mask))


class FeedForward(_SubLayer):
    def __init__(
        self,
        width: int,
        inner: int,
        dropout: float,
        activation: Callable[[Tensor], Tensor] = F.relu,
    ) -> None:
        super().__init__(inner, width, dropout)
        self.activation = activation
        self.inner = nn.Linear(width, inner)

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(x, self.activation(self.inner(x)))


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


class CoattentionStack(nn.Module):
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
