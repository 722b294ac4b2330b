"""Altered copies keep their labels true."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.common import Features
from pipeline.features.pixels import Alteration

FEATURES = Features(size=(120, 200), augment={"copies": 9, "shrink": 0.5})


@given(st.text(max_size=5), st.integers(1, 9))
def test_a_box_moves_with_what_it_holds_and_nothing_is_mirrored(image, copy):
    pixels = np.zeros((120, 200, 3), np.uint8)
    pixels[12:48, 20:70] = 255
    change = Alteration.of(image, copy, FEATURES)
    down, across = np.nonzero(change.picture(pixels)[..., 0] > 127)
    factor, offset = change.box_map
    moved = ([0.1, 0.1, 0.35, 0.4] * factor + offset) * [200, 120, 200, 120]
    assert [across.min(), down.min(), across.max() + 1, down.max() + 1] == pytest.approx(
        moved, abs=1
    )
    assert (factor > 0).all() and (offset >= 0).all() and (factor + offset <= 1 + 1e-9).all()


def test_copy_0_is_the_image_and_the_others_differ():
    pixels = np.random.default_rng(0).integers(256, size=(120, 200, 3), dtype=np.uint8)
    copies = [Alteration.of("a", copy, FEATURES).picture(pixels).tobytes() for copy in range(4)]
    assert copies[0] == pixels.tobytes() and len({*copies}) == 4
