"""One DICOM slice as grey values. Nothing else of its header leaves this module."""

import warnings
from pathlib import Path

import numpy as np

from pipeline.config.fields import Window
from pipeline.errors import UserError

VOLUME = "is a volume; save the slice in question alone"


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _windowed(values: np.ndarray, window: Window | None) -> np.ndarray:
    """To 0..1, by the standard's linear function (PS3.3 C.11.2.1.2) or else by their own range."""
    if window is None:
        return (values - values.min()) / (np.ptp(values) or 1)
    return ((values - (window[0] - 0.5)) / max(window[1] - 1, 1e-9) + 0.5).clip(0, 1)


def _read(path: Path, window: Window | None, most_pixels: int) -> np.ndarray:
    from pydicom import dcmread
    from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut

    file = dcmread(path, defer_size="1 MB")
    if int(file.get("NumberOfFrames") or 1) > 1:
        raise UserError(f"{path} {VOLUME}")
    if file.Rows * file.Columns > most_pixels:
        raise UserError(f"{path} has over {most_pixels:,} pixels")
    kind, values = file.PhotometricInterpretation, file.pixel_array
    if kind == "PALETTE COLOR":
        colours = apply_color_lut(values, file)
        return colours / np.iinfo(colours.dtype).max
    if values.ndim == 3:
        return values / (2**file.BitsStored - 1)
    values = apply_modality_lut(values, file)
    if window is None and file.get("WindowWidth"):
        window = (np.ravel(file.WindowCenter)[0], np.ravel(file.WindowWidth)[0])
    elif window is None and "VOILUTSequence" in file:
        values = apply_voi_lut(values.astype(int), file)
    shades = _windowed(values.astype(float), window)
    return 1 - shades if kind == "MONOCHROME1" else shades


def read_dicom(path: Path, window: Window | None, most_pixels: int) -> np.ndarray:
    """Bytes, rescaled and then windowed by `window` or else by the file's first."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote the header
            return np.rint(255 * _read(path, window, most_pixels)).astype(np.uint8)
    except UserError:
        raise
    except Exception as error:  # pydicom's have no base class, and may quote the header too
        raise UserError(
            f"{path} is not a readable DICOM image ({type(error).__name__}); if it is compressed, "
            "`pip install 'pylibjpeg[all]'` may help"
        ) from None
