"""What is taken from a user's whole table: its groups of images, and its grey scale."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from pipeline.config.user_datasets import UserDataset
from pipeline.datasets.table import part
from pipeline.datasets.user.own import read_dataset
from pipeline.scoring.intervals import clusters_of

NUMBERS = np.arange(60)
SPLITS = np.where(NUMBERS < 30, "train", "test")


def read(folder, columns, edit=lambda *_: None, **entry):
    """60 images of 12 bits."""
    for number in NUMBERS:
        values = np.random.default_rng(number).integers(4000, size=(8, 8), dtype=np.uint16)
        edit(number, values)
        Image.fromarray(values).save(folder / f"{number}.png")
    table = pd.DataFrame({"image": NUMBERS, "question": "Is it?", "answer": "yes", **columns})
    table.to_csv(folder / "table.csv", index=False)
    return read_dataset(UserDataset(table=str(folder / "table.csv"), images=str(folder), **entry))


@pytest.mark.parametrize(
    ("columns", "entry"),
    [
        ({"study_id": NUMBERS // 2}, {}),
        ({"study_id": NUMBERS // 2, "split": SPLITS}, {}),
        ({"case_id": NUMBERS // 2, "split": SPLITS}, {}),
        ({"case_id": NUMBERS // 2}, {"split_by": "case_id"}),
        ({"ward": NUMBERS // 2, "patient": NUMBERS}, {"split_by": "ward"}),
    ],
)
def test_intervals_go_by_what_keeps_the_split_apart(tmp_path, columns, entry):
    test = part(read(tmp_path, columns, **entry)[0], "test")
    assert set(np.bincount(clusters_of(test))) == {2}


@pytest.mark.parametrize(("image", "rows"), [(0, 1), (0, 4), (59, 1)])
def test_a_burnt_in_marker_does_not_set_the_grey_scale(tmp_path, image, rows):
    def burn(number, values):
        values[: rows * (number == image), :rows] = 65535

    assert read(tmp_path, {"split": SPLITS}, burn)[1].levels == (0, 4095)


def test_the_grey_scale_comes_from_the_training_images_alone(tmp_path):
    def brighten(number, values):
        values *= 16 if number >= 30 else 1

    assert read(tmp_path, {"split": SPLITS}, brighten)[1].levels == (0, 4095)
