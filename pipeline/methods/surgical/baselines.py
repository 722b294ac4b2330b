"""The nine baselines of OTAS's Table 1.

Each pools the image and the question to one vector, from which the answer and the box are read.
Six fuse them before a DeiT trunk. MCAN and the two VisualBERTs have encoders in its place.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.layers.attention import CoattentionStack, FeedForward, SelfAttention
from pipeline.layers.dropout import Dropout
from pipeline.layers.pooling import Glimpses, power_norm, sum_adjacent
from pipeline.layers.settings import PairedSettings, TokenSettings, TrunkSettings
from pipeline.layers.tokens import Tokens, beside_cells, with_padding
from pipeline.layers.trunk import DeitTrunk, box_head
from pipeline.methods.surgical.spec import (
    BlockTuckerSettings,
    CatVilSettings,
    McanSettings,
    MfhSettings,
    MutanSettings,
    VisualBertSettings,
)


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
        self.trunk = DeitTrunk(settings)

    def load_pretrained(self) -> None:
        self.trunk.load_pretrained()

    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        """Fuse (batch, cells, width) and packed words into (batch, tokens, width)."""
        raise NotImplementedError

    def pool(self, image: Tensor, questions: Questions) -> Tensor:
        questions = with_padding(questions, self.settings.text.length)
        cells, words = self.tokens(image, questions)
        return self.trunk(self.fuse(cells, words, questions)).mean(1)


class VqaDeit(TrunkBaseline):
    """VQA-DeiT: the trunk reads the words and the cells as one sequence."""

    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        return torch.cat([questions.per_sample(words), cells], 1)


class _Bilinear(TrunkBaseline):
    """A bilinear fusion of word i with cell i.

    `text` and `image` map each modality, `combine` joins them, and `out` gives the token.
    """

    text: nn.Module
    image: nn.Module
    out: nn.Module

    def combine(self, text: Tensor, image: Tensor) -> Tensor:
        raise NotImplementedError

    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        text = self.text(beside_cells(words, questions, cells.shape[1]))
        return self.out(self.combine(text.index_select(0, questions.rows), self.image(cells)))


class Mutan(_Bilinear):
    """MUTAN (Ben-Younes et al. 2017): a Tucker fusion whose core has rank `fusion.rank`."""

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
    """MFH (Yu et al. 2018): two factorised stages, the second multiplied by the first."""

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
    """BlockTucker (Ben-Younes et al. 2019): each of `fusion.chunks` chunks has a full tensor."""

    def __init__(self, settings: BlockTuckerSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, size, chunks = settings.width, settings.fusion.size, settings.fusion.chunks
        chunk = size // chunks
        self.text, self.image = nn.Linear(width, size), nn.Linear(width, size)
        bound = chunk**-0.5  # as in `nn.Bilinear`
        self.cores = nn.Parameter(torch.empty(chunks, chunk, chunk, chunk).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(chunks, chunk).uniform_(-bound, bound))
        self.out = nn.Linear(size, width)

    def combine(self, text: Tensor, image: Tensor) -> Tensor:
        text, image = (x.unflatten(-1, self.bias.shape) for x in (text, image))
        halfway = torch.einsum("...ci,ckij->...ckj", text, self.cores)
        return power_norm((halfway * image[..., None, :]).sum(-1) + self.bias).flatten(-2)


class GatedEmbedding(nn.Module):
    """Each modality is flattened and mapped whole, and one scalar for each sample mixes the two.

    The released code never initialises `balance`. At 0 it starts as the mean of both.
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
    """GVLE-LViT (Bai et al. 2023): one gate between all the words and all the cells."""

    def __init__(self, settings: PairedSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        self.gate = GatedEmbedding(shapes.cells * settings.width)

    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        return self.gate(cells, words, questions)


class CatVil(GvleLvit):
    """CAT-ViL (Bai et al. 2023): co-attention, which sees the padding too, before that gate."""

    def __init__(self, settings: CatVilSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, stack = settings.width, settings.coattention
        self.stack = CoattentionStack(stack.layers, width, stack.heads, width, settings.dropout)

    def fuse(self, cells: Tensor, words: Tensor, questions: Questions) -> Tensor:
        return self.gate(*self.stack(cells, words, questions), questions)


class _Reduction(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weights = Glimpses(width, width, 1)
        self.out = nn.Linear(width, 2 * width)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.out((self.weights(tokens, mask) @ tokens).squeeze(1))


class Mcan(Baseline):
    """MCAN: co-attention, and then the sum of each modality's attention-pooled tokens."""

    def __init__(self, settings: McanSettings, shapes: Shapes) -> None:
        width, stack = settings.width, settings.coattention
        super().__init__(settings, shapes, 2 * width)
        self.stack = CoattentionStack(stack.layers, width, stack.heads, 4 * width, settings.dropout)
        self.text, self.image = _Reduction(width), _Reduction(width)
        self.norm = nn.LayerNorm(2 * width)

    def pool(self, image: Tensor, questions: Questions) -> Tensor:
        cells, words = self.stack(*self.tokens(image, questions), questions)
        text = self.text(questions.padded(words), questions.mask).index_select(0, questions.rows)
        return self.norm(text + self.image(cells))


class VisualBert(Baseline):
    """VisualBERT (Li et al. 2019): a BERT encoder from random weights, with padding masked."""

    settings: VisualBertSettings

    def __init__(self, settings: VisualBertSettings, shapes: Shapes) -> None:
        width, layers = settings.width, range(settings.trunk.layers)
        # A text encoder has added its markers already.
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
        """Return the layer that follows each attention."""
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


def with_markers(tokens: Tensor, first: int) -> Tensor:
    """Put `[CLS]`, with id `first`, before the words that fit, and `[SEP]`, the next id, after."""
    end = (tokens > 0).sum(1, keepdim=True).clamp(max=tokens.shape[1] - 2) + 1
    return F.pad(tokens[:, :-1], (1, 0), value=first).scatter(1, end, first + 1)


def _start_as_bert(encoder: nn.Module, scale: float) -> None:
    """Draw every matrix from a normal distribution, and zero every bias. Gains stay at 1."""
    for name, parameter in encoder.named_parameters():
        if parameter.ndim > 1:
            nn.init.normal_(parameter, std=scale)
        elif name.endswith("bias"):
            nn.init.zeros_(parameter)


class _AcrossTokens(nn.Module):
    def __init__(self, tokens: int, width: int) -> None:
        super().__init__()
        self.mix = nn.Linear(tokens, tokens)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x + self.mix(x.mT).mT)


class VisualBertResMlp(VisualBert):
    """VisualBERT ResMLP (Seenivasan et al. 2022).

    Each feed-forward layer becomes a linear map across the tokens, then an MLP on each.
    """

    def mixer(self) -> nn.Module:
        width, tokens = self.settings.width, self.settings.text.length + self.shapes.cells
        return nn.Sequential(
            _AcrossTokens(tokens, width), FeedForward(width, width, self.settings.dropout, F.gelu)
        )
