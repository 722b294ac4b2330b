"""Another model's boxes, from the scale in which it wrote them to 0..1."""

import numpy as np

from pipeline.config.own_datasets import TableFile
from pipeline.errors import UserError

SLACK = 1.05
SMALL_IMAGE = 700
"""Boxes in 0..1000 would leave an image with a side this short."""


def _text_scale(boxes: np.ndarray, sides: np.ndarray) -> str | None:
    """That of the boxes in a model's text, or None if they leave it open."""
    if boxes.max() <= 1:
        return "1"
    inside = not (boxes > SLACK * np.tile(sides, 2)).any()
    cannot_be_thousandths = boxes.max() > 1000 or (sides.min(1) < SMALL_IMAGE).all()
    return "pixels" if inside and cannot_be_thousandths else None


def scaled_boxes(
    boxes: np.ndarray, sides: np.ndarray, in_text: bool, file: TableFile
) -> np.ndarray:
    """A row of NaN is a missing box, which becomes an empty one. `sides` are widths and heights."""
    given = ~np.isnan(boxes).any(1)
    scale: str | None = file.box_scale
    if scale is None and in_text:
        scale = _text_scale(boxes[given], sides[given])
    elif scale is None:
        fractions = (np.abs(boxes[given]) <= 1).all() and boxes[given].any()
        scale = None if fractions and not (sides[given] <= 2).all() else "pixels"
    if scale is None:
        raise UserError(
            f"{file.label}: are its boxes in pixels, in 0..1 or in 0..1000? Say `pixels`, `1` or "
            f"`1000`, as {file.hint('box_scale', '1000')}."
        )
    if scale == "pixels" and np.isnan(sides[given]).any():
        raise UserError(
            f"{file.label} has boxes in pixels, so it needs a width and a height in each row."
        )
    return np.nan_to_num(boxes / (np.tile(sides, 2) if scale == "pixels" else float(scale)))
