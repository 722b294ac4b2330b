"""Opening images. DICOM slices are compared with pydicom and the standard's formulas."""

import struct

import numpy as np
import pydicom
import pytest
from PIL import Image
from projects import write_dicom
from pydicom.pixels import apply_modality_lut, apply_windowing

from pipeline.config.common import Features
from pipeline.datasets.images import common_levels, image_facts, open_image
from pipeline.datasets.user.images import ImageFolder
from pipeline.errors import UserError
from pipeline.features.pixels import grey_pixels

GREY = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    return Image.fromarray(np.rot90(GREY)), {"exif": exif}


PICTURES = {
    "grey.png": (Image.fromarray(GREY), {}),
    "palette.png": (Image.fromarray(GREY).convert("P"), {}),
    "alpha.png": (Image.fromarray(np.dstack([np.full_like(GREY, 255), GREY])), {}),
    "16.png": (Image.fromarray(GREY.astype(np.uint16) * 257), {}),
    "16.tif": (Image.fromarray(GREY.astype(">u2") * np.uint16(257)), {}),
    "12 in 16.png": (Image.fromarray(np.rint(GREY * (4095 / 255)).astype(np.uint16)), {}),
    "turned.png": turned(),
    "turned.tif": turned(),
}


@pytest.mark.parametrize("name", PICTURES)
def test_images_open_as_a_viewer_shows_them(tmp_path, name):
    PICTURES[name][0].save(tmp_path / name, **PICTURES[name][1])
    assert np.array_equal(open_image(tmp_path / name), np.dstack([GREY] * 3))


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_a_truncated_image_is_named(tmp_path, suffix):
    noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    Image.fromarray(noise).save(path := tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(UserError, match=f"cut.{suffix} is not a readable image"):
        open_image(path)


def test_signed_values_span_their_range_and_a_stack_is_refused(tmp_path):
    picture = Image.fromarray(np.array([[-1000, 20, 1550]], np.int32))
    picture.save(tmp_path / "ct.tif")
    assert np.asarray(open_image(tmp_path / "ct.tif"))[0, :, 0].tolist() == [0, 102, 255]
    picture.save(tmp_path / "stack.tif", save_all=True, append_images=[picture])
    with pytest.raises(UserError, match="a stack of images"):
        open_image(tmp_path / "stack.tif")


@pytest.mark.parametrize(("suffix", "channels"), [(".png", 3), (".png", 4), (".tif", 3)])
def test_twelve_bits_in_several_channels_give_the_pixels_of_the_grey_image(
    tmp_path, suffix, channels
):
    import cv2

    values = np.random.default_rng(0).integers(4096, size=(6, 8), dtype=np.uint16)
    Image.fromarray(values).save(tmp_path / "grey.tif")
    planes = [0 * values, values, values, np.full_like(values, 65535)]  # blue first
    cv2.imwrite(str(path := tmp_path / f"deep{suffix}"), np.stack(planes[:channels], -1))
    expected = np.asarray(open_image(tmp_path / "grey.tif")) * [1, 1, 0]
    assert (np.asarray(open_image(path)) == expected).all()


def shades(path, levels=None):
    return np.asarray(open_image(path, levels=levels))[0, :, 0].tolist()


def test_one_value_gets_one_shade_whatever_the_brightest_pixel_of_its_image(tmp_path):
    paths = [tmp_path / "dim.png", tmp_path / "bright.png"]
    for path, brightest in zip(paths, (4000, 16000), strict=True):
        Image.fromarray(np.array([[2000, brightest]], np.uint16)).save(path)
    levels = common_levels([image_facts(path).span for path in paths])
    assert levels == (0, 16383) and [shades(path, levels)[0] for path in paths] == [31, 31]


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_a_tiff_whose_zero_is_white_shows_it_so(tmp_path, kind):
    top = np.iinfo(kind).max
    Image.fromarray(np.array([[0, top // 5, top]], kind)).save(path := tmp_path / "film.tif")
    black_is_zero = struct.pack("<HHIH", 262, 3, 1, 1)
    path.write_bytes(path.read_bytes().replace(black_is_zero, struct.pack("<HHIH", 262, 3, 1, 0)))
    assert shades(path) == [255, 204, 0]


@pytest.mark.parametrize("names", [("grey.png", "palette.png"), ("16.png", "16.tif")])
def test_the_same_pixels_are_known_in_any_file(tmp_path, names):
    for name in names:
        PICTURES[name][0].save(tmp_path / name)
    PICTURES[names[0]][0].transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "other.png")
    first, second, other = (image_facts(tmp_path / x).pixels for x in (*names, "other.png"))
    assert first == second != other


STORED = np.arange(0, 2048, 2).reshape(32, 32)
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
    features = Features(size=(32, 32), window=(-600, 1500))
    assert grey_pixels(path, features) == pytest.approx(grey(path, (-600, 1500)) / 255)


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


def item(**elements):
    dataset = pydicom.Dataset()
    dataset.update(elements)
    return [dataset]


@pytest.mark.parametrize("groups", ["Shared", "PerFrame"])
def test_an_enhanced_file_gives_what_a_plain_one_does(tmp_path, groups):
    group = item(
        PixelValueTransformationSequence=item(RescaleSlope=2, RescaleIntercept=-1024),
        FrameVOILUTSequence=item(WindowCenter=40, WindowWidth=400),
    )
    enhanced = write_dicom(tmp_path / "a", STORED, **{f"{groups}FunctionalGroupsSequence": group})
    assert np.array_equal(grey(enhanced), grey(write_dicom(tmp_path / "b", STORED, **CT)))


@pytest.mark.parametrize("kind", ["MONOCHROME1", "MONOCHROME2"])
def test_padding_is_black_and_does_not_bear_on_the_scale(tmp_path, kind):
    padded = STORED.copy()
    padded[5, :2] = 60000, 60005
    path = write_dicom(tmp_path / "padded", padded, PhotometricInterpretation=kind)
    file = pydicom.dcmread(path)
    file.add_new("PixelPaddingValue", "US", 60000)
    file.add_new("PixelPaddingRangeLimit", "US", 60010)
    file.save_as(path)
    expected = grey(write_dicom(tmp_path / "plain", STORED, PhotometricInterpretation=kind))
    expected[5, :2] = 0
    assert np.array_equal(grey(path), expected)


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        ("SIGMOID", lambda x: 1 / (1 + np.exp(-4 * (x - 1000) / 8))),
        ("LINEAR_EXACT", lambda x: (x - 1000) / 8 + 0.5),
        ("LINEAR", lambda x: (x - 999.5) / 7 + 0.5),
    ],
)
def test_the_window_has_the_function_that_the_file_names(tmp_path, function, formula):
    window = {"WindowCenter": 1000, "WindowWidth": 8, "VOILUTFunction": function}
    with np.errstate(over="ignore"):
        expected = 255 * formula(STORED).clip(0, 1)
    assert np.abs(grey(write_dicom(tmp_path / "a", STORED, **window)) - expected).max() <= 0.5


def test_a_window_may_be_narrower_than_one(tmp_path):
    header = {"RescaleSlope": 0.0001, "RescaleIntercept": 0, "WindowCenter": 0.1}
    shown = grey(write_dicom(tmp_path / "map", STORED, WindowWidth=0.2, **header))
    assert np.abs(shown - 255 * (STORED / 2000).clip(0, 1)).max() <= 0.501


@pytest.mark.parametrize("kind", ["MONOCHROME1", "MONOCHROME2"])
def test_an_inverse_presentation_inverts_once(tmp_path, kind):
    header = {"PhotometricInterpretation": kind, "PresentationLUTShape": "INVERSE"}
    shown = grey(write_dicom(tmp_path / "a", STORED, **header))
    assert (shown[0, 0], shown[-1, -1]) == (255, 0)


def test_a_picture_of_eight_bits_keeps_its_shades(tmp_path):
    file = pydicom.dcmread(path := write_dicom(tmp_path / "ultrasound", STORED))
    file.set_pixel_data((STORED // 20).astype(np.uint8), "MONOCHROME2", 8)
    file.save_as(path)
    assert np.array_equal(grey(path), STORED // 20) and image_facts(path).span is None


@pytest.mark.parametrize(
    "syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless", "RLELossless"]
)
def test_a_compressed_file_gives_the_same_picture(tmp_path, syntax):
    import gdcm

    plain, packed = write_dicom(tmp_path / "plain", STORED, **CT), tmp_path / "packed"
    reader, change = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax()
    reader.SetFileName(str(plain))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer = gdcm.ImageWriter()
    writer.SetFileName(str(packed))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert pydicom.dcmread(packed).file_meta.TransferSyntaxUID.is_compressed
    assert np.array_equal(grey(packed), grey(plain))


def test_a_jpeg_inside_a_file_is_decoded(tmp_path):
    file = pydicom.dcmread(path := write_dicom(tmp_path / "a.dcm", STORED))
    file.set_pixel_data(shades := (STORED // 10).astype(np.uint8), "MONOCHROME2", 8)
    Image.fromarray(shades).save(tmp_path / "a.jpg", quality=95)
    file.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
    file.PixelData = pydicom.encaps.encapsulate([(tmp_path / "a.jpg").read_bytes()])
    file.save_as(path)
    assert np.abs(grey(path) - shades).max() <= 3


def test_a_file_without_a_decoder_or_an_image_says_so(tmp_path):
    file = pydicom.dcmread(path := write_dicom(tmp_path / "a.dcm", STORED))
    file.file_meta.TransferSyntaxUID = pydicom.uid.MPEG2MPML
    file.PixelData = pydicom.encaps.encapsulate([b"film"])
    file.save_as(path)
    with pytest.raises(UserError, match="is compressed as MPEG2"):
        open_image(path)
    del file.PixelData
    file.save_as(path)
    with pytest.raises(UserError, match="holds no image"):
        open_image(path)


def test_a_siemens_file_is_found(tmp_path):
    write_dicom(tmp_path / "HEAD.MR.0001.IMA", STORED)
    assert ImageFolder(tmp_path).find("head.mr.0001") == "HEAD.MR.0001.IMA"


def test_the_same_pixels_are_known_under_another_window_and_the_id_stays_unseen(tmp_path):
    first = image_facts(write_dicom(tmp_path / "a", STORED, PatientID="MRN-77", **CT))
    second = image_facts(write_dicom(tmp_path / "b", STORED, PatientID="MRN-78"))
    assert first.pixels == second.pixels and first.patient != second.patient
    assert "MRN" not in repr(first)
