"""Opening images."""

import struct

import numpy as np
import pytest
from PIL import Image

from pipeline.datasets.images import common_levels, image_facts, open_image
from pipeline.errors import UserError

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
