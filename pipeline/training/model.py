"""A network with the heads that its settings add."""

from dataclasses import replace

from torch import Tensor, nn

from pipeline.config.registry import network_of
from pipeline.config.settings import Settings
from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.layers.words import WordEmbedding
from pipeline.methods.cedo.margin_head import MarginHead
from pipeline.methods.cedo.settings import MarginSettings
from pipeline.user_code import build, is_code_name


class Model(nn.Module):
    def __init__(self, settings: Settings, shapes: Shapes) -> None:
        super().__init__()
        self.encoder = None
        if (features := settings.features).finetune:
            from pipeline.features.tuned import TunedEncoder

            self.encoder = TunedEncoder(features)
            shapes = replace(shapes, cells=features.grid**2, channels=self.encoder.channels)
        network = network_of(settings)
        self.network: Network
        if is_code_name(settings.network):
            self.network = build(settings.network, "network", settings.options, settings, shapes)
        else:
            self.network = network.code()(network.settings.of(settings), shapes)
        self.boxes, self.margin = settings.boxes, MarginSettings.of(settings).margin
        self.margin_head = (
            MarginHead(settings.width, shapes.answers) if self.margin.enabled else None
        )

    def start_from(self, made: dict[str, Tensor]) -> None:
        """Take what earlier stages made for this run."""
        self.network.start_from({name: x for name, x in made.items() if name != "word_vectors"})
        for module in self.modules():
            if isinstance(module, WordEmbedding) and "word_vectors" in made:
                module.start_from(made["word_vectors"])

    def above_encoder(self) -> list[nn.Parameter]:
        return [x for name, x in self.named_parameters() if not name.startswith("encoder.")]

    def cells(self, stored: Tensor, pictures: Tensor | None = None) -> Tensor:
        """What `forward` takes, from a batch's stored features."""
        cells = stored if self.encoder is None else self.encoder(stored)
        return cells if pictures is None else cells.index_select(0, pictures)

    def forward(self, image: Tensor, questions: Questions) -> Output:
        output: Output = self.network(image, questions)
        if not self.boxes:
            output.box = None
        if self.margin_head is not None:
            output.cosine = self.margin_head(output.joint)
        return output

    def probabilities(self, output: Output) -> Tensor:
        """(batch, answers). The prediction is the largest."""
        if self.margin_head is not None:
            return self.margin_head.probabilities(output, self.margin.temperature)
        return output.logits.float().softmax(-1)
