"""Images before any encoder: grey pixels, and altered copies whose labels stay true.

A copy is shrunk and moved within its frame, so nothing leaves the picture, and its grey levels are
bent a little. It is never mirrored or turned, since answers say left and right.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np
from PIL import Image

from pipeline.config.common import Features
from pipeline.datasets.images import open_image


def grey_pixels(path: Path, features: Features) -> np.ndarray:
    """Return the grey image as (height, width) values in 0..1."""
    grey = open_image(path, features.window, features.levels).convert("L")
    return np.asarray(grey.resize(features.size[::-1], Image.Resampling.BILINEAR)) / 255


def copy_name(image: str, copy: int) -> str:
    """Return a copy's name among the stored features. Copy 0 is the image itself."""
    return f"{image}\t{copy}" if copy else image


@dataclass(frozen=True)
class Alteration:
    """One augmentation of an image. `corner` and `size` are x and y, in pixels of the `frame`."""

    frame: np.ndarray
    corner: np.ndarray
    size: np.ndarray
    gamma: float

    @classmethod
    def of(cls, image: str, copy: int, features: Features) -> Self:
        """Draw a copy's augmentation, alike for every run, so that the copy is encoded once."""
        random = np.random.default_rng([crc32(image.encode()), copy])
        frame = features.size[::-1]
        shrink, gamma = (features.augment.shrink, features.augment.gamma) if copy else (0.0, 0.0)
        size = np.round(frame * (1 - shrink * random.random(2))).astype(int)
        corner = random.integers(frame - size + 1)
        return cls(np.array(frame), corner, size, np.exp(random.uniform(-gamma, gamma)))

    def picture(self, pixels: np.ndarray) -> np.ndarray:
        levels = np.round(255 * np.linspace(0, 1, 256) ** self.gamma).astype(np.uint8)
        small = Image.fromarray(levels[pixels]).resize((*self.size,), Image.Resampling.BILINEAR)
        framed = Image.new("RGB", (*self.frame,))
        framed.paste(small, (*self.corner,))
        return np.asarray(framed)

    @property
    def box_map(self) -> np.ndarray:
        """Return (2, 4): the factor and offset that move a corner box in 0..1 with the picture."""
        return np.tile([self.size / self.frame, self.corner / self.frame], 2)
