"""The pointer network, and where it puts its box."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny import ROWS, SURGICAL, build

from pipeline.methods.beyond.pointer import box_shares, cell_centres
from pipeline.training.step import Stepper

POINTER = SURGICAL | {"network": "pointer"}

sides = st.lists(st.integers(0, 60), min_size=2, max_size=2, unique=True).map(sorted)


@given(sides, sides)
def test_a_boxs_shares_are_those_of_its_pixels(across, down):
    pixels = np.zeros((60, 60))
    pixels[slice(*down), slice(*across)] = 1
    expected = pixels.reshape(4, 15, 4, 15).sum((1, 3)).flatten() / pixels.sum()
    box = torch.tensor([[across[0], down[0], across[1], down[1]]]) / 60
    assert box_shares(box, 16)[0].numpy() == pytest.approx(expected, abs=1e-5)


def test_cells_are_listed_row_by_row():
    assert cell_centres(4).tolist() == [[0.25, 0.25], [0.75, 0.25], [0.25, 0.75], [0.75, 0.75]]


@pytest.mark.slow
def test_the_pointer_learns_to_put_its_box_on_a_marked_cell():
    settings, data, model = build(POINTER | {"train": {"learning_rate": 0.01}})
    stepper, batch = Stepper(model, settings, data.vocabulary.counts), data.train.batch(ROWS)
    for _ in range(120):
        marked = torch.randint(9, (len(ROWS),))
        batch.image = torch.randn_like(batch.image)
        batch.image[ROWS, marked, :3] += 5
        centres = cell_centres(9)[marked]
        batch.targets.box = torch.cat([centres - 1 / 6, centres + 1 / 6], 1)
        stepper.step(batch)
    output = model.eval()(batch.image, batch.questions)
    assert output.attention.argmax(1).equal(marked)
    assert (output.box[:, :2] - centres).abs().max() < 0.08
