"""One DICOM slice as grey values. Of its header, only a digest of the PatientID leaves here."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.config.fields import Window
from pipeline.datasets.scans import Scan
from pipeline.errors import UserError
from pipeline.store.digests import digest

VOLUME = "is a volume; save the slice in question alone"
_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _lift_functional_groups(file: Any) -> None:
    """An enhanced file keeps its rescale and its window where pydicom does not look."""
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in list(file.get(groups, []))[:1]:
            for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
                for item in list(group.get(name, []))[:1]:
                    file.update(item)


def _padding(file: Any, stored: np.ndarray) -> np.ndarray | None:
    if (value := file.get("PixelPaddingValue")) is None:
        return None
    other_end = file.get("PixelPaddingRangeLimit")
    limits = np.array([value, value if other_end is None else other_end]).astype(stored.dtype)
    return (stored >= limits.min()) & (stored <= limits.max())


def _windowed(values: np.ndarray, centre: Any, width: Any, function: str = "LINEAR") -> np.ndarray:
    """To 0..255, which pydicom gives for a header of 8 bits."""
    from pydicom import Dataset
    from pydicom.pixels import apply_windowing

    if function == "LINEAR" and np.ravel(width)[0] < 1:  # as in maps of small fractions
        function = "LINEAR_EXACT"
    header = Dataset()
    header.PhotometricInterpretation, header.VOILUTFunction = "MONOCHROME2", function
    header.BitsStored, header.PixelRepresentation = 8, 0
    header.WindowCenter, header.WindowWidth = centre, width
    return apply_windowing(values, header)


def _values(file: Any, window: Window | None) -> tuple[np.ndarray, tuple[float, float] | None]:
    """With the values that are black and white, where the file or `window` says."""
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


def _require_decoder(file: Any, path: Path) -> None:
    from pydicom.pixels import get_decoder

    syntax = file.file_meta.TransferSyntaxUID
    with suppress(NotImplementedError):
        if get_decoder(syntax).is_available:
            return
    raise UserError(f"{path} is compressed as {syntax.name}, which we cannot decode; convert it")


def _read(path: Path, window: Window | None, most_pixels: int) -> Scan:
    from pydicom import dcmread

    file = dcmread(path, defer_size="1 MB")
    if not any(name in file for name in _PIXEL_DATA):
        raise UserError(f"{path} holds no image; it may be a report, a plan or an index")
    if int(file.get("NumberOfFrames") or 1) > 1:
        raise UserError(f"{path} {VOLUME}")
    if file.Rows * file.Columns > most_pixels:
        raise UserError(f"{path} has over {most_pixels:,} pixels")
    _require_decoder(file, path)
    _lift_functional_groups(file)
    values, levels = _values(file, window)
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


def read_dicom(path: Path, window: Window | None, most_pixels: int) -> Scan:
    """Rescaled, and then windowed by `window` or else by the file's first."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote the header
            return _read(path, window, most_pixels)
    except UserError:
        raise
    except Exception as error:  # pydicom's have no base class, and may quote the header too
        raise UserError(f"{path} is not a readable DICOM image ({type(error).__name__})") from None
