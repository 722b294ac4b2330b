"""The pointer network: the question points at image cells, and those cells give the box.

It is built for a strong frozen encoder and few training images. Attention compares the question
with the cells in the encoder's feature space, so no layer has to map every cell.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.contracts.term import Targets, Term
from pipeline.layers.attention import FeedForward, SelfAttention
from pipeline.layers.dropout import Dropout
from pipeline.layers.precision import without_autocast
from pipeline.layers.tokens import word_layer
from pipeline.methods.beyond.spec import PointerSettings

WAVES = 3
POSITION_SCALE = 0.1


def cell_centres(cells: int) -> Tensor:
    """Return (cells, 2) centres as x and y in 0..1, for a square grid listed row by row."""
    size = math.isqrt(cells)
    steps = (torch.arange(size) + 0.5) / size
    return torch.cartesian_prod(steps, steps).flip(1)


def _position_codes(cells: int) -> Tensor:
    """Return (cells, codes) products of a few cosines, a basis for smooth maps over the grid."""
    angles = math.pi * cell_centres(cells)[..., None] * torch.arange(WAVES + 1)
    across, down = angles.cos().unbind(1)
    return 2 * (across[:, :, None] * down[:, None]).flatten(1)[:, 1:]


class QuestionEncoder(nn.Module):
    """Encodes a question as the mean of its words, after one layer of self-attention."""

    def __init__(self, settings: PointerSettings, shapes: Shapes) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout
        self.word = word_layer(settings.text, shapes, width)
        self.position = nn.Parameter(POSITION_SCALE * torch.randn(settings.text.length, width))
        self.attention = SelfAttention(width, settings.coattention.heads, dropout)
        self.feed_forward = FeedForward(width, width, dropout)

    def forward(self, questions: Questions) -> Tensor:
        tokens = questions.tokens.flatten().index_select(0, questions.words)
        words = self.word(tokens if questions.states is None else questions.states)
        words = words + self.position.index_select(0, questions.words % questions.tokens.shape[1])
        words = self.feed_forward(self.attention(words, questions))
        pooled = questions.padded(words).sum(1) / questions.mask.sum(1, keepdim=True)
        return pooled.index_select(0, questions.rows)


class Locator(nn.Module):
    """Lets every cell propose a box, and averages the proposals by how well each cell fits."""

    centres: Tensor

    def __init__(self, settings: PointerSettings, shapes: Shapes, codes: int) -> None:
        super().__init__()
        width = settings.pointer.locator
        self.sharpness = settings.pointer.sharpness
        self.register_buffer("centres", cell_centres(shapes.cells), persistent=False)
        self.cell = nn.Linear(shapes.channels + codes, width)
        self.asked = nn.Linear(settings.width, 2 * width)
        self.dropout = Dropout(settings.dropout)
        self.around = nn.Conv2d(width, width, 5, padding=2, groups=width)
        self.mix = nn.Linear(width, width)
        self.out = nn.Linear(width, 5)

    def forward(self, cells: Tensor, question: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (batch, 4) box as centre and size, and the (batch, cells) attention."""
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


class Pointer(Network):
    settings: PointerSettings

    position_codes: Tensor
    names: Tensor

    def __init__(self, settings: PointerSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, heads = settings.width, settings.glimpses
        self.register_buffer("position_codes", _position_codes(shapes.cells), persistent=False)
        channels = shapes.channels + self.position_codes.shape[1]
        self.statistics = nn.BatchNorm1d(shapes.channels, affine=False)
        self.reader = QuestionEncoder(settings, shapes)
        self.locator = (
            Locator(settings, shapes, self.position_codes.shape[1]) if settings.boxes else None
        )
        self.query = nn.Linear(width, heads * channels)
        self.dropout = Dropout(settings.dropout)
        self.seen = nn.Linear((heads + 1 + settings.boxes) * channels, width)
        self.asked = nn.Linear(width, 2 * width)
        self.fuse = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU())
        self.head = nn.Linear(2 * width, shapes.answers)
        if settings.pointer.answer_names:
            self.register_buffer("names", torch.zeros(shapes.answers, shapes.text_channels))
            self.meaning = nn.Linear(2 * width, shapes.text_channels, bias=False)

    def start_from(self, pretrained: dict[str, Tensor]) -> None:
        if self.settings.pointer.answer_names:
            states = pretrained["answer_states"]
            self.names.copy_(F.normalize(states - states.mean(0)))

    def _standardised(self, image: Tensor) -> Tensor:
        """Standardise the cells by running statistics, and append each one's position code."""
        if self.training:
            self.statistics(image[:8].detach().flatten(0, 1))
        assert self.statistics.running_mean is not None and self.statistics.running_var is not None
        scale = (self.statistics.running_var + self.statistics.eps).rsqrt()
        if image.requires_grad:  # `out`, which spares a copy, has no gradient
            image = (image - self.statistics.running_mean) * scale
            return torch.cat([image, self.position_codes.expand(len(image), -1, -1)], 2)
        cells = image.new_empty(*image.shape[:2], image.shape[2] + self.position_codes.shape[1])
        torch.addcmul(
            -self.statistics.running_mean * scale, image, scale, out=cells[..., : len(scale)]
        )
        cells[..., len(scale) :] = self.position_codes
        return cells

    def forward(self, image: Tensor, questions: Questions) -> Output:
        cells, question = self._standardised(image), self.reader(questions)
        queries = self.query(question).unflatten(1, (self.settings.glimpses, -1))
        scores = queries @ cells.mT / math.sqrt(cells.shape[2])
        if self.training and (share := self.settings.pointer.hidden_cells):
            scores = scores - 1e4 * (torch.rand_like(scores) < share)
        maps = [F.pad(scores, (0, 0, 0, 1)).softmax(-1)]  # the added map is the plain mean
        box, attention = None, maps[0][:, :-1].mean(1)
        if self.locator is not None:
            box, attention = self.locator(cells, question)
            maps.append(attention[:, None])
        attended = self.seen(self.dropout((torch.cat(maps, 1) @ cells).flatten(1)))
        gain, shift = self.asked(question).chunk(2, -1)
        joint = attended * gain + shift
        hidden = self.dropout(self.fuse(joint))
        logits = self.head(hidden)
        if self.settings.pointer.answer_names:
            logits = logits + self.meaning(hidden) @ self.names.T
        return Output(logits, joint, box=box, attention=attention)


def box_shares(box: Tensor, cells: int) -> Tensor:
    """Return (batch, cells): the share of each (batch, 4) corner box that lies in each cell."""
    edges = torch.linspace(0, 1, math.isqrt(cells) + 1, device=box.device)
    across, down = edges.clamp(box[:, :2, None], box[:, 2:, None]).diff().unbind(1)
    return F.normalize((down[:, :, None] * across[:, None]).flatten(1), p=1)


class PointingLoss(Term):
    def forward(self, output: Output, targets: Targets) -> dict[str, Tensor]:
        assert output.attention is not None and targets.box is not None
        shares = box_shares(targets.box, output.attention.shape[1])
        log_map = output.attention.float().clamp(min=1e-12).log()
        return {"loss_pointing": F.kl_div(log_map, shares, reduction="batchmean")}
