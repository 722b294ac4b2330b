"""ASAM: answer embeddings query the fused tokens through a decoder (OTAS Eq. 12-13)."""

import torch
from torch import Tensor, nn

from pipeline.layers.attention import CrossAttention, FeedForward, SelfAttention
from pipeline.layers.tokens import FromStates
from pipeline.methods.otas import spec


class _DecoderLayer(nn.Module):
    def __init__(self, size: int, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = SelfAttention(size, heads, dropout)
        self.read = CrossAttention(size, width, heads, dropout)
        self.feed_forward = FeedForward(size, size, dropout)

    def forward(self, answers: Tensor, fused: Tensor) -> Tensor:
        return self.feed_forward(self.read(self.attention(answers), fused))


class _PerAnswerLogit(nn.Linear):
    """Eq. 13 with a weight vector and a bias for each answer."""

    def forward(self, answers: Tensor) -> Tensor:
        """Map (batch, answers, size) to (batch, answers, 1)."""
        return ((answers * self.weight).sum(-1) + self.bias)[..., None]


class Asam(nn.Module):
    """Scores each candidate answer against a sample's tokens.

    Args:
        width: The width of the tokens.
        count: The number of answers.
        text_channels: Above 0, `answers` holds a text encoder's frozen embeddings of their names.
    """

    answers: Tensor

    def __init__(
        self,
        width: int,
        count: int,
        asam: spec.AsamOptions | None = None,
        dropout: float = 0.1,
        text_channels: int = 0,
    ) -> None:
        super().__init__()
        asam = asam or spec.AsamOptions(logits="per_answer")
        size = asam.heads * max(1, round(asam.size * width / asam.heads))
        self.entry: nn.Module = nn.Identity()
        if text_channels:
            self.register_buffer("answers", torch.zeros(count, text_channels))
            self.entry = FromStates(text_channels, size)
        else:
            self.answers = nn.Parameter(torch.randn(count, size))
        self.layers = nn.ModuleList(
            _DecoderLayer(size, width, asam.heads, dropout) for _ in range(asam.layers)
        )
        per_answer = asam.logits == "per_answer"
        self.logit = _PerAnswerLogit(size, count) if per_answer else nn.Linear(size, 1)
        # A sample reaches the logits only through all these maps in a row. At PyTorch's smaller
        # default scale that signal is so faint that the transport loss collapses the tokens first.
        path = [part for layer in self.layers for part in (layer.read, layer.feed_forward)]
        for module in nn.ModuleList([*path, self.logit]).modules():  # type: ignore[list-item]
            if isinstance(module, nn.Linear):
                nn.init.kaiming_normal_(module.weight)

    def forward(self, fused: Tensor) -> Tensor:
        """Map (batch, tokens, width) to (batch, answers) logits."""
        # The answers are alike for all samples until they first read `fused`: a batch of one.
        answers = self.entry(self.answers)[None]
        for layer in self.layers:
            answers = layer(answers, fused)
        return self.logit(answers).squeeze(-1)
