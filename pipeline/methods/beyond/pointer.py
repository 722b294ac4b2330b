"""Our own network: the question points at image cells, and the box is read from where it points.

It is built for a strong frozen encoder and few training images. Attention compares the question
with the cells in the encoder's own space, so no layer has to map every cell.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.layers.attention import FeedForward, SelfAttention
from pipeline.layers.dropout import Dropout
from pipeline.layers.tokens import FromStates
from pipeline.methods.beyond.locator import Locator, cell_centres
from pipeline.methods.beyond.settings import PointerSettings

WAVES = 3
POSITION_SCALE = 0.1


def place_codes(cells: int) -> Tensor:
    """(cells, codes): products of a few cosines across and down, which add up to any smooth map."""
    across, down = (
        (math.pi * cell_centres(cells)[..., None] * torch.arange(WAVES + 1)).cos().unbind(1)
    )
    return 2 * (across[:, :, None] * down[:, None]).flatten(1)[:, 1:]


class Reader(nn.Module):
    """The mean of a question's words, after one layer of self-attention."""

    def __init__(self, settings: PointerSettings, shapes: Shapes) -> None:
        super().__init__()
        width, dropout = settings.width, settings.dropout
        self.word = (
            FromStates(shapes.text_channels, width)
            if settings.text.encoder
            else nn.Embedding(shapes.vocabulary, width)
        )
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


class Pointer(Network):
    settings: PointerSettings

    places: Tensor
    names: Tensor

    def __init__(self, settings: PointerSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, heads = settings.width, settings.glimpses
        self.register_buffer("places", place_codes(shapes.cells), persistent=False)
        channels = shapes.channels + self.places.shape[1]
        self.statistics = nn.BatchNorm1d(shapes.channels, affine=False)
        self.reader = Reader(settings, shapes)
        self.locator = Locator(settings, shapes, self.places.shape[1]) if settings.boxes else None
        self.query = nn.Linear(width, heads * channels)
        self.dropout = Dropout(settings.dropout)
        self.seen = nn.Linear((heads + 1 + settings.boxes) * channels, width)
        self.asked = nn.Linear(width, 2 * width)
        self.fuse = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU())
        self.head = nn.Linear(2 * width, shapes.answers)
        if settings.pointer.answer_names:
            self.register_buffer("names", torch.zeros(shapes.answers, shapes.text_channels))
            self.meaning = nn.Linear(2 * width, shapes.text_channels, bias=False)

    def start_from(self, made: dict[str, Tensor]) -> None:
        if self.settings.pointer.answer_names:
            states = made["answer_states"]
            self.names.copy_(F.normalize(states - states.mean(0)))

    def _standardised(self, image: Tensor) -> Tensor:
        """By running means over the training cells, with each cell's place appended."""
        if self.training:
            self.statistics(image[:8].detach().flatten(0, 1))
        assert self.statistics.running_mean is not None and self.statistics.running_var is not None
        scale = (self.statistics.running_var + self.statistics.eps).rsqrt()
        if image.requires_grad:  # `out`, which spares a copy, has no gradient
            image = (image - self.statistics.running_mean) * scale
            return torch.cat([image, self.places.expand(len(image), -1, -1)], 2)
        cells = image.new_empty(*image.shape[:2], image.shape[2] + self.places.shape[1])
        torch.addcmul(
            -self.statistics.running_mean * scale, image, scale, out=cells[..., : len(scale)]
        )
        cells[..., len(scale) :] = self.places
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
        seen = self.seen(self.dropout((torch.cat(maps, 1) @ cells).flatten(1)))
        gain, shift = self.asked(question).chunk(2, -1)
        joint = seen * gain + shift
        hidden = self.dropout(self.fuse(joint))
        logits = self.head(hidden)
        if self.settings.pointer.answer_names:
            logits = logits + self.meaning(hidden) @ self.names.T
        return Output(logits, joint, box=box, attention=attention)
