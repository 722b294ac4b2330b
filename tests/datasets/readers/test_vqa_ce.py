"""VQA v2: its accuracy, its soft targets, its reader and both formats of region features."""

import base64
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.datasets.download.checks import check
from pipeline.datasets.download.sources import SOURCES
from pipeline.datasets.readers import regions, vqa_ce
from pipeline.datasets.readers.regions import image_number, read_regions, region_files
from pipeline.datasets.synthetic.radiology import write_vqa_ce
from pipeline.datasets.votes import normalise, soft_targets
from pipeline.errors import UserError
from pipeline.features.arrays import read_grid, write_rows
from pipeline.scoring.metrics import Predicted, score, vqa_accuracy

ANSWERS = st.sampled_from(["2", "two", "Two.", "a dog", "dog", "cat"])
FEATURES = np.arange(3 * 2 * 4, dtype="<f4").reshape(3, 2, 4)
IMAGES = ["imgs/xmlab10/source.jpg", "VQA_RAD Image Folder/synpic11.jpg", "12"]


def accuracy(votes, answer):
    return vqa_accuracy(pd.Series(["\t".join(votes)]), np.array([answer], object))[0]


@given(st.lists(ANSWERS, min_size=10, max_size=10).filter(lambda x: len(set(x)) > 1), ANSWERS)
def test_accuracy_is_the_mean_over_leaving_each_vote_out(votes, answer):
    matches = [normalise(vote) == normalise(answer) for vote in votes]
    expected = np.mean([min(1, (sum(matches) - left_out) / 3) for left_out in matches])
    assert accuracy(votes, answer) == pytest.approx(expected)


def test_ten_equal_votes_are_compared_without_normalising():
    assert [accuracy(["two"] * 10, answer) for answer in ("two", " two\n", "2", "Two")] == [
        1,
        1,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("The  Dog.", "dog"),
        ("none", "0"),
        ("ten", "10"),
        ("1,000", "1000"),
        ("2.5", "2.5"),
        ("black/white", "black white"),
        ("red, t-shirt,blue", "red t shirtblue"),
        ("dont\tknow", "don't know"),
        ("well its 5 oclock", "well its 5 o'clock"),
    ],
)
def test_normalising(typed, plain):
    assert normalise(typed) == plain


def test_soft_targets_follow_the_votes_and_drop_unknown_answers():
    votes = np.array([[2] * 6 + [0] * 3 + [1], [-1] * 8 + [3] * 2, [-1] * 10])
    np.testing.assert_allclose(soft_targets(votes, 4), [[0.9, 0.3, 1, 0], [0, 0, 0, 0.6], [0] * 4])


@pytest.fixture
def generated(tmp_path):
    write_vqa_ce(tmp_path, 20, np.random.default_rng(0))
    return tmp_path


def test_the_rest_of_the_validation_questions_are_easy_and_each_subset_has_its_accuracy(generated):
    test = vqa_ce.read(generated).query("split == 'test'")
    listed = {
        x: len(json.loads((generated / name).read_text())) for x, name in vqa_ce.LISTS.items()
    }
    assert test["subset"].value_counts().to_dict() == listed | {
        "easy": len(test) - sum(listed.values())
    }
    answers = test["answer"].where(test["subset"] == "easy", "wrong").to_numpy(dtype=object)
    scores = score(test, Predicted(answers))
    assert scores["accuracy_counterexample"] == 0 and scores["accuracy_easy"] > 95
    assert scores["accuracy"] == pytest.approx(
        scores["accuracy_easy"] * (test["subset"] == "easy").mean(), abs=1e-3
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("hard.json", "[1]", "should list ids of VQA v2's validation questions"),
        ("counterexamples.json", "<html>", "is not valid JSON"),
        (vqa_ce.QUESTIONS.format("val2014"), '{"questions": []}', "lacks question 80000"),
        (vqa_ce.ANNOTATIONS.format("val2014"), "[]", "is not in VQA v2's format"),
        ("val2014_regions.zip", "PK", "is not a whole ZIP archive"),
    ],
)
def test_a_wrong_file_is_named(generated, name, text, message):
    (generated / name).write_text(text)
    with pytest.raises(UserError, match=message):
        check(SOURCES["vqa-ce"], generated, genuine=False)


