"""`audit`: leaks that the images' names do not show, and the priors that see no image."""

import base64
import io
import json

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.datasets.readers import cedo_splits, endovis
from pipeline.datasets.readers.slake import read_vqla
from pipeline.datasets.table import part, sample
from pipeline.scoring.audit import predict_prior
from pipeline.scoring.metrics import score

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


def test_priors_fall_back_from_the_question_to_its_type_to_all():
    pairs = [
        ("What is it?", "liver"),
        *[("What else?", "lung")] * 4,
        *[("Is it?", "yes")] * 2,
        ("Is that?", "no"),
    ]
    train = pd.DataFrame([sample("train", "", *pair) for pair in pairs])
    asked = ["what IS it?", "What now?", "Is it?", "Is this new?", "Why?"]
    rows = pd.DataFrame([sample("test", "", question, "") for question in asked])
    assert predict_prior(train, rows, "commonest").answers.tolist() == [
        "liver",
        "lung",
        "yes",
        "yes",
        "lung",
    ]
    assert predict_prior(train, rows, "rarer").answers.tolist() == [
        "liver",
        "lung",
        "no",
        "no",
        "lung",
    ]


def prior_scores(table, rule):
    test = part(table, "test")
    return score(test, predict_prior(part(table, "train"), test, rule))


def test_blind_scores_on_the_real_data(real_data):
    """Against figures measured apart from this code. Ties and folding move them a little."""
    slake, splits = real_data / "slake", real_data / "cedo-splits"
    cp = prior_scores(cedo_splits.read_slake_cp(slake, splits), "rarer")
    assert (cp["accuracy"], cp["accuracy_closed"]) == pytest.approx((58.3, 87.4), abs=0.6)
    rad = prior_scores(cedo_splits.read_vqa_rad_cp(real_data, splits), "rarer")
    assert (rad["accuracy"], rad["accuracy_closed"]) == pytest.approx((84.1, 96.0), abs=0.6)
    assert prior_scores(read_vqla(slake), "commonest")["iou"] == pytest.approx(28, abs=1)


def test_median_boxes_on_the_endovis_sample(endovis_sample):
    scores = prior_scores(endovis.read_2018(endovis_sample), "commonest")
    assert (scores["iou_published"], scores["iou"]) == pytest.approx((65.6, 31.5), abs=0.2)
