"""Opening and writing images, with DICOM and other scans of more than 8 bits."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, ImageOps, ImageStat, TiffImagePlugin
from PIL.ImageFile import ImageFile

from pipeline.config.fields import Window
from pipeline.errors import UserError
from pipeline.store.digests import digest
from pipeline.store.files import atomic

# Pillow's built-in TIFF decoder garbles an uncompressed grey image that is stored turned.
TiffImagePlugin.READ_LIBTIFF = True

VOLUME = "is a volume; save the slice in question alone"
_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
MAX_PIXELS = 64_000_000
_WHITE_IS_ZERO = 0
DEPTHS = (8, 10, 12, 14, 16)
Levels = tuple[float, float]
"""The values that become black and white."""


class Span(NamedTuple):
    """The range of an image's values, without outliers such as a burnt-in marker.

    `counts` says that they are whole numbers of at most 16 bits.
    """

    low: float
    high: float
    counts: bool


def common_levels(spans: Sequence[Span]) -> Levels:
    """Return levels that clip none of the images' spans.

    Scanners store 10, 12 or 14 bits in 16-bit files, so white is the top of the smallest depth that
    holds the brightest pixel. Other values span their own range.
    """
    low, high = min(span.low for span in spans), max(span.high for span in spans)
    if all(span.counts for span in spans):
        return 0.0, next(2.0**bits - 1 for bits in DEPTHS if high < 2**bits)
    return low, high


@dataclass(frozen=True)
class Scan:
    """Grey or colour values.

    Attributes:
        levels: Those that the file states, which override the dataset's.
        padding: Where there is no image, which is shown black.
        patient: A digest of DICOM's PatientID.
        stored: The pixels as stored, if `values` have been rescaled or windowed.
    """

    values: np.ndarray
    levels: Levels | None = None
    inverted: bool = False
    padding: np.ndarray | None = None
    patient: str = ""
    stored: np.ndarray | None = None

    @property
    def span(self) -> Span:
        values = self.values
        if self.padding is not None and not self.padding.all():
            values = values[~self.padding]
        if not np.isfinite(values).all():
            raise ValueError("some pixels are not finite")
        # Tukey's far fences, on distinct values, so that a marker's area does not matter.
        distinct = pd.unique(values.astype(float).ravel())
        first, third = np.percentile(distinct, [25, 75])
        usual = distinct[np.abs(distinct - (first + third) / 2) <= 3.5 * (third - first)]
        low, high = float(usual.min()), float(usual.max())
        return Span(low, high, values.dtype.kind != "f" and low >= 0 and high < 2**16)

    def as_bytes(self, levels: Levels | None) -> np.ndarray:
        """Scale the values to 0..255. Without any `levels`, this image's range decides them."""
        low, high = self.levels or levels or common_levels([self.span])
        shades = ((self.values - float(low)) * (255 / ((high - low) or 1))).clip(0, 255)
        if self.inverted:
            shades = 255 - shades
        if self.padding is not None:
            shades[self.padding] = 0
        return np.rint(shades).astype(np.uint8)


def open_image(
    path: Path, window: Window | None = None, levels: Levels | None = None
) -> Image.Image:
    """Open the image as a viewer shows it: turned as its EXIF says, on black, in 8-bit RGB.

    `window` is for DICOM files, and `levels` for deep values that have no window.
    """
    with _explaining_errors(path):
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


def image_facts(path: Path) -> ImageFacts:
    with _explaining_errors(path):
        read = _read(path, None)
        image = _in_colour(read, None)
        brightness = ImageStat.Stat(image.convert("L")).mean[0]
        if not isinstance(read, Scan):
            return ImageFacts(image.size, brightness, _pixel_digest(image.size, image.tobytes()))
        stored = read.values if read.stored is None else read.stored
        pixels = _pixel_digest(image.size, stored.astype("<f4").tobytes())
        span = None if read.levels else read.span
        return ImageFacts(image.size, brightness, pixels, True, span, read.patient)


def _pixel_digest(size: tuple[int, int], content: bytes) -> str:
    return hashlib.sha256(str(size).encode() + content).hexdigest()[:16]


def pixel_digests(folder: Path, names: pd.Series) -> pd.Series:
    return names.map({name: image_facts(folder / name).pixels for name in set(names)})


def write_png(image: Image.Image, path: Path) -> None:
    with atomic(path) as scratch:
        image.save(scratch, "png")


