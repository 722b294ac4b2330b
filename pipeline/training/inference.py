"""A model's predictions for a split."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
from torch import Tensor

from pipeline.evaluation.metrics import Predicted
from pipeline.losses.boxes import corners
from pipeline.training.batches import Split, Vocabulary
from pipeline.training.model import Model


def outputs(model: Model, split: Split) -> Iterator[tuple[np.ndarray, Tensor, Tensor | None]]:
    """Each batch's rows, their answers' probabilities, and their corner boxes."""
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
    """Raises `FloatingPointError` if the model's output is not finite."""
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
