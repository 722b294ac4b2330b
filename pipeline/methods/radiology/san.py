"""SAN (Yang et al. 2016): stacked attention, each hop refining the question's vector."""

from torch import Tensor, nn

from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.layers.dropout import Dropout
from pipeline.layers.normed import classifier
from pipeline.methods.radiology.lstm import WordStates
from pipeline.methods.radiology.settings import GlimpseSettings


class _Hop(nn.Module):
    def __init__(self, channels: int, width: int, first: bool) -> None:
        super().__init__()
        self.first = first
        self.image = nn.Linear(channels, width, bias=False)
        self.question = nn.Linear(width, width)
        self.dropout = Dropout(0.5)
        self.score = nn.Linear(width, 1, bias=False)  # a bias would cancel in the softmax

    def forward(self, image: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The new state, and the attention. The first hop adds to its query, as released."""
        regions, query = self.image(image), self.question(state)
        attention = self.score(self.dropout((regions + query[:, None]).tanh())).mT.softmax(-1)
        seen = (attention @ regions).squeeze(1)
        return (query if self.first else state) + seen, attention.squeeze(1)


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
