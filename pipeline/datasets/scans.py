"""Images with more than 8 bits, and the one scale that brings a dataset's to bytes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

DEPTHS = (8, 10, 12, 14, 16)
Levels = tuple[float, float]
"""The values that become black and white."""


class Span(NamedTuple):
    """`counts` says that the values are a detector's: whole numbers of at most 16 bits."""

    low: float
    high: float
    counts: bool


def common_levels(spans: Sequence[Span]) -> Levels:
    """Levels that clip nothing.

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
        levels: The file's own, which stand whatever the dataset's are.
        padding: Where there is no image, which is shown black.
        patient: A digest of DICOM's PatientID.
        stored: The file's own pixels, if `values` have been rescaled or windowed.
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
        low, high = float(values.min()), float(values.max())
        return Span(low, high, values.dtype.kind != "f" and low >= 0 and high < 2**16)

    def as_bytes(self, levels: Levels | None) -> np.ndarray:
        """Without `levels`, the image is a dataset of its own."""
        low, high = self.levels or levels or common_levels([self.span])
        shades = ((self.values - float(low)) * (255 / ((high - low) or 1))).clip(0, 255)
        if self.inverted:
            shades = 255 - shades
        if self.padding is not None:
            shades[self.padding] = 0
        return np.rint(shades).astype(np.uint8)
