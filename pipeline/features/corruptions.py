"""ImageNet-C's corruptions (Hendrycks and Dietterich 2019), made repeatable."""

import warnings
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageOps

from pipeline.errors import UserError
from pipeline.store.digests import digest

BLANK = "blank"
HEADLESS = "pip install --force-reinstall --no-deps opencv-python-headless"
_TAKE_A_SEED = ("impulse_noise", "glass_blur")  # these ignore NumPy's global generator


def library() -> Callable[..., np.ndarray]:
    """Import the function that corrupts images, or say how to repair its installation.

    imagecorruptions asks for OpenCV's desktop build, which pip puts over the headless one.
    """
    try:
        from imagecorruptions import corrupt
    except ImportError as error:
        raise UserError(
            f"the corruptions could not be loaded ({error}); on a machine without a desktop, "
            f"run `{HEADLESS}`"
        ) from None
    return corrupt


def corrupted(pixels: np.ndarray, image: str, corruption: str, severity: int) -> np.ndarray:
    """Corrupt (height, width, 3) bytes. The noise depends on the last three arguments alone.

    The library draws from NumPy's global generator, so threads must not share this function.
    """
    if corruption == BLANK:
        return np.zeros_like(pixels)
    seed = int(digest([image, corruption, severity])[:8], 16)
    np.random.seed(seed)
    options = {"seed": seed} if corruption in _TAKE_A_SEED else {}
    with warnings.catch_warnings():
        # Where spatter draws no drop it divides 0 by 0, and would turn the whole image black.
        if corruption == "spatter":
            warnings.filterwarnings("error", "invalid value", RuntimeWarning)
        try:
            return library()(pixels, severity, corruption, **options)
        except RuntimeWarning:
            return pixels


def as_shown(
    image: Image.Image, name: str, side: int, corruption: str = "", severity: int = 0
) -> Image.Image:
    """Return what a generative model is given: the image shrunk to `side`, and then corrupted."""
    if max(image.size) > side:
        image = ImageOps.contain(image, (side, side))
    if severity:
        return Image.fromarray(corrupted(np.asarray(image), name, corruption, severity))
    return image
