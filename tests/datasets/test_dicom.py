"""DICOM slices, against pydicom's own rescaling and windowing."""

import numpy as np
import pydicom
import pytest
from projects import write_dicom
from pydicom.pixels import apply_modality_lut, apply_windowing

from pipeline.datasets.images import open_image
from pipeline.errors import UserError
from pipeline.features.pixels import grey_pixels

STORED = np.arange(0, 2048, 32).reshape(8, 8)
CT = {
    "RescaleSlope": 2,
    "RescaleIntercept": -1024,
    "WindowCenter": [40, -600],
    "WindowWidth": [400, 1500],
}


def grey(path, window=None):
    return np.asarray(open_image(path, window))[..., 0].astype(int)


def test_values_are_rescaled_and_then_windowed_by_the_file_or_the_setting(tmp_path):
    path = write_dicom(tmp_path / "slice", STORED, **CT)
    file = pydicom.dcmread(path)
    for index, window in enumerate((None, (-600, 1500))):
        shown = apply_windowing(apply_modality_lut(file.pixel_array, file), file, index)
        expected = 255 * (shown + 1024) / (2 * 65535)
        assert np.abs(grey(path, window) - expected).max() <= 0.5
    assert grey_pixels(path, (8, 8), (-600, 1500)) == pytest.approx(grey(path, (-600, 1500)) / 255)


def test_monochrome1_is_inverted_and_without_a_window_values_span_their_range(tmp_path):
    plain = grey(write_dicom(tmp_path / "a.dcm", STORED))
    inverted = grey(
        write_dicom(tmp_path / "b.dcm", STORED, PhotometricInterpretation="MONOCHROME1")
    )
    assert (plain[0, 0], plain[-1, -1]) == (0, 255) and np.abs(plain + inverted - 255).max() <= 1


def test_a_volume_is_refused_by_name_and_no_message_quotes_the_header(tmp_path):
    with pytest.raises(UserError, match=r"stack\.dcm is a volume"):
        open_image(write_dicom(tmp_path / "stack.dcm", np.stack([STORED] * 3)))
    with pytest.raises(UserError, match="not a readable DICOM") as caught:
        open_image(write_dicom(tmp_path / "odd.dcm", STORED, PhotometricInterpretation="PRIVATE"))
    assert "PRIVATE" not in str(caught.value)
