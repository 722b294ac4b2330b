"""The grey image itself, stored in place of features for networks that read pixels."""

from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.config.fields import Window
from pipeline.datasets.images import open_image


def grey_pixels(path: Path, size: tuple[int, int], window: Window | None = None) -> np.ndarray:
    """(height, width) values in 0..1."""
    height, width = size
    grey = open_image(path, window).convert("L").resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(grey) / 255