def test_half_a_download_of_the_regions_is_not_taken_for_all(generated):
    (generated / "train2014_regions.zip").rename(generated / "train2014_obj36.zip")
    (generated / "val2014_regions.zip").unlink()
    with pytest.raises(UserError, match="lacks region features"):
        check(SOURCES["vqa-ce"], generated, genuine=False)


def line(place, features=None, lxmert=False):
    features = FEATURES[place] if features is None else features
    start = (
        f"COCO_val2014_{place + 10:012}\t4\t3\tAA==\tAA==\tAA==\tAA=="
        if lxmert
        else f"{place + 10}\t3\t4"
    )
    return f"{start}\t{len(features)}\tAA==\t{base64.b64encode(features.tobytes()).decode()}"


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("lxmert", [False, True])
def test_regions_reach_the_store_in_the_images_order(tmp_path, lxmert, packed):
    header, other = "image_id\timage_w\timage_h\tnum_boxes\tboxes\tfeatures", line(7, FEATURES[0])
    text = "\r\n".join(
        [header, line(2, None, lxmert), "", other, *(line(x, None, lxmert) for x in (0, 1))]
    )
    if packed:
        with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("folder/a.tsv", text)
    else:
        (tmp_path / "A.TSV").write_text(text)
    write_rows(tmp_path, "key", IMAGES, read_regions(region_files(tmp_path), IMAGES))
    array, rows = read_grid(tmp_path, "key")
    assert isinstance(array, np.memmap) and list(rows) == IMAGES
    np.testing.assert_array_equal(array, FEATURES)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("", "lack 1 of 3 images, such as 12"),
        (line(2)[:-9], "line 3 is cut short"),
        (line(2).replace("\t", ","), "line 3 has 1 tab-separated columns"),
        (line(2, FEATURES[2][:1]), r"line 3 has \(1, 4\) features, and earlier lines \(2, 4\)"),
        (line(2, FEATURES[2] * np.nan), "line 3 has a value that is not finite"),
        (line(2, np.zeros((2, 400), "<f4")), "line 3 is over"),
    ],
)
def test_a_bad_region_file_is_named_and_leaves_no_store(tmp_path, monkeypatch, last, message):
    monkeypatch.setattr(regions, "MAX_LINE_BYTES", 1000)
    (file := tmp_path / "a.tsv").write_text("\n".join([line(0), line(1), last]))
    with pytest.raises(UserError, match=message):
        write_rows(tmp_path, "key", IMAGES, read_regions([file], IMAGES))
    assert list(tmp_path.iterdir()) == [file]


@pytest.fixture
def sample(real_data):
    if not (folder := real_data.parent / "samples" / "vqa-v2").exists():
        pytest.skip("needs samples/vqa-v2 beside the MEDVQA_DATA folder")
    return folder


def test_the_real_questions_are_read(sample):
    table = vqa_ce.read_part(sample, "test")
    first = table.iloc[0]
    assert len(table) == 5 and (first["image"], first["answer"]) == ("458752", "net")
    assert [accuracy(first["votes"].split("\t"), x) for x in ("net", "mesh", "wall")] == [1, 0.3, 0]


def test_the_real_regions_are_read_from_their_archive(sample):
    with zipfile.ZipFile(sample / "trainval_36.zip") as archive:
        lines = [x.split("\t") for x in archive.read(archive.namelist()[1]).decode().splitlines()]
    by_index = dict(read_regions(region_files(sample), [fields[0] for fields in lines]))
    assert len(by_index) == 10 and by_index[9].shape == (36, 2048)
    np.testing.assert_array_equal(
        by_index[9].ravel(), np.frombuffer(base64.b64decode(lines[9][5]), "<f4")
    )


def test_every_real_image_has_its_own_number_which_is_the_cedo_authors(real_data):
    for name, key in (("slake-cp", "img_name"), ("vqa-rad", "image_name")):
        rows = json.loads((real_data / "cedo-splits" / name / "train.json").read_text("utf-8"))
        assert all(image_number(row[key]) == int(row["image_id"]) for row in rows)
