"""A network with the heads that its settings add, and its predictions for a split."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.config.registry import network_of
from pipeline.config.settings import Settings
from pipeline.contracts.network import Network, Output, Questions, Shapes
from pipeline.layers.words import WordEmbedding
from pipeline.losses.boxes import corners
from pipeline.methods.cedo.margins import MarginHead
from pipeline.methods.cedo.spec import MarginSettings
from pipeline.scoring.metrics import Predicted
from pipeline.training.data import Split, Vocabulary
from pipeline.user_code import build, is_code_name


class Model(nn.Module):
    def __init__(self, settings: Settings, shapes: Shapes) -> None:
        super().__init__()
        self.encoder = None
        features = settings.features
        if features.finetune:
            from pipeline.features.tuned import TunedEncoder

            self.encoder = TunedEncoder(features)
            shapes = replace(shapes, cells=features.grid**2, channels=self.encoder.channels)
        network = network_of(settings)
        self.network: Network
        if is_code_name(settings.network):
            self.network = build(settings.network, "network", settings.options, settings, shapes)
        else:
            self.network = network.code()(network.settings.of(settings), shapes)
        self.boxes = settings.boxes
        self.margin = MarginSettings.of(settings).margin
        self.margin_head = (
            MarginHead(settings.width, shapes.answers) if self.margin.enabled else None
        )

    def start_from(self, pretrained: dict[str, Tensor]) -> None:
        """Initialise from the tensors that earlier stages stored for this run."""
        self.network.start_from(
            {name: x for name, x in pretrained.items() if name != "word_vectors"}
        )
        for module in self.modules():
            if isinstance(module, WordEmbedding) and "word_vectors" in pretrained:
                module.start_from(pretrained["word_vectors"])

    def above_encoder(self) -> list[nn.Parameter]:
        return [x for name, x in self.named_parameters() if not name.startswith("encoder.")]

    def cells(self, stored: Tensor, pictures: Tensor | None = None) -> Tensor:
        """Turn a batch's stored features into the `image` that `forward` takes."""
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
        """Return (batch, answers) probabilities. The prediction is the largest."""
        if self.margin_head is not None:
            return self.margin_head.probabilities(output, self.margin.temperature)
        return output.logits.float().softmax(-1)


def outputs(model: Model, split: Split) -> Iterator[tuple[np.ndarray, Tensor, Tensor | None]]:
    """Yield each batch's rows, their answers' probabilities, and their corner boxes."""
    model.eval()
    # Equal questions, or the equal images of a fine-tuned encoder, share a batch and its work.
    order = np.argsort(split.image if split.images.tuned else split.question, kind="stable")
    size = 1024 if split.images.device.type == "cuda" and not split.images.tuned else 64
    for start, batch in zip(count(0, size), split.batches(order, size)):
        output = model(model.cells(batch.image, batch.pictures), batch.questions)
        box = None if output.box is None else corners(output.box.float()).clamp(0, 1)
        yield order[start : start + size], model.probabilities(output), box


@torch.no_grad()
def predict(model: Model, split: Split, vocabulary: Vocabulary) -> Predicted:
    """Predict every row of the split. Raises `FloatingPointError` if an output is not finite."""
    order, best, boxes = [], [], []
    for rows, probabilities, box in outputs(model, split):
        order.append(rows)
        best.append(probabilities.max(1))
        boxes += [] if box is None else [box]
    if not torch.cat([x.values for x in best] + [x.flatten() for x in boxes]).isfinite().all():
        raise FloatingPointError
    restore = np.argsort(np.concatenate(order))
    chosen = torch.cat([x.indices for x in best]).cpu().numpy()[restore]
    predicted = Predicted(
        vocabulary.answers.to_numpy(dtype=object)[chosen],
        torch.cat(boxes).cpu().numpy()[restore] if boxes else None,
        torch.cat([x.values for x in best]).cpu().numpy()[restore],
    )
    return predicted.scored_as_typed() if vocabulary.as_typed else predicted
