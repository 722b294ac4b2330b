"""Image cells and words as tokens of one width: the input of every surgical network."""

import torch
from torch import Tensor, nn

from pipeline.config.settings import Settings
from pipeline.models.contract import Questions, Shapes

# At PyTorch's default of 1, positions drown the projected image features, and boxes learn slowly.
POSITION_SCALE = 0.1


class Tokens(nn.Module):
    def __init__(self, settings: Settings, shapes: Shapes) -> None:
        super().__init__()
        width = settings.width
        self.word = nn.Embedding(shapes.vocabulary, width)
        self.word_position = nn.Embedding(settings.text.length, width)
        nn.init.normal_(self.word_position.weight, std=POSITION_SCALE)
        self.cell = nn.Linear(shapes.channels, width)
        places = shapes.cells if settings.positions == "learned" else 1
        self.cell_position = nn.Parameter(POSITION_SCALE * torch.randn(places, width))
        self.kind = nn.Parameter(torch.zeros(2, width))

    def forward(self, image: Tensor, questions: Questions) -> tuple[Tensor, Tensor]:
        """(batch, cells, width), and the packed words."""
        words = self.word(questions.tokens.flatten().index_select(0, questions.words))
        words = words + self.word_position(questions.words % questions.tokens.shape[1])
        return self.cell(image) + (self.cell_position + self.kind[0]), words + self.kind[1]
