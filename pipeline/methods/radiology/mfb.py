"""MFB (Yu et al. 2017): factorised bilinear pooling, with attention on both sides."""

from torch import Tensor, nn

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.layers.dropout import Dropout
from pipeline.layers.pooling import Glimpses, power_norm, sum_adjacent
from pipeline.methods.radiology.lstm import WordStates
from pipeline.methods.radiology.settings import FactorisedFusion, MfbSettings


class Factorised(nn.Module):
    def __init__(self, image: int, question: int, fusion: FactorisedFusion, dropout: float) -> None:
        super().__init__()
        self.rank = fusion.rank
        self.image = nn.Linear(image, fusion.rank * fusion.size)
        self.question = nn.Linear(question, fusion.rank * fusion.size)
        self.dropout = Dropout(dropout)

    def forward(self, image: Tensor, question: Tensor) -> Tensor:
        """(batch, regions, size), of unit length over all of a sample's regions together."""
        product = self.dropout(self.image(image) * self.question(question)[:, None])
        pooled = sum_adjacent(product, self.rank)
        return power_norm(pooled.flatten(1)).view(pooled.shape)


class Mfb(Network):
    def __init__(self, settings: MfbSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, glimpses, fusion = settings.width, settings.glimpses, settings.fusion
        hidden = (width + 1) // 2
        self.words = WordStates(settings, shapes)
        self.word_attention = Glimpses(width, hidden, glimpses)
        self.guide = Factorised(shapes.channels, glimpses * width, fusion, settings.dropout)
        self.image_attention = Glimpses(fusion.size, hidden, glimpses)
        self.fusion = Factorised(
            glimpses * shapes.channels, glimpses * width, fusion, settings.dropout
        )
        self.head = nn.Linear(fusion.size, shapes.answers)

    def forward(self, image: Tensor, questions: Questions) -> Output:
        words = self.words(questions)
        question = (self.word_attention(words, questions.mask) @ words).flatten(1)[questions.rows]
        attention = self.image_attention(self.guide(image, question))
        joint = self.fusion((attention @ image).flatten(1)[:, None], question).squeeze(1)
        return Output(self.head(joint), joint, attention=attention.mean(1))
