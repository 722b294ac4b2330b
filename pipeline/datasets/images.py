"""Opening images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from pipeline.errors import UserError

MAX_PIXELS = 64_000_000
DEPTHS = (8, 10, 12, 14, 16)


def _eight_bits(values: np.ndarray) -> np.ndarray:
    """Scale deep grey values, and never clip them.

    Scanners store 10, 12 or 14 bits in 16-bit files, so white is the top of the smallest depth that
    holds the brightest pixel. Signed, wider and floating-point values span their own range.
    """
    if values.dtype.kind != "f" and values.min() >= 0 and values.max() < 2**16:
        low, high = 0.0, next(2.0**bits - 1 for bits in DEPTHS if values.max() < 2**bits)
    elif np.isfinite(values).all():
        low, high = float(values.min()), float(values.max())
    else:
        raise ValueError("some pixels are not finite")
    return np.rint((values - low) * (255 / ((high - low) or 1))).astype(np.uint8)


def open_image(path: Path) -> Image.Image:
    """The whole image as a viewer shows it: turned as its EXIF says, on black, in 8-bit RGB."""
    try:
        with Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise UserError(f"{path} has over {MAX_PIXELS:,} pixels")
            if file.format == "TIFF" and getattr(file, "is_animated", False):
                raise UserError(f"{path} is a stack of images; save the slice in question alone")
            image = ImageOps.exif_transpose(file)
        if image.getbands() in (("I",), ("F",)):
            image = Image.fromarray(_eight_bits(np.asarray(image)))
        elif image.has_transparency_data:
            black = Image.new("RGBA", image.size, "black")
            image = Image.alpha_composite(black, image.convert("RGBA"))
        return image.convert("RGB")
    except Image.DecompressionBombError:
        raise UserError(f"{path} has over {MAX_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError) as error:  # Pillow's decoders raise all three
        raise UserError(f"{path} is not a readable image ({error})") from None
