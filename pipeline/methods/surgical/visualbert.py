"""VisualBERT (Li et al. 2019), and its ResMLP variant (Seenivasan et al. 2022)."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Questions, Shapes
from pipeline.layers.attention import FeedForward, SelfAttention
from pipeline.layers.dropout import Dropout
from pipeline.layers.tokens import with_padding
from pipeline.methods.surgical.baseline import Baseline
from pipeline.methods.surgical.spec import VisualBertSettings


def with_markers(tokens: Tensor, first: int) -> Tensor:
    """`[CLS]`, the words that still fit, `[SEP]` and the padding. The two ids start at `first`."""
    end = (tokens > 0).sum(1, keepdim=True).clamp(max=tokens.shape[1] - 2) + 1
    return F.pad(tokens[:, :-1], (1, 0), value=first).scatter(1, end, first + 1)


def _start_as_bert(encoder: nn.Module, scale: float) -> None:
    """Every matrix is normal, and every bias 0. The norms' gains stay at 1."""
    for name, parameter in encoder.named_parameters():
        if parameter.ndim > 1:
            nn.init.normal_(parameter, std=scale)
        elif name.endswith("bias"):
            nn.init.zeros_(parameter)


class VisualBert(Baseline):
    """A BERT encoder over the words and the cells, from random weights. Padding is masked."""

    settings: VisualBertSettings

    def __init__(self, settings: VisualBertSettings, shapes: Shapes) -> None:
        width, layers = settings.width, range(settings.trunk.layers)
        # A text encoder's states have its own markers.
        self.marked = settings.bert.markers and not settings.text.encoder
        vocabulary = shapes.vocabulary + (2 if self.marked else 0)
        super().__init__(settings, replace(shapes, vocabulary=vocabulary), width)
        self.entry = nn.Sequential(nn.LayerNorm(width), Dropout(settings.dropout))
        self.attention = nn.ModuleList(
            SelfAttention(width, settings.trunk.heads, settings.dropout) for _ in layers
        )
        self.mixers = nn.ModuleList(self.mixer() for _ in layers)
        self.pooler = nn.Linear(width, width)
        if scale := settings.bert.initial_scale:
            encoder = nn.ModuleList([self.tokens, self.attention, self.mixers, self.pooler])
            _start_as_bert(encoder, scale)

    def mixer(self) -> nn.Module:
        """What follows each attention."""
        width = self.settings.width
        return FeedForward(width, 3 * width // 2, self.settings.dropout, F.gelu)

    def pool(self, image: Tensor, questions: Questions) -> Tensor:
        padded = with_padding(questions, self.settings.text.length)
        if self.marked:
            padded.tokens = with_markers(padded.tokens, self.shapes.vocabulary - 2)
        cells, words = self.tokens(image, padded)
        x = self.entry(torch.cat([padded.per_sample(words), cells], 1))
        mask = F.pad(padded.tokens > 0, (0, cells.shape[1]), value=True)[questions.rows]
        for attention, mixer in zip(self.attention, self.mixers, strict=True):
            x = mixer(attention(x, mask=mask))
        return self.pooler(x[:, 0]).tanh()


class _AcrossTokens(nn.Module):
    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.mix = nn.Linear(tokens, tokens)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x + self.mix(x.mT).mT)


class VisualBertResMlp(VisualBert):
    """Each feed-forward layer becomes a linear map across the tokens, then an MLP on each."""

    def mixer(self) -> nn.Module:
        width, tokens = self.settings.width, self.settings.text.length + self.shapes.cells
        return nn.Sequential(
            _AcrossTokens(tokens, width), FeedForward(width, width, self.settings.dropout, F.gelu)
        )
