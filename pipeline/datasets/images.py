"""Opening and writing images."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from PIL.ImageFile import ImageFile
from PIL.PngImagePlugin import PngInfo

from pipeline.config.fields import Window
from pipeline.datasets.dicom import is_dicom, read_dicom
from pipeline.errors import UserError
from pipeline.files import atomic
from pipeline.ownership import MAKER

MAX_PIXELS = 64_000_000
DEPTHS = (8, 10, 12, 14, 16)


def _eight_bits(values: np.ndarray) -> np.ndarray:
    """Scale deep values, and never clip them.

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


def _deep_colour(file: ImageFile) -> bool:
    """Pillow keeps only the upper byte of each of several 16-bit channels."""
    return len(file.getbands()) > 1 and any(";16" in str(tile.args) for tile in file.tile)


def has_deep_colour(path: Path) -> bool:
    if is_dicom(path):
        return False
    with Image.open(path) as file:
        return _deep_colour(file)


def _read_deep_colour(path: Path, file: ImageFile) -> Image.Image:
    import cv2

    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("its 16-bit channels cannot be decoded")
    colours, alpha = _eight_bits(values[..., 2::-1]), (values[..., 3:] >> 8).astype(np.uint8)
    image = Image.fromarray(np.concatenate([colours, alpha], 2))
    if file.format != "TIFF":  # which OpenCV has turned already
        image.info["exif"] = file.getexif().tobytes()
    return image


def write_png(image: Image.Image, path: Path) -> None:
    """With the mark that shows it to be the product's own."""
    mark = PngInfo()
    mark.add_text("Software", MAKER)
    with atomic(path) as scratch:
        image.save(scratch, "png", pnginfo=mark)


def open_image(path: Path, window: Window | None = None) -> Image.Image:
    """The whole image as a viewer shows it: turned as its EXIF says, on black, in 8-bit RGB.

    `window` is for DICOM files alone.
    """
    try:
        if is_dicom(path):
            return Image.fromarray(read_dicom(path, window, MAX_PIXELS)).convert("RGB")
        with Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise UserError(f"{path} has over {MAX_PIXELS:,} pixels")
            if file.format == "TIFF" and getattr(file, "is_animated", False):
                raise UserError(f"{path} is a stack of images; save the slice in question alone")
            image = ImageOps.exif_transpose(
                _read_deep_colour(path, file) if _deep_colour(file) else file
            )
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
