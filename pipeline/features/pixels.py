"""The grey image itself, stored in place of features for networks that read pixels."""

from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.config.common import Features
from pipeline.datasets.images import open_image


def grey_pixels(path: Path, features: Features) -> np.ndarray:
    """(height, width) values in 0..1."""
    grey = open_image(path, features.window, features.levels).convert("L")
    return np.asarray(grey.resize(features.size[::-1], Image.Resampling.BILINEAR)) / 255
