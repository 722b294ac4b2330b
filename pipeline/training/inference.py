"""A model's predictions for a split."""

import numpy as np
import pandas as pd
import torch

from pipeline.evaluation.metrics import Predicted
from pipeline.losses.boxes import corners
from pipeline.training.batches import Split
from pipeline.training.model import Model


@torch.no_grad()
def predict(model: Model, split: Split, answers: pd.Index) -> Predicted:
    """Raises `FloatingPointError` if the model's output is not finite."""
    model.eval()
    order = np.argsort(split.question, kind="stable")  # equal questions share a batch, and its work
    size = 1024 if split.images.device.type == "cuda" else 64
    best, boxes = [], []
    for batch in split.batches(order, size):
        output = model(batch.image, batch.questions)
        best.append(model.probabilities(output).max(1))
        if output.box is not None:
            boxes.append(corners(output.box.float()).clamp(0, 1))
    if not torch.cat([x.values for x in best] + [x.flatten() for x in boxes]).isfinite().all():
        raise FloatingPointError
    restore = np.argsort(order)
    chosen = torch.cat([x.indices for x in best]).cpu().numpy()[restore]
    return Predicted(
        answers.to_numpy(dtype=object)[chosen],
        torch.cat(boxes).cpu().numpy()[restore] if boxes else None,
    )
