"""An epoch's order, and its altered copies."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import UPDN, build, seeds

from pipeline.config.settings import Settings
from pipeline.training.loop import epoch_rows


@pytest.fixture(scope="module")
def split():
    return build(UPDN)[1].train


@given(seeds, st.integers(2, 200))
def test_every_row_comes_once_and_an_images_rows_come_in_runs(split, seed, together):
    order = epoch_rows(split, Settings(train={"together": together}), np.random.default_rng(seed))[
        1
    ]
    assert sorted(order) == [*range(len(split))]
    runs = 1 + np.count_nonzero(np.diff(split.image[order]))
    assert runs <= np.ceil(np.bincount(split.image) / together).sum()
