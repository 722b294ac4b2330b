"""The question encoder of SAN, MFB and BAN."""

from torch import Tensor, nn

from pipeline.contracts.network import Questions, Shapes
from pipeline.layers.precision import without_autocast
from pipeline.layers.settings import WordSettings
from pipeline.layers.words import WordEmbedding


class WordStates(nn.Module):
    def __init__(self, settings: WordSettings, shapes: Shapes) -> None:
        super().__init__()
        self.embedding = WordEmbedding(settings, shapes)
        self.lstm = nn.LSTM(settings.text.embedding, settings.width, batch_first=True)

    def forward(self, questions: Questions) -> Tensor:
        """(questions, length, width). Padding follows the words, so it does not reach them."""
        with without_autocast():  # it would make cuDNN's LSTM float16
            return self.lstm(self.embedding(questions.tokens))[0]