@contextmanager
def _explaining_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise UserError(f"{path} has over {MAX_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError) as error:  # Pillow's decoders raise all three
        raise UserError(f"{path} is not a readable image ({error})") from None


def _in_colour(read: Image.Image | Scan, levels: Levels | None) -> Image.Image:
    image = Image.fromarray(read.as_bytes(levels)) if isinstance(read, Scan) else read
    return image.convert("RGB")


def _read(path: Path, window: Window | None) -> Image.Image | Scan:
    if is_dicom(path):
        return _read_dicom(path, window)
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


def _has_deep_colour(file: ImageFile) -> bool:
    """Return whether it has several 16-bit channels, of which Pillow keeps only the upper bytes."""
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


# DICOM


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _read_dicom(path: Path, window: Window | None) -> Scan:
    """Read a slice, rescale it, and apply `window` or else the file's first window."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote the header
            return _read_slice(path, window)
    except UserError:
        raise
    except Exception as error:  # pydicom's have no base class, and may quote the header too
        raise UserError(f"{path} is not a readable DICOM image ({type(error).__name__})") from None


def _read_slice(path: Path, window: Window | None) -> Scan:
    from pydicom import dcmread

    file = dcmread(path, defer_size="1 MB")
    if not any(name in file for name in _PIXEL_DATA):
        raise UserError(f"{path} holds no image; it may be a report, a plan or an index")
    if int(file.get("NumberOfFrames") or 1) > 1:
        raise UserError(f"{path} {VOLUME}")
    if file.Rows * file.Columns > MAX_PIXELS:
        raise UserError(f"{path} has over {MAX_PIXELS:,} pixels")
    _require_decoder(file, path)
    _lift_functional_groups(file)
    values, levels = _dicom_values(file, window)
    inverted = file.PhotometricInterpretation == "MONOCHROME1"
    patient = str(file.get("PatientID") or "").strip()
    return Scan(
        values,
        levels,
        inverted=inverted or file.get("PresentationLUTShape") == "INVERSE",
        padding=_padding(file, file.pixel_array) if values.ndim == 2 else None,
        patient=digest(patient) if patient else "",
        stored=file.pixel_array,
    )


def _require_decoder(file: Any, path: Path) -> None:
    from pydicom.pixels import get_decoder

    syntax = file.file_meta.TransferSyntaxUID
    with suppress(NotImplementedError):
        if get_decoder(syntax).is_available:
            return
    raise UserError(f"{path} is compressed as {syntax.name}, which we cannot decode; convert it")


def _lift_functional_groups(file: Any) -> None:
    """Move an enhanced file's rescale and window to the top level, where pydicom reads them."""
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in list(file.get(groups, []))[:1]:
            for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
                for item in list(group.get(name, []))[:1]:
                    file.update(item)


def _dicom_values(
    file: Any, window: Window | None
) -> tuple[np.ndarray, tuple[float, float] | None]:
    """Return the values, and those that are black and white if the file or `window` says."""
    from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi

    if file.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(file.pixel_array, file)
        return colours, (0, np.iinfo(colours.dtype).max)
    if file.pixel_array.ndim == 3:
        return file.pixel_array, (0, 2**file.BitsStored - 1)
    stored = file.pixel_array
    values = apply_modality_lut(stored, file).astype(float)
    if window:
        return _windowed(values, *window), (0, 255)
    if file.get("WindowWidth"):
        function = file.get("VOILUTFunction") or "LINEAR"
        return _windowed(values, file.WindowCenter, file.WindowWidth, function), (0, 255)
    if file.get("VOILUTSequence"):
        bits = file.VOILUTSequence[0].LUTDescriptor[2]
        return apply_voi(values.astype(int), file), (0, 2**bits - 1)
    is_plain_picture = stored.dtype == np.uint8 and np.array_equal(values, stored)
    return values, (0, 255) if is_plain_picture else None


def _windowed(values: np.ndarray, centre: Any, width: Any, function: str = "LINEAR") -> np.ndarray:
    """Window the values to 0..255, which pydicom gives for a header of 8 bits."""
    from pydicom import Dataset
    from pydicom.pixels import apply_windowing

    if function == "LINEAR" and np.ravel(width)[0] < 1:  # as in maps of small fractions
        function = "LINEAR_EXACT"
    header = Dataset()
    header.PhotometricInterpretation, header.VOILUTFunction = "MONOCHROME2", function
    header.BitsStored, header.PixelRepresentation = 8, 0
    header.WindowCenter, header.WindowWidth = centre, width
    return apply_windowing(values, header)


def _padding(file: Any, stored: np.ndarray) -> np.ndarray | None:
    if (value := file.get("PixelPaddingValue")) is None:
        return None
    other_end = file.get("PixelPaddingRangeLimit")
    limits = np.array([value, value if other_end is None else other_end]).astype(stored.dtype)
    return (stored >= limits.min()) & (stored <= limits.max())
