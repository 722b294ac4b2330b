"""BAN (Kim et al. 2018): attention over every pair of a region and a word, with no counter."""

import torch
from torch import Tensor, nn

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.layers.dropout import Dropout
from pipeline.layers.normed import NormedLinear, classifier, fc
from pipeline.methods.radiology.lstm import WordStates
from pipeline.methods.radiology.settings import GlimpseSettings


def _projection(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(Dropout(0.2), fc(inputs, outputs))


class BilinearAttention(nn.Module):
    def __init__(self, channels: int, width: int, glimpses: int) -> None:
        super().__init__()
        self.image = nn.Sequential(_projection(channels, 3 * width), Dropout(0.5))
        self.words = _projection(width, 3 * width)
        self.score = NormedLinear(3 * width, glimpses)  # its bias would cancel in the softmax

    def forward(self, image: Tensor, words: Tensor, mask: Tensor) -> Tensor:
        """(batch, glimpses, words, regions); each glimpse adds up to 1."""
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
