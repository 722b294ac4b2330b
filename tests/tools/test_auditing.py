"""`audit`: leaks that the images' names do not show."""

import base64
import io
import json

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from pipeline.cli import app

TABLE = pd.DataFrame(
    {
        "image": ["a.png", "b.png", "c.png", "d.png"],
        "question": "Is it bright?",
        "answer": ["no", "yes", "no", "yes"],
        "split": ["train", "train", "test", "test"],
    }
)


def pngs():
    """The first and the third have the same pixels, but other bytes."""
    for level, shade in enumerate((10, 200, 10, 220)):
        Image.new("L", (16, 16), shade).save(data := io.BytesIO(), "png", compress_level=level)
        yield data.getvalue()


@pytest.fixture
def audit(tmp_path, monkeypatch):
    def audit(table, *flags):
        table.to_csv("table.csv", index=False)
        command = ["audit", "table.csv", *flags]
        printed, as_json = (
            CliRunner().invoke(app, x, catch_exceptions=False).stdout
            for x in (command, [*command, "--json"])
        )
        return json.loads(as_json) | {"printed": printed}

    monkeypatch.chdir(tmp_path)
    return audit


def test_shared_patients_are_counted_where_patients_are_known(audit):
    found = audit(TABLE.assign(patient_id=["P1", "P2", "p1", "P3"]))
    assert (found["shared_patients"], found["shared_images"]) == (1, 0)
    assert "test patients that are in train: 1 of 2" in found["printed"]
    assert "shared_patients" not in audit(TABLE)


def test_pixels_are_compared_once_the_images_are_named(audit, tmp_path):
    for name, content in zip(TABLE["image"], pngs(), strict=True):
        (tmp_path / name).write_bytes(content)
    by_name, by_pixels = audit(TABLE), audit(TABLE, "--images", ".")
    assert (by_name["images_compared_by"], by_name["shared_images"]) == ("name", 0)
    assert "--images" in by_name["printed"]
    assert (by_pixels["images_compared_by"], by_pixels["shared_images"]) == ("pixels", 1)
    assert by_pixels["duplicates"] == [["a.png", "c.png"]]


def test_images_inside_a_table_are_compared_by_pixels_and_left_nowhere(audit, tmp_path):
    found = audit(TABLE.assign(image=[base64.b64encode(x).decode() for x in pngs()]))
    assert (found["images_compared_by"], found["shared_images"]) == ("pixels", 1)
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


@pytest.mark.slow
def test_a_built_in_dataset_is_audited_by_its_pixels(real_data, monkeypatch):
    monkeypatch.setenv("MEDVQA_DATA", str(real_data))
    found = json.loads(CliRunner().invoke(app, ["audit", "vqa-rad", "--json"]).stdout)
    assert (found["images_compared_by"], found["shared_images"]) == ("pixels", 203)
