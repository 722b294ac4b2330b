"""Opening and writing images."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageOps, ImageStat, TiffImagePlugin
from PIL.ImageFile import ImageFile

from pipeline.config.fields import Window
from pipeline.datasets.dicom import is_dicom, read_dicom
from pipeline.datasets.scans import Levels, Scan, Span
from pipeline.errors import UserError
from pipeline.store.files import atomic

MAX_PIXELS = 64_000_000
_WHITE_IS_ZERO = 0

# Pillow's own TIFF decoder garbles an uncompressed grey image that is stored turned.
TiffImagePlugin.READ_LIBTIFF = True


def _has_deep_colour(file: ImageFile) -> bool:
    """Pillow keeps only the upper byte of each of several 16-bit channels."""
    return len(file.getbands()) > 1 and any(";16" in str(tile.args) for tile in file.tile)


def _read_deep_colour(path: Path) -> Scan:
    import cv2

    content = np.fromfile(path, np.uint8)
    values = cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)  # turned upright
    if values is None:
        raise ValueError("its 16-bit channels cannot be decoded")
    stored = cv2.imdecode(content, cv2.IMREAD_UNCHANGED)
    if stored is not None and stored.shape == (*values.shape[:2], 4):
        values = np.rint(values * (stored[..., 3:] / 65535)).astype(np.uint16)
    return Scan(values[..., ::-1])


def _read(path: Path, window: Window | None) -> Image.Image | Scan:
    if is_dicom(path):
        return read_dicom(path, window, MAX_PIXELS)
    with Image.open(path) as file:
        if file.width * file.height > MAX_PIXELS:
            raise UserError(f"{path} has over {MAX_PIXELS:,} pixels")
        is_tiff = file.format == "TIFF"
        if is_tiff and getattr(file, "is_animated", False):
            raise UserError(f"{path} is a stack of images; save the slice in question alone")
        if _has_deep_colour(file):
            return _read_deep_colour(path)
        reading = file.getexif().get(ExifTags.Base.PhotometricInterpretation) if is_tiff else None
        image = ImageOps.exif_transpose(file)
    if image.getbands() in (("I",), ("F",)):  # Pillow inverts only images of up to 8 bits
        return Scan(np.asarray(image), inverted=reading == _WHITE_IS_ZERO)
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise UserError(f"{path} has over {MAX_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError) as error:  # Pillow's decoders raise all three
        raise UserError(f"{path} is not a readable image ({error})") from None


def _in_colour(read: Image.Image | Scan, levels: Levels | None) -> Image.Image:
    image = Image.fromarray(read.as_bytes(levels)) if isinstance(read, Scan) else read
    return image.convert("RGB")


def open_image(
    path: Path, window: Window | None = None, levels: Levels | None = None
) -> Image.Image:
    """The whole image as a viewer shows it: turned as its EXIF says, on black, in 8-bit RGB.

    `window` is for DICOM files, and `levels` for deep values that have no window.
    """
    with _naming(path):
        return _in_colour(_read(path, window), levels)


@dataclass(frozen=True)
class ImageFacts:
    """`pixels` is a digest. `span` is that of deep values which need the dataset's levels."""

    size: tuple[int, int]
    brightness: float
    pixels: str
    deep: bool = False
    span: Span | None = None
    patient: str = ""


def _pixel_digest(size: tuple[int, int], content: bytes) -> str:
    return hashlib.sha256(str(size).encode() + content).hexdigest()[:16]


def image_facts(path: Path) -> ImageFacts:
    with _naming(path):
        read = _read(path, None)
        image = _in_colour(read, None)
        brightness = ImageStat.Stat(image.convert("L")).mean[0]
        if not isinstance(read, Scan):
            return ImageFacts(image.size, brightness, _pixel_digest(image.size, image.tobytes()))
        stored = read.values if read.stored is None else read.stored
        pixels = _pixel_digest(image.size, stored.astype("<f4").tobytes())
        span = None if read.levels else read.span
        return ImageFacts(image.size, brightness, pixels, True, span, read.patient)


def pixel_digests(folder: Path, names: pd.Series) -> pd.Series:
    return names.map({name: image_facts(folder / name).pixels for name in set(names)})


def write_png(image: Image.Image, path: Path) -> None:
    with atomic(path) as scratch:
        image.save(scratch, "png")
