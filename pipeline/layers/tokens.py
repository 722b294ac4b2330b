"""Image cells and words as tokens of one width: the input of every surgical network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pipeline.contracts.network import Questions, Shapes
from pipeline.layers.settings import TokenSettings, TokenText


class FromStates(nn.Linear):
    """A learnt map of a frozen encoder's states, standardised since encoders differ in scale."""

    def forward(self, states: Tensor) -> Tensor:
        return super().forward(F.layer_norm(states, states.shape[-1:]))


def word_layer(text: TokenText, shapes: Shapes, width: int) -> nn.Module:
    if text.encoder:
        return FromStates(shapes.text_channels, width)
    return nn.Embedding(shapes.vocabulary, width)


def with_padding(questions: Questions, length: int) -> Questions:
    """Pad the questions to `length` with tokens that count as words, as the baselines do."""
    more = length - questions.tokens.shape[1]
    tokens, states = F.pad(questions.tokens, (0, more)), questions.states
    if states is not None:
        states = F.pad(questions.padded(states), (0, 0, 0, more)).flatten(0, 1)
    words = torch.arange(tokens.numel(), device=tokens.device)
    return Questions(tokens, torch.ones_like(tokens).bool(), words, questions.rows, states)


def beside_cells(words: Tensor, questions: Questions, cells: int) -> Tensor:
    """Unpack words to (questions, cells, width). Cells past `text.length` are paired with zeros."""
    return F.pad(questions.padded(words), (0, 0, 0, cells - questions.tokens.shape[1]))


class Tokens(nn.Module):
    def __init__(self, settings: TokenSettings, shapes: Shapes) -> None:
        super().__init__()
        width = settings.width
        self.word = word_layer(settings.text, shapes, width)
        self.word_position = nn.Embedding(settings.text.length, width)
        nn.init.normal_(self.word_position.weight, std=settings.position_scale)
        self.cell = nn.Linear(shapes.channels, width)
        positions = shapes.cells if settings.positions == "learned" else 1
        self.cell_position = nn.Parameter(settings.position_scale * torch.randn(positions, width))
        self.kind = nn.Parameter(torch.zeros(2, width))

    def forward(self, image: Tensor, questions: Questions) -> tuple[Tensor, Tensor]:
        """Return the (batch, cells, width) cell tokens, and the packed word tokens."""
        tokens = questions.tokens.flatten().index_select(0, questions.words)
        words = self.word(tokens if questions.states is None else questions.states)
        words = words + self.word_position(questions.words % questions.tokens.shape[1])
        return self.cell(image) + (self.cell_position + self.kind[0]), words + self.kind[1]
