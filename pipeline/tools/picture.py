"""A prediction, drawn on its image."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pipeline.datasets.images import write_png
from pipeline.errors import UserError
from pipeline.tools.predictor import Prediction

ORANGE = (255, 140, 0)


def write_picture(picture: Image.Image, prediction: Prediction, path: Path) -> None:
    """The box if there is one, and otherwise the attention as a wash of colour."""
    if prediction.box:
        ImageDraw.Draw(picture).rectangle(
            prediction.box, outline=ORANGE, width=max(2, max(picture.size) // 150)
        )
    elif prediction.attention:
        weights = np.array(prediction.attention)
        cover = Image.fromarray(np.rint(150 * weights / weights.max()).astype(np.uint8))
        picture.paste(ORANGE, mask=cover.resize(picture.size, Image.Resampling.BILINEAR))
    else:
        raise UserError("This network has neither a box nor attention over the image to draw.")
    write_png(picture, path)
