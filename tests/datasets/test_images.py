"""Opening images."""

import numpy as np
import pytest
from PIL import Image

from pipeline.datasets.images import open_image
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
