"""A prediction, drawn on its image."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pipeline.datasets.images import open_image, write_png
from pipeline.errors import UserError
from pipeline.tools.predictor import Prediction

ORANGE = (255, 140, 0)


def write_picture(image: Path, prediction: Prediction, path: Path) -> None:
    """The box if there is one, and otherwise the attention as a wash of colour."""
    picture = open_image(image)
    if path.suffix.lower() != ".png" or (path.exists() and path.samefile(image)):
        raise UserError(f"The picture must be a new .png file, and {path} is not.")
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
