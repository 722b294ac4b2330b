"""SAN (Yang et al. 2016), MFB (Yu et al. 2017) and BAN (Kim et al. 2018), on one LSTM encoder."""

import torch
from torch import Tensor, nn

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.layers.dropout import Dropout
from pipeline.layers.normed import NormedLinear, classifier, fc
from pipeline.layers.pooling import Glimpses, power_norm, sum_adjacent
from pipeline.layers.precision import without_autocast
from pipeline.layers.settings import WordSettings
from pipeline.layers.words import WordEmbedding
from pipeline.methods.radiology.spec import FactorisedFusion, GlimpseSettings, MfbSettings


class WordStates(nn.Module):
    def __init__(self, settings: WordSettings, shapes: Shapes) -> None:
        super().__init__()
        self.embedding = WordEmbedding(settings, shapes)
        self.lstm = nn.LSTM(settings.text.embedding, settings.width, batch_first=True)

    def forward(self, questions: Questions) -> Tensor:
        """Return (questions, length, width) states. Padding comes last, so it affects no word."""
        with without_autocast():  # it would make cuDNN's LSTM float16
            return self.lstm(self.embedding(questions.tokens))[0]


class _Hop(nn.Module):
    def __init__(self, channels: int, width: int, first: bool) -> None:
        super().__init__()
        self.first = first
        self.image = nn.Linear(channels, width, bias=False)
        self.question = nn.Linear(width, width)
        self.dropout = Dropout(0.5)
        self.score = nn.Linear(width, 1, bias=False)  # a bias would cancel in the softmax

    def forward(self, image: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the new state and the attention. The first hop adds to its query, as released."""
        regions, query = self.image(image), self.question(state)
        attention = self.score(self.dropout((regions + query[:, None]).tanh())).mT.softmax(-1)
        attended = (attention @ regions).squeeze(1)
        return (query if self.first else state) + attended, attention.squeeze(1)


class San(Network):
    def __init__(self, settings: GlimpseSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        self.words = WordStates(settings, shapes)
        self.hops = nn.ModuleList(
            _Hop(shapes.channels, settings.width, hop == 0) for hop in range(settings.glimpses)
        )
        self.head = classifier(settings.width, shapes.answers)

    def forward(self, image: Tensor, questions: Questions) -> Output:
        last = questions.mask.sum(1)[:, None, None] - 1
        state = self.words(questions).take_along_dim(last, 1)[questions.rows, 0]
        for hop in self.hops:
            state, attention = hop(image, state)
        return Output(self.head(state), state, attention=attention)


class Factorised(nn.Module):
    def __init__(self, image: int, question: int, fusion: FactorisedFusion, dropout: float) -> None:
        super().__init__()
        self.rank = fusion.rank
        self.image = nn.Linear(image, fusion.rank * fusion.size)
        self.question = nn.Linear(question, fusion.rank * fusion.size)
        self.dropout = Dropout(dropout)

    def forward(self, image: Tensor, question: Tensor) -> Tensor:
        """Return (batch, regions, size), of unit length over all of a sample's regions."""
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


def _projection(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Dropout(0.2), fc(inputs, outputs))


class BilinearAttention(nn.Module):
    def __init__(self, channels: int, width: int, glimpses: int) -> None:
        super().__init__()
        self.image = nn.Sequential(_projection(channels, 3 * width), Dropout(0.5))
        self.words = _projection(width, 3 * width)
        self.score = NormedLinear(3 * width, glimpses)  # its bias would cancel in the softmax

    def forward(self, image: Tensor, words: Tensor, mask: Tensor) -> Tensor:
        """Return (batch, glimpses, words, regions) weights, which add up to 1 in each glimpse."""
        directions = self.score.weight * (self.score.gain / self.score.weight.norm())
        queries = self.words(words)[:, None] * directions[:, None]
        scores = (queries.flatten(1, 2) @ self.image(image).mT).unflatten(1, queries.shape[1:3])
        scores = scores.masked_fill(~mask[:, None, :, None], -torch.inf)
        return scores.flatten(2).softmax(-1).view(scores.shape)


class _Glimpse(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.image, self.words = _projection(channels, width), _projection(width, width)
        self.out = nn.Sequential(Dropout(0.2), NormedLinear(width, width))

    def forward(self, image: Tensor, words: Tensor, attention: Tensor) -> Tensor:
        pooled = ((attention @ self.image(image)) * self.words(words)).sum(1)
        return words + self.out(pooled)[:, None]


class Ban(Network):
    def __init__(self, settings: GlimpseSettings, shapes: Shapes) -> None:
        super().__init__(settings, shapes)
        width, glimpses = settings.width, settings.glimpses
        self.words = WordStates(settings, shapes)
        self.attention = BilinearAttention(shapes.channels, width, glimpses)
        self.glimpses = nn.ModuleList(_Glimpse(shapes.channels, width) for _ in range(glimpses))
        self.head = classifier(width, shapes.answers)

    def forward(self, image: Tensor, questions: Questions) -> Output:
        words, mask = self.words(questions).index_select(0, questions.rows), questions.sample_mask
        attention = self.attention(image, words, mask)
        for glimpse, weights in zip(self.glimpses, attention.unbind(1), strict=True):
            words = glimpse(image, words, weights)
        joint = (words * mask[..., None]).sum(1)
        return Output(self.head(joint), joint, attention=attention.sum(2).mean(1))
